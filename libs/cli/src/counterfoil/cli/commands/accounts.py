"""Commands that open, find and control accounts."""

from typing import Annotated, Literal

import typer

from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Code, DryRun, Id, Meta, Version
from counterfoil.cli.commands.options import Data, Json

app = typer.Typer()
accounts = typer.Typer(help="Open, find, freeze and close accounts.", no_args_is_help=True)
app.add_typer(accounts, name="accounts")

Reason = Annotated[str | None, typer.Option(help="Kept with the change.")]
_FLOOR = "The lowest balance allowed: negative for an overdraft, or `none`."


@accounts.command("open")
def open_account(
    code: Code,
    floor: Annotated[str | None, typer.Option(metavar="AMOUNT", help=_FLOOR)] = None,
    product: Annotated[str | None, typer.Option(help="Its interest product's code.")] = None,
    meta: Meta = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Open an account, such as asset.float.bank.EUR. Safe to repeat."""
    from counterfoil.cli import views
    from counterfoil.client.values import UNSET

    with daily.connect(data) as client:
        account = client.accounts.open(
            code,
            floor=UNSET if floor is None else _floor_in(floor),
            metadata=daily.metadata_in(meta),
            product=product,
        )
    views.show(account, views.opened, json)


@accounts.command("list")
def list_accounts(
    prefix: daily.Prefix = None,
    currency: daily.Currency = None,
    status: Literal["open", "frozen_debits", "frozen", "closed"] | None = None,
    min_balance: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    max_balance: Annotated[str | None, typer.Option(metavar="AMOUNT")] = None,
    meta: Meta = None,
    limit: daily.Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List those that match every filter, in order of code."""
    from counterfoil.cli import views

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
        views.show_list(found, views.accounts, limit, json)


@accounts.command()
def show(code: Code, data: Data = None, json: Json = False) -> None:
    """Show one account."""
    from counterfoil.cli import views

    with daily.connect(data) as client:
        views.show(client.accounts.get(code), views.account, json)


@accounts.command()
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
    from counterfoil.cli import views

    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.freeze(
            code, scope=scope, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.account_change, json)


@accounts.command()
def unfreeze(
    code: Code,
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Allow movements again."""
    from counterfoil.cli import views

    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.unfreeze(
            code, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.account_change, json)


@accounts.command()
def close(
    code: Code,
    reason: Reason = None,
    version: Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Close an empty account, for good."""
    from counterfoil.cli import views

    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.close(
            code, reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.account_change, json)


# So that a negative amount is not taken for an option.
@accounts.command(context_settings={"ignore_unknown_options": True})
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
    from counterfoil.cli import views

    with daily.writing(data, id, dry_run) as (client, id):
        change = client.accounts.set_floor(
            code, _floor_in(amount), reason=reason, expected_version=version, id=id, dry_run=dry_run
        )
        views.show(change, views.account_change, json)


def _floor_in(text: str) -> str | None:
    return None if text.lower() == "none" else text
