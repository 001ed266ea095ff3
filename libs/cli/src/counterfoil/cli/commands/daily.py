"""What the daily commands share: their options, and their way to the system."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from counterfoil.cli.commands.options import Data, progress
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable

if TYPE_CHECKING:
    from counterfoil.client import Client

# The exit status of a write that may still take effect. A script must not take it for a refusal.
UNDECIDED = 3

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_REFERENCE = re.compile(r"PAY-([A-Z]{1,8}-)?[0-9]{6,20}", re.IGNORECASE | re.ASCII)


def day_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_day, metavar="YYYY-MM-DD", help=help)


def moment_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=_moment, metavar="TIME", help=help)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Failure(f"{text!a} is not a date. Write it like 2030-01-31.") from None


def _moment(text: str) -> datetime:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    except ValueError:
        pass
    raise Failure(f"{text!a} is not a time with its offset. Write it like 2030-01-31T09:30:00Z.")


Code = Annotated[str, typer.Argument(metavar="ACCOUNT", help="An account's code.")]
Amount = Annotated[str, typer.Argument(help="In major units, such as 12.30.")]
Id = Annotated[
    str | None,
    typer.Option("--id", help="A UUID, or any name. The same command and id again acts once."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; record nothing.")]
Kind = Annotated[str | None, typer.Option(help="A label, such as top_up.")]
Meta = Annotated[list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="Repeatable.")]
Effective = Annotated[
    date | None, day_option("--date", "The effective date. The business day by default.")
]
From = Annotated[date | None, day_option("--from", "The first effective date.")]
To = Annotated[date | None, day_option("--to", "The last effective date.")]
KnownAt = Annotated[
    datetime | None, moment_option("--known-at", "Leave out what was recorded after this.")
]
Prefix = Annotated[str | None, typer.Option(help="The start of the accounts' codes.")]
Currency = Annotated[str | None, typer.Option(help="Such as EUR.")]
Limit = Annotated[int, typer.Option(min=0, max=10**9, help="The most to show, or 0 for all.")]
Wait = Annotated[int, typer.Option(min=0, max=60, help="Seconds to wait for its end.")]
Version = Annotated[
    int | None, typer.Option("--if-version", help="Refuse unless the account is at this version.")
]
Reason = Annotated[str, typer.Option(help="Why. It is kept.")]
As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Who acts, on the local stack. `local` by default."),
]


def metadata_in(pairs: list[str] | None) -> dict[str, str] | None:
    metadata: dict[str, str] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or key in metadata:
            raise Failure(f"--meta takes KEY=VALUE, once for each key, and not {pair!a}.")
        metadata[key] = value
    return metadata or None


def id_in(text: str) -> str:
    """A UUID is itself, and any other text names one."""
    from counterfoil.client import id_for

    # An unset shell variable would otherwise give every write the same id.
    if not text.strip() or not text.isprintable():
        raise Failure(f"An id is a UUID or a name, and not {text!a}.")
    return text.strip().lower() if _UUID.fullmatch(text.strip()) else id_for(text)


def payment_in(client: "Client", text: str) -> str:
    """The id of the payment that has this reference, id or name."""
    from counterfoil.client.errors import NotFound

    named, reference = id_in(text), text.strip().upper()
    if not _REFERENCE.fullmatch(reference):
        return named
    ids = {payment.id for payment in client.payments.search(reference=reference)}
    with suppress(NotFound):
        ids.add(client.payments.get(named).id)
    if len(ids) > 1:
        both = " or ".join(sorted(ids))
        raise Failure(f"{reference} is one payment's reference and another's name. Give {both}.")
    if not ids:
        raise NotFound(f"there is no payment {reference}")
    return ids.pop()


def page_size(limit: int) -> int:
    """With one to spare, to learn whether there are more."""
    return min(limit + 1, 1000) if limit else 1000


def connect(data: Data, service: str = "ledger", person: str | None = None) -> "Client":
    from counterfoil.cli.target import Target

    return Target.find(data, person).client(service)


@contextmanager
def writing(
    data: Data,
    named: str | None,
    dry_run: bool = False,
    service: str = "ledger",
    person: str | None = None,
) -> Iterator[tuple["Client", str]]:
    """The client and the write's id. If no decision comes, the user is told how to resume."""
    from counterfoil.client import errors, new_id

    id = new_id() if named is None else id_in(named)
    with connect(data, service, person) as client:
        try:
            yield client, id
        except (errors.OutcomeUnknown, KeyboardInterrupt) as error:
            if dry_run:
                raise
            undecided(unknown(error), id)
    if dry_run:
        progress("This was a dry run: nothing was recorded.")


@contextmanager
def repeatable(
    data: Data, service: str = "payments", person: str | None = None
) -> Iterator["Client"]:
    """The client, for a write that has no id because making it twice is harmless."""
    from counterfoil.client import errors

    with connect(data, service, person) as client:
        try:
            yield client
        except (errors.OutcomeUnknown, KeyboardInterrupt) as error:
            undecided(unknown(error), None)


def unknown(error: BaseException) -> str:
    return f"The outcome is unknown ({getattr(error, 'detail', 'interrupted')})."


def undecided(why: str, id: str | None) -> NoReturn:
    how = f"with --id {id}" if id else "again."
    stop_undecided(f"{why} Run the same command {how}")


def stop_undecided(line: str) -> NoReturn:
    progress(printable(line))
    raise typer.Exit(UNDECIDED)
