"""Commands that read the books."""

from datetime import date
from typing import Annotated, Literal

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Code, Currency, From, KnownAt, Prefix, To
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure

app = typer.Typer()


@app.command()
def balance(
    code: Code,
    on: Annotated[
        date | None, daily.day_option("--on", "At the end of this effective date.")
    ] = None,
    known_at: KnownAt = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Show an account's exact balance, now or in the past."""
    with daily.connect(data) as client:
        views.show(client.accounts.get(code, on=on, known_at=known_at), views.ledger.balance, json)


@app.command()
def statement(
    code: Code,
    first: From = None,
    last: To = None,
    known_at: KnownAt = None,
    format: Literal["table", "csv", "camt053"] = "table",
    data: Data = None,
    json: Json = False,
) -> None:
    """Show an account's entries by effective date, with running balances."""
    if json and format != "table":
        raise Failure("Pass --json or --format, not both.")
    with daily.connect(data) as client:
        if format == "table":
            pages = client.statements.pages(
                code, from_date=first, to_date=last, known_at=known_at, page_size=1000
            )
            views.ledger.statement(pages, json)
        else:
            chunks = client.statements.download(
                code, format, from_date=first, to_date=last, known_at=known_at
            )
            views.show_file(chunks)


@app.command()
def search(
    account: Annotated[str | None, typer.Option(help="An account's code.")] = None,
    prefix: Prefix = None,
    currency: Currency = None,
    min_amount: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    max_amount: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    first: From = None,
    last: To = None,
    kind: daily.Kind = None,
    operation: Annotated[
        str | None, typer.Option(metavar="ID", help="An operation id, such as a payment's.")
    ] = None,
    meta: daily.Meta = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: daily.Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """Find the journals that match every filter."""
    with daily.connect(data) as client:
        found = client.journals.search(
            account=account,
            prefix=prefix,
            currency=currency,
            min_amount=min_amount,
            max_amount=max_amount,
            from_date=first,
            to_date=last,
            kind=kind,
            operation_id=None if operation is None else daily.id_in(operation),
            metadata=daily.metadata_in(meta),
            order=order,
            page_size=daily.page_size(limit),
        )
        views.show_list(found, views.ledger.journals, limit, json)


@app.command()
def totals(
    prefix: Prefix = None, currency: Currency = None, data: Data = None, json: Json = False
) -> None:
    """Sum balances by type and currency."""
    with daily.connect(data) as client:
        views.show(
            client.accounts.totals(prefix=prefix, currency=currency), views.ledger.totals, json
        )
