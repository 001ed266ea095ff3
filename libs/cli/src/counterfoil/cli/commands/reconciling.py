"""Commands that load a bank's statements, and match them against float accounts."""

from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import As, Code, Id, Limit, Reason
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import ItemStatus, MatchStatus, Side

app = typer.Typer()
statements = typer.Typer(help="Other banks' statements of our float.", no_args_is_help=True)
reconcile = typer.Typer(help="Match statements against the books.", no_args_is_help=True)
app.add_typer(statements, name="statements")
app.add_typer(reconcile, name="reconcile")

Statement = Annotated[str, typer.Argument(metavar="ID", help="The statement's id.")]
Account = Annotated[str | None, typer.Option(help="A float account's code.")]

_MOST_PROFILE_BYTES = 1 << 20


@statements.command()
def load(
    path: Annotated[Path, typer.Argument(metavar="FILE")],
    account: Annotated[
        str | None, typer.Option(help="The float account, if the file does not tell.")
    ] = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Load a camt.053, MT940 or CSV file. Loaded twice, it counts once."""
    with daily.repeatable(data) as client:
        loaded = client.bank_statements.load(path, account=account)
    views.show(loaded, views.reconciliation.loaded, json)


@statements.command("list")
def list_statements(
    account: Account = None,
    adds_up: Annotated[bool | None, typer.Option("--adding-up/--not-adding-up")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List statements, newest first."""
    with daily.connect(data, "payments") as client:
        found = client.bank_statements.search(
            account=account, adds_up=adds_up, page_size=daily.page_size(limit)
        )
        views.show_list(found, views.reconciliation.statements, limit, json)


@statements.command("show")
def show_statement(statement: Statement, data: Data = None, json: Json = False) -> None:
    """Show a statement's balances and problems."""
    with daily.connect(data, "payments") as client:
        views.show(client.bank_statements.get(statement), views.reconciliation.statement, json)


@statements.command()
def withdraw(
    statement: Statement,
    reason: Reason,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Take out one that was loaded by mistake."""
    with daily.writing(data, id, service="payments", person=person) as (client, id):
        withdrawn = client.bank_statements.withdraw(statement, reason=reason, id=id)
    views.show(withdrawn, views.reconciliation.withdrawn, json)


@reconcile.command()
def run(data: Data = None, json: Json = False) -> None:
    """Match every account now."""
    with daily.repeatable(data) as client:
        views.show(client.reconciliations.run(), views.reconciliation.run, json)


@reconcile.command("list")
def list_accounts(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List float accounts, and whether each is reconciled."""
    with daily.connect(data, "payments") as client:
        found = client.reconciliations.all(page_size=daily.page_size(limit))
        views.show_list(found, views.reconciliation.proofs, limit, json)


@reconcile.command("show")
def show_proof(
    code: Code,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 unless it is reconciled.")] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Prove an account's balance against the bank's."""
    with daily.connect(data, "payments") as client:
        proof = client.reconciliations.get(code)
    views.show(proof, views.reconciliation.proof, json)
    if check and not proof.reconciled:
        raise Failure(f"{proof.account} is not reconciled.")


@reconcile.command("set")
def set_up(
    code: Code,
    identifier: Annotated[
        list[str] | None,
        typer.Option(help="What the bank calls it, such as its IBAN. Repeat it to give them all."),
    ] = None,
    grace_days: Annotated[
        int | None, typer.Option(help="How long the other side may take to turn up.")
    ] = None,
    match_days: Annotated[
        int | None, typer.Option(help="How far apart a match by amount may be.")
    ] = None,
    auto_confirm: Annotated[
        bool | None,
        typer.Option(
            "--auto-confirm/--no-auto-confirm",
            help="Whether a match by amount and date stands without a person's confirmation.",
        ),
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON that settles what a CSV leaves open.")
    ] = None,
    no_profile: Annotated[bool, typer.Option("--no-profile", help="Remove its profile.")] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Save an account's settings. What is left out stays."""
    from counterfoil.client.values import UNSET

    if profile and no_profile:
        raise Failure("Pass --profile or --no-profile, not both.")
    with daily.repeatable(data) as client:
        saved = client.reconciliations.set(
            code,
            identifiers=identifier or None,
            grace_days=grace_days,
            match_days=match_days,
            auto_confirm=auto_confirm,
            profile=_profile_in(profile) if profile else None if no_profile else UNSET,
        )
    views.show(saved, views.reconciliation.settings, json)


@reconcile.command()
def items(
    code: Code,
    side: Side | None = None,
    status: ItemStatus | None = None,
    match: Annotated[int | None, typer.Option(help="Only those in this match.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List our entries and the bank's lines."""
    with daily.connect(data, "payments") as client:
        found = client.reconciliations.items(
            code, side=side, status=status, match=match, page_size=daily.page_size(limit)
        )
        views.show_list(found, views.reconciliation.items, limit, json)


@reconcile.command()
def match(
    code: Code,
    items: Annotated[list[int], typer.Argument(help="Their numbers, from `reconcile items`.")],
    reason: Reason,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Match open items by hand. The lines must add up to the entries."""
    with daily.writing(data, id, service="payments", person=person) as (client, id):
        made = client.reconciliations.match(code, items, reason=reason, id=id)
    views.show(made, views.reconciliation.match, json)


@reconcile.command("matches")
def list_matches(
    code: Code,
    status: MatchStatus | None = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List matches and suggestions with their items, oldest first."""
    with daily.connect(data, "payments") as client:
        found = client.reconciliations.matches(
            code, status=status, page_size=daily.page_size(limit)
        )
        views.show_list(found, views.reconciliation.matches, limit, json)


@reconcile.command()
def confirm(
    code: Code,
    matches: Annotated[
        list[int] | None, typer.Argument(help="Their numbers, from `reconcile matches`.")
    ] = None,
    through: Annotated[
        int | None, typer.Option(metavar="MATCH", help="Confirm all that are numbered up to this.")
    ] = None,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Confirm suggested matches."""
    if bool(matches) == (through is not None):
        raise Failure("Name the matches, or pass --through with the last one that you have seen.")
    with daily.writing(data, id, service="payments", person=person) as (client, id):
        done = client.reconciliations.confirm(code, matches or None, through=through, id=id)
    views.show(done, views.reconciliation.confirmed, json)


@reconcile.command()
def undo(
    code: Code,
    match: Annotated[int, typer.Argument(help="Its number, from `reconcile matches`.")],
    reason: Reason,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Undo a match or a suggestion. No run makes it again."""
    with daily.writing(data, id, service="payments", person=person) as (client, id):
        undone = client.reconciliations.undo(code, match, reason=reason, id=id)
    views.show(undone, views.reconciliation.match, json)


def _profile_in(path: Path) -> dict[str, object]:
    import json

    with path.open("rb") as file:
        content = file.read(_MOST_PROFILE_BYTES + 1)
    if len(content) > _MOST_PROFILE_BYTES:
        raise Failure("A profile is at most 1 MiB.")
    try:
        # Given bytes, it sees through a byte-order mark and UTF-16.
        profile = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Failure(f"The profile is not JSON: {error}") from None
    if not isinstance(profile, dict):
        raise Failure('A profile is a JSON object, such as {"dates": "dmy"}.')
    return profile
