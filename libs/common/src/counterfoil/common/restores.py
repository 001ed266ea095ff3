"""A restore is open from when a database goes back in time until `counterfoil recover` ends it.

Meanwhile the ledger takes no writes, the rails send nothing, and the read model is unsettled.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from counterfoil.common.database import Connection, Pool, surviving
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.messages.envelope import MessageType, Record
from counterfoil.common.messages.ledger import EpochStarted

if TYPE_CHECKING:
    from counterfoil.common.bus.transport import Transport

log = logging.getLogger(__name__)

Cause = Literal[
    # `counterfoil restore` has filled this schema, and has yet to finish with the others.
    "loading",
    # This service's own data went back: an operator said so, or it found that out by itself.
    "restored",
    "noticed",
    # Some other service's did.
    "epoch",
]

OPEN = "EXISTS (SELECT FROM restore WHERE ended_at IS NULL)"
# This service's own data is behind, and not only another's.
RESTORED = "EXISTS (SELECT FROM restore WHERE ended_at IS NULL AND cause <> 'epoch')"

_LOOKED_AT, _RETRY_SECONDS = 1000, 5


def id_of(epoch: EpochStarted) -> str:
    return derive_id("epoch", epoch.region, epoch.epoch)


def held() -> Problem:
    detail = "a database was restored, and this waits until `counterfoil recover` has run"
    return Problem("unavailable", detail)


async def begin(db: Connection | Pool, id: str, cause: Cause) -> bool:
    """False if it has been heard of before, even if it has ended since."""
    insert = "INSERT INTO restore (id, cause) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(await db.fetch(insert, id, cause))


async def end(db: Connection | Pool) -> None:
    await db.execute("UPDATE restore SET ended_at = clock_timestamp() WHERE ended_at IS NULL")


async def causes(db: Connection | Pool) -> set[Cause]:
    return {row[0] for row in await db.fetch("SELECT cause FROM restore WHERE ended_at IS NULL")}


async def open_since(db: Connection | Pool) -> datetime | None:
    at: datetime | None = await db.fetchval(
        "SELECT min(began_at) FROM restore WHERE ended_at IS NULL"
    )
    return at


async def last_recovered(db: Connection | Pool) -> datetime | None:
    """Whatever this service lost before then has been recovered, or given up."""
    at: datetime | None = await db.fetchval(
        "SELECT max(ended_at) FROM restore WHERE cause IN ('restored', 'noticed')"
    )
    return at


async def refuse_while_open(db: Connection | Pool) -> None:
    if await open_since(db):
        raise held()


async def refuse_while_restored(db: Connection | Pool) -> None:
    """For work that would be decided from rows that may be missing or out of date."""
    if await db.fetchval(f"SELECT {RESTORED}"):
        raise held()


async def refuse_half_loaded(pool: Pool) -> None:
    if "loading" in await causes(pool):
        raise Problem("misconfigured", "A restore was cut short. Run `counterfoil restore` again.")


def decoded(records: Iterable[Record], types: Sequence[MessageType[Any]]) -> Iterator[Any]:
    """The events of these types. What cannot be read was never written by a service of ours."""
    decoders = {type.name.encode(): type.decode for type in types}
    for record in records:
        if decode := decoders.get(dict(record.headers).get("ce_type") or b""):
            with suppress(ValueError, RecursionError):
                yield decode(record.value or b"")


async def look_back(
    pool: Pool,
    transport: "Transport",
    topic: str,
    first_write: str,
    check: Callable[[list[Record]], Awaitable[None]],
) -> None:
    """Once, at start, show `check` the last events that this service published.

    Only what is committed is published, so one that the database lacks proves that it went back.
    Left out are those from before the query `first_write`, or before a restore that is known.
    """
    while True:
        with surviving("the check for a restore"):
            first, restored = (
                await pool.fetch(f"SELECT ({first_write}), (SELECT max(began_at) FROM restore)")
            )[0]
            if first:
                since = max(first, restored or first)
                records = await transport.latest(topic, _LOOKED_AT)
                await check([record for record in records if _written_after(record, since)])
            return
        await asyncio.sleep(_RETRY_SECONDS)


def say_noticed(service: str, lacking: str) -> None:
    extra = {"restored": service, "lacks": lacking}
    log.error("the database has gone back in time; run counterfoil recover", extra=extra)


def _written_after(record: Record, moment: datetime) -> bool:
    try:
        return datetime.fromisoformat((dict(record.headers)["ce_time"] or b"").decode()) > moment
    except (KeyError, TypeError, ValueError):
        return False
