"""Commands that open, find and control accounts."""

from typing import Annotated, Literal

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Code, DryRun, Id, Meta, Version
from counterfoil.cli.commands.options import Data, Json
from counterfoil.common.vocabulary import AccountStatus

app = typer.Typer(
    name="accounts", help="Open, find, freeze and close accounts.", no_args_is_help=True
)

Reason = Annotated[str | None, typer.Option(help="Kept with the change.")]
_FLOOR = "The lowest balance allowed: negative for an overdraft, or `none`."


@app.command("open")
def open_account(
    code: Code,
    floor: Annotated[str | None, typer.Option(metavar="AMOUNT", help=_FLOOR)] = None,
    product: Annotated[str | None, typer.Option(help="Its interest product's code.")] = None,
    meta: Meta = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Open an account, such as asset.float.bank.EUR. Safe to repeat."""
    from counterfoil.client.values import UNSET

    with daily.repeatable(data, "ledger") as client:
        account = client.accounts.open(
            code,
            floor=UNSET if floor is None else _floor_in(floor),
            metadata=daily.metadata_in(meta),
            product=product,
        )
    views.show(account, views.ledger.opened, json)


@app.command("list")
def list_accounts(
    prefix: daily.Prefix = None,
    currency: daily.Currency = None,
    status: AccountStatus | None = None,
    min_balance: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    max_balance: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    meta: Meta = None,
    limit: daily.Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List those that match every filter, in order of code."""
    with daily.connect(data) as client:
        found = client.accounts.search(
            prefix=prefix,
            currency=currency,
            status=status,
            min_balance=min_balance,
            max_balance=max_balance,
            metadata=daily.metadata_in(meta),
            page_size=daily.page_size(limit),
        )
        views.show_list(found, views.ledger.accounts, limit, json)


@app.command()
def show(code: Code, data: Data = None, json: Json = False) -> None:
    """Show one account."""
    with daily.connect(data) as client:
        views.show(client.accounts.get(code), views.ledger.account, json)


@app.command()
def freeze(
    code: Code,
    scope: Annotated[
        Literal["debits", "all"] | None, typer.Option(help="What to stop. All by default.")
    ] = None,
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Stop movements on an account."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.freeze(
            code, scope=scope, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.ledger.account_change, json)


@app.command()
def freezes(code: Code, limit: daily.Limit = 100, data: Data = None, json: Json = False) -> None:
    """List the freezes in force on an account. The strongest applies."""
    with daily.connect(data) as client:
        found = client.accounts.freezes(code, page_size=daily.page_size(limit))
        views.show_list(found, views.ledger.freezes, limit, json)


@app.command()
def unfreeze(
    code: Code,
    freeze: Annotated[
        str | None, typer.Option(metavar="UUID", help="Which to lift, if several are in force.")
    ] = None,
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Lift one freeze."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.unfreeze(
            code, freeze=freeze, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.ledger.account_change, json)


@app.command()
def close(
    code: Code,
    pay_to: Annotated[
        str | None, typer.Option(metavar="ACCOUNT", help="Is paid the balance, with its interest.")
    ] = None,
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Close an account for good. It must be empty, unless --pay-to is given."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.close(
            code, pay_to=pay_to, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.ledger.account_change, json)


# So that a negative amount is not taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def floor(
    code: Code,
    amount: Annotated[str, typer.Argument(help=_FLOOR)],
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Change an account's floor."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.set_floor(
            code, _floor_in(amount), reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.ledger.account_change, json)


def _floor_in(text: str) -> str | None:
    return None if text.lower() == "none" else text
