"""Keeps what each account has posted but not available, because it is dated in the future.

Few accounts have any, so only an event that shows some is stored, and it applies only while the
account stays at that version. When a credit comes due the version stays, so the later day wins.
"""

from collections.abc import Iterable, Iterator
from datetime import date

from counterfoil.common.database import Connection, columns
from counterfoil.common.messages.ledger import AvailabilityChanged, Change
from counterfoil.common.money import parse_written
from counterfoil.readmodel.projections.model import Journal

# For an account in `balance`.
DEFERRED = """coalesce((
    SELECT amount FROM deferral d
    WHERE (d.generation, d.code) = (balance.generation, balance.code)
      AND d.version >= balance.version
), 0)"""

# Account, version, day and minor units. An entry or a change has the earliest day.
_Deferral = tuple[str, int, date, int]


async def save(tx: Connection, generation: int, events: Iterable[object]) -> None:
    if not (newest := {each[0]: each for each in sorted(_deferrals(events))}):
        return
    await tx.execute(
        """
        INSERT INTO deferral AS d (generation, code, version, day, amount)
        SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::date[], $5::numeric[])
        ON CONFLICT (generation, code) DO UPDATE
        SET (version, day, amount) = (excluded.version, excluded.day, excluded.amount)
        WHERE (excluded.version, excluded.day) > (d.version, d.day)
        """,
        generation,
        *columns(newest.values()),
    )


def _deferrals(events: Iterable[object]) -> Iterator[_Deferral]:
    for event in events:
        if isinstance(event, Journal):
            for e in event.entries:
                if e.available != e.balance and (units := _units(e.balance, e.held, e.available)):
                    yield e.account, e.version, date.min, units
        elif isinstance(event, Change):
            if units := _units(event.posted, event.held, event.available):
                yield event.account, event.version, date.min, units
        elif isinstance(event, AvailabilityChanged):
            units = _units(event.posted, event.held, event.available)
            yield event.account, event.version, event.day, units


def _units(posted: str, held: str, available: str) -> int:
    return parse_written(posted)[0] - parse_written(held)[0] - parse_written(available)[0]
