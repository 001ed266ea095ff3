"""Follows the ledger's business day, which a sandbox can move ahead of the calendar."""

from datetime import date

from counterfoil.common.database import Connection, Pool
from counterfoil.payments.payments import settlement
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.restores import progress

_AT_ONCE = 1000


async def hold(tx: Connection) -> date:
    """The day cannot turn until this transaction ends, so `start` finds the payments it begins."""
    day: date = await tx.fetchval("SELECT day FROM business_day FOR SHARE")
    return day


async def start(pool: Pool, saga: Saga, day: date) -> None:
    """Book the announced money whose settlement date has come. Doing it twice is harmless."""
    if await progress.is_behind(pool):  # `recover` starts the day when it has caught up
        return
    await pool.execute("UPDATE business_day SET day = $1 WHERE day < $1", day)
    rows = await pool.fetch(
        """
        SELECT id::text FROM payment
        WHERE status <> 'completed' AND status IN ('pending', 'needs_attention')
          AND kind IN ('incoming', 'return')
          AND convert_from(body, 'UTF8')::json -> 'metadata' ->> $1::text <= $2::text COLLATE "C"
        """,
        settlement.DATE,
        day.isoformat(),
    )
    for first in range(0, len(rows), _AT_ONCE):
        ids = [row[0] for row in rows[first : first + _AT_ONCE]]
        async with saga.work() as work:
            states = await work.lock(ids)
            for state in map(states.__getitem__, ids):
                payment = state.payment
                if settlement.is_waiting(payment) and payment.execute_at:
                    payment.execute_at = min(payment.execute_at, work.now)
                    work.drive(state)
