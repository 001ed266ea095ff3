"""What is made safe at once when this service's own database has gone back in time."""

from uuid import uuid4

from counterfoil.common import references, restores
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import payments, topics
from counterfoil.common.messages.envelope import Record
from counterfoil.payments.payments import store
from counterfoil.payments.restores.records import QUOTES, RECORDS

_PAYMENTS_A_SECOND, _BREAKS_A_SECOND = 10_000, 1000
# These may have left long ago, and the bank may have forgotten their keys. It is asked instead.
FORGET_UNSENT = f"DELETE FROM payments.outbox WHERE topic = '{topics.TO_BANK}';"


async def begin(tx: Connection, cause: restores.Cause) -> None:
    await restores.begin(tx, str(uuid4()), cause)
    away = await references.seconds_since(tx, "SELECT max(created_at) FROM payment")
    await references.leap(tx, "payment", away * _PAYMENTS_A_SECOND)
    await tx.execute(
        "SELECT setval(its, nextval(its) + $1) FROM pg_get_serial_sequence('break', 'number') its",
        references.SHORTEST_LEAP + away * _BREAKS_A_SECOND,
    )
    await tx.execute(FORGET_UNSENT)


async def went_back(pool: Pool) -> bool:
    return bool(await restores.causes(pool) - {"epoch"})


async def notice(pool: Pool, lacking: str) -> None:
    """Nobody said that payments was restored, but it lacks something that it published."""
    if not await went_back(pool):
        async with transaction(pool) as tx:
            await begin(tx, "noticed")
        restores.say_noticed("payments", lacking)


async def look_back(pool: Pool, transport: Transport) -> None:
    async def check(records: list[Record]) -> None:
        ours = list(restores.decoded(records, payments.ALL))
        known = await store.find(pool, {event.id for event in ours})
        for event in ours:
            if event.id not in known or known[event.id].payment.version < event.version:
                await notice(pool, event.reference)
                return

    async def check_records(records: list[Record]) -> None:
        for kinds in (QUOTES, RECORDS):
            if missing := await kinds.first_missing(pool, restores.decoded(records, kinds.types)):
                await notice(pool, missing)

    first = "SELECT least(min(created_at), (SELECT min(created_at) FROM term)) FROM payment"
    await restores.look_back(pool, transport, topics.events("payments"), first, check)
    await restores.look_back(pool, transport, topics.PAYMENTS_RECOVERY, first, check_records)
