"""Commands for the differences that reconciliation finds."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily, reconciling
from counterfoil.cli.commands.daily import As, Id, Limit, Reason
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import BreakKind, BreakStatus

if TYPE_CHECKING:
    from counterfoil.client import Client

app = typer.Typer(
    name="breaks", help="Differences between statements and the books.", no_args_is_help=True
)

Break = Annotated[str, typer.Argument(metavar="BREAK", help="Its reference or its id.")]

_REFERENCE = re.compile(r"BRK-[0-9]+")


@app.command("list")
def list_breaks(
    account: reconciling.Account = None,
    status: Literal[BreakStatus, "all"] = "open",
    kind: BreakKind | None = None,
    owner: str | None = None,
    assigned: Annotated[bool | None, typer.Option("--assigned/--unassigned")] = None,
    min_age: Annotated[int | None, typer.Option(help="In days.")] = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List breaks, oldest first."""
    with daily.connect(data, "payments") as client:
        found = client.breaks.search(
            account=account,
            status=None if status == "all" else status,
            kind=kind,
            owner=owner,
            assigned=assigned,
            min_age_days=min_age,
            page_size=daily.page_size(limit),
        )
        views.show_list(found, views.reconciliation.breaks, limit, json)


@app.command()
def show(case: Break, data: Data = None, json: Json = False) -> None:
    """Show a break, with the bank's line and our entry."""
    with daily.connect(data, "payments") as client:
        views.show(client.breaks.get(_id_of(client, case)), views.reconciliation.case, json)


@app.command()
def assign(
    case: Break,
    owner: Annotated[str | None, typer.Argument(help="Who is to look into it.")] = None,
    nobody: Annotated[bool, typer.Option("--nobody", help="Take it from its owner.")] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Give a break an owner."""
    if nobody == (owner is not None):
        raise Failure("Name an owner, or pass --nobody.")
    with daily.repeatable(data) as client:
        owned = client.breaks.assign(_id_of(client, case), owner)
    views.show(owned, views.reconciliation.case, json)


@app.command()
def resolve(
    case: Break,
    reason: Reason,
    journal: Annotated[
        str | None, typer.Option(metavar="ID", help="A posted one that makes up the difference.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Leave the difference, in the account's proof.")
    ] = False,
    person: As = None,
    id: Id = None,
    data: Data = None,
    json: Json = False,
) -> None:
    """End a break with a journal, or accept the difference."""
    if accept == (journal is not None):
        raise Failure("Pass either --journal or --accept.")
    journal = None if journal is None else daily.id_in(journal)
    with daily.writing(data, id, service="payments", person=person) as (client, id):
        ended = client.breaks.resolve(_id_of(client, case), reason=reason, journal=journal, id=id)
    views.show(ended, views.reconciliation.case, json)


def _id_of(client: "Client", text: str) -> str:
    from counterfoil.client.errors import NotFound

    if not _REFERENCE.fullmatch(reference := text.strip().upper()):
        return text.strip()
    for case in client.breaks.search(reference=reference):
        return case.id
    raise NotFound(f"there is no break {reference}")
