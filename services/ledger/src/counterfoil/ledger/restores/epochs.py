"""History has forked, and versions will be used again. A new epoch tells consumers so."""

from typing import Any

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import ledger, topics
from counterfoil.common.messages.envelope import MessageType, Record
from counterfoil.common.messages.ledger import EPOCH_STARTED, EpochStarted
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.restores.records import RECORDS
from counterfoil.ledger.writing import reading

_SECONDS = "extract(epoch FROM clock_timestamp() - '2025-01-01 00:00Z')"
_WITNESSES: tuple[MessageType[Any], ...] = (
    ledger.JOURNAL_POSTED,
    ledger.ACCOUNT_CHANGED,
    *ledger.HOLD_BY_STATUS.values(),
)


async def begin(tx: Connection, cause: restores.Cause) -> EpochStarted:
    """Raise the epoch, and hold the books."""
    # A backup knows nothing of the epochs after it, and may be restored twice. So the number comes
    # from the clock, and its second is seen out.
    ((region, epoch, at),) = await tx.fetch(
        f"""
        UPDATE books SET epoch = greatest(epoch + 1, floor({_SECONDS})::integer)
        RETURNING region, epoch, clock_timestamp()
        """
    )
    await tx.execute(f"SELECT pg_sleep(least($1::integer + 1 - {_SECONDS}, 1))", epoch)
    started = EpochStarted(at, region, epoch)
    await restores.begin(tx, restores.id_of(started), cause)
    event = EPOCH_STARTED.wrap(started, f"epoch:{region}:{epoch}", region, new_traceparent())
    await outbox.write(tx, topics.events("ledger"), [event])
    return started


async def notice(pool: Pool, lacking: str) -> None:
    """Nobody said that the books were restored, but they lack something that was committed."""
    async with transaction(pool) as tx:
        await tx.execute("SELECT FROM books FOR NO KEY UPDATE")  # replicas notice together
        if not await restores.open_since(tx):
            await begin(tx, "noticed")
    restores.say_noticed("ledger", lacking)


async def look_back(pool: Pool, transport: Transport, region: str) -> None:
    async def check(records: list[Record]) -> None:
        ids = [e.id for e in restores.decoded(records, _WITNESSES) if e.region == region]
        if lacking := set(ids).difference(await reading.used(pool, ids)):
            await notice(pool, min(lacking))
            return
        ours = (e for e in restores.decoded(records, RECORDS.types) if e.region == region)
        if missing := await RECORDS.first_missing(pool, ours):
            await notice(pool, missing)

    first = "SELECT min(started_at) FROM business_day"
    await restores.look_back(pool, transport, topics.events("ledger"), first, check)
