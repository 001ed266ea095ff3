"""Commands that close periods, and that propose and decide manual journals."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import As, Id, Limit, Meta, Reason
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import ProposalStatus

if TYPE_CHECKING:
    from counterfoil.client import NewEntry

app = typer.Typer()
periods = typer.Typer(help="Close the books to backdating.", no_args_is_help=True)
proposals = typer.Typer(help="Manual journals, which another must approve.", no_args_is_help=True)
app.add_typer(periods, name="periods")
app.add_typer(proposals, name="proposals")

Proposal = Annotated[str, typer.Argument(help="Its id, or the name given to its --id.")]
Entries = Annotated[list[str] | None, typer.Option(metavar="ACCOUNT=AMOUNT", help="Repeatable.")]
Note = Annotated[str | None, typer.Option(help="Kept with the decision.")]


@periods.command()
def close(
    through: Annotated[date, daily.day_option("--through", "The last day to close.")],
    reason: Annotated[str | None, typer.Option(help="Kept with the change.")] = None,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Refuse journals dated on or before a day."""
    with daily.writing(data, id, person=person) as (client, id):
        change = client.periods.close(through, reason=reason, id=id)
    views.show(change, views.reports.period_change, json)


@periods.command()
def reopen(
    since: Annotated[date, daily.day_option("--since", "The first day to reopen.")],
    reason: Reason,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Reopen a day, and every later one."""
    with daily.writing(data, id, person=person) as (client, id):
        change = client.periods.reopen(since, reason=reason, id=id)
    views.show(change, views.reports.period_change, json)


@periods.command("list")
def list_periods(limit: Limit = 100, data: Data = None, json: Json = False) -> None:
    """List closings and reopenings, newest first."""
    with daily.connect(data) as client:
        found = client.periods.all(page_size=daily.page_size(limit))
        views.show_list(found, views.reports.period_changes, limit, json)


@proposals.command()
def make(
    reason: Reason,
    debit: Entries = None,
    credit: Entries = None,
    reverses: Annotated[
        str | None, typer.Option(metavar="JOURNAL", help="In place of entries.")
    ] = None,
    effective: Annotated[
        date | None, daily.day_option("--date", "By default, the day on which it is approved.")
    ] = None,
    meta: Meta = None,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """Propose a journal. Nothing is posted or held yet."""
    entries = [_entry("debit", text) for text in debit or ()]
    entries += [_entry("credit", text) for text in credit or ()]
    if bool(entries) == (reverses is not None):
        raise Failure("Pass either --debit and --credit, or --reverses.")
    with daily.writing(data, id, person=person) as (client, id):
        proposal = client.proposals.propose(
            entries or None,
            reason=reason,
            reverses=None if reverses is None else daily.id_in(reverses),
            effective_date=effective,
            metadata=daily.metadata_in(meta),
            id=id,
        )
    views.show(proposal, views.reports.proposal, json)


@proposals.command()
def approve(
    proposal: Proposal, note: Note = None, person: As = None, data: Data = None, json: Json = False
) -> None:
    """Post another's proposal."""
    _decide("approve", proposal, note, person, data, json)


@proposals.command()
def reject(
    proposal: Proposal, note: Note = None, person: As = None, data: Data = None, json: Json = False
) -> None:
    """Turn down another's proposal."""
    _decide("reject", proposal, note, person, data, json)


@proposals.command()
def withdraw(
    proposal: Proposal, note: Note = None, person: As = None, data: Data = None, json: Json = False
) -> None:
    """Take back your own proposal."""
    _decide("withdraw", proposal, note, person, data, json)


@proposals.command("list")
def list_proposals(
    status: ProposalStatus | None = None,
    by: Annotated[str | None, typer.Option(help="Only this person's.")] = None,
    not_by: Annotated[str | None, typer.Option(help="All but this person's.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List proposals, oldest first."""
    with daily.connect(data) as client:
        found = client.proposals.search(
            status=status, proposed_by=by, not_proposed_by=not_by, page_size=daily.page_size(limit)
        )
        views.show_list(found, views.reports.proposals, limit, json)


@proposals.command()
def show(proposal: Proposal, data: Data = None, json: Json = False) -> None:
    """Show a proposal, with its entries."""
    with daily.connect(data) as client:
        views.show(client.proposals.get(daily.id_in(proposal)), views.reports.proposal, json)


def _decide(
    verb: str, proposal: str, note: str | None, person: str | None, data: Data, json: bool
) -> None:
    with daily.repeatable(data, "ledger", person) as client:
        decided = getattr(client.proposals, verb)(daily.id_in(proposal), note=note)
    views.show(decided, views.reports.proposal, json)


def _entry(direction: Literal["debit", "credit"], text: str) -> "NewEntry":
    from counterfoil.client import NewEntry

    account, equals, amount = text.partition("=")
    if not equals:
        raise Failure(f"--{direction} takes ACCOUNT=AMOUNT, and not {text!a}.")
    return NewEntry(account, direction, amount)
