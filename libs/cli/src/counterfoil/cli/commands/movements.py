"""Commands that move or reserve money."""

from datetime import datetime
from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Amount, Code, DryRun, Effective, Id, Kind, Meta
from counterfoil.cli.commands.options import Data, Json

app = typer.Typer()
holds = typer.Typer(help="Reserve funds, then capture or release them.", no_args_is_help=True)
app.add_typer(holds, name="hold")

Hold = Annotated[str, typer.Argument(help="The hold's id, or the name given to its --id.")]


@app.command()
def transfer(
    debit: Annotated[str, typer.Argument(help="The account to debit.")],
    credit: Annotated[str, typer.Argument(help="The account to credit.")],
    amount: Amount,
    kind: Kind = None,
    effective: Effective = None,
    meta: Meta = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Post a journal of two entries."""
    with daily.writing(data, id, dry_run) as (client, id):
        journal = client.journals.transfer(
            debit,
            credit,
            amount,
            kind=kind,
            effective_date=effective,
            metadata=daily.metadata_in(meta),
            id=id,
            dry_run=dry_run,
        )
        views.show(journal, views.ledger.journal, json)


@holds.command()
def place(
    code: Code,
    amount: Amount,
    expires_at: Annotated[
        datetime | None, daily.moment_option("--expires-at", "When the funds become free again.")
    ] = None,
    kind: Kind = None,
    meta: Meta = None,
    version: daily.Version = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Reserve funds on an account."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.holds.place(
            code,
            amount,
            expires_at=expires_at,
            kind=kind,
            metadata=daily.metadata_in(meta),
            expected_version=version,
            id=id,
            dry_run=dry_run,
        )
        views.show(change, views.ledger.hold_change, json)


@holds.command()
def capture(
    hold: Hold,
    account: Annotated[str, typer.Argument(help="The account on the other side.")],
    amount: Annotated[str | None, typer.Argument(help="All that is held, if left out.")] = None,
    kind: Kind = None,
    effective: Effective = None,
    meta: Meta = None,
    id: Id = None,
    dry_run: DryRun = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Post a hold. What is not captured is released."""
    from counterfoil.common.chart import normal_side

    hold = daily.id_in(hold)
    with daily.writing(data, id, dry_run) as (client, id):
        # The held account falls, so the other is entered on the held account's normal side.
        side = normal_side(client.holds.get(hold).account)
        journal = client.holds.capture(
            hold,
            credit=account if side == "credit" else None,
            debit=account if side == "debit" else None,
            amount=amount,
            kind=kind,
            effective_date=effective,
            metadata=daily.metadata_in(meta),
            id=id,
            dry_run=dry_run,
        )
        views.show(journal, views.ledger.journal, json)


@holds.command()
def release(
    hold: Hold, id: Id = None, dry_run: DryRun = False, data: Data = None, json: Json = False
) -> None:
    """Free a hold's funds."""
    with daily.writing(data, id, dry_run) as (client, id):
        change = client.holds.release(daily.id_in(hold), id=id, dry_run=dry_run)
        views.show(change, views.ledger.hold_change, json)


@holds.command("list")
def list_holds(code: Code, limit: daily.Limit = 100, data: Data = None, json: Json = False) -> None:
    """List those that still hold funds on an account."""
    with daily.connect(data) as client:
        found = client.holds.on(code, page_size=daily.page_size(limit))
        views.show_list(found, views.ledger.holds, limit, json)
