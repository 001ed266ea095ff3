"""How late the read model is.

The relay keeps saying "all committed before time T is published", even when nothing happens. Once
the projections have caught up with what Kafka held on hearing that, they are complete as of T.
So an idle system reads as current, and a stalled relay, broker or consumer reads as late.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from counterfoil.common.bus.inbox import Message
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.messages import topics
from counterfoil.common.messages.topics import Naming
from counterfoil.common.telemetry.statuses import RegionLag


@dataclass
class Freshness:
    """All committed before `as_of` is counted. Both are null until every service is heard from."""

    as_of: datetime | None
    lag_ms: int | None


async def advance(pool: Pool, transport: Transport, marks: Sequence[Message]) -> None:
    in_order = sorted(marks, key=lambda mark: mark.body.as_of)
    latest = sorted({_owner(mark): mark.body for mark in in_order}.items())
    owners, times, quiet = columns((owner, each.as_of, each.quiet_since) for owner, each in latest)
    # Where nothing has been published since the projections caught up, the broker is not asked.
    moved_on = await pool.fetch(
        """
        UPDATE freshness f SET as_of = mark.as_of
        FROM unnest($1::text[], $2::timestamptz[], $3::timestamptz[]) AS mark (owner, as_of, quiet)
        WHERE f.owner = mark.owner AND f.as_of BETWEEN mark.quiet AND mark.as_of RETURNING true
        """,
        *(owners, times, quiet),
    )
    if len(moved_on) == len(owners):
        return
    await transport.caught_up(topics.READMODEL)
    await pool.execute(
        """
        INSERT INTO freshness (owner, as_of) SELECT * FROM unnest($1::text[], $2::timestamptz[])
        ON CONFLICT (owner) DO UPDATE SET as_of = excluded.as_of
        """,
        *(owners, times),
    )


def _owner(mark: Message) -> str:
    return topics.of_region(topics.region_of(mark.record.topic)[0], mark.body.owner)


async def by_region(database: Connection | Pool, naming: Naming) -> list[RegionLag]:
    """This region first. Empty in a bank that has only one."""
    lags = []
    for region in ("", *naming.peers) if naming.region else ():
        fresh = await read(database, [region])
        lags.append(RegionLag(region or naming.region, fresh.as_of, fresh.lag_ms))
    return lags


async def read(database: Connection | Pool, regions: Collection[str] = ("",)) -> Freshness:
    """Of the latest of these regions, by default of this one.

    Read this before the figures, or in their snapshot, so that it never flatters them.
    """
    owners = [topics.of_region(region, owner) for region in regions for owner in topics.OWNERS]
    ((as_of, heard_from, now),) = await database.fetch(
        "SELECT min(as_of), count(*), clock_timestamp() FROM freshness WHERE owner = ANY($1)",
        owners,
    )
    if heard_from < len(owners):
        return Freshness(None, None)
    return Freshness(as_of, max(0, (now - as_of) // timedelta(milliseconds=1)))
