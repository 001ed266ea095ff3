"""Parks the payments of a rail that no process runs.

The core part watches, because the rail's own part is the one that is missing. A parked payment's
dispatch stays due, so the payment goes on by itself when the rail runs again.
"""

from dataclasses import dataclass

from counterfoil.common import restores
from counterfoil.common.database import Pool
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails.model import Note
from counterfoil.payments.rails.store import Dispatch

_AT_ONCE = 500
_ACTOR = "payments"
_LONGEST_INTERVAL = 10
# A rail counts as stopped once it has missed this many heartbeats.
_MISSED = 6


@dataclass(frozen=True)
class Watchdog:
    saga: Saga
    # The seconds for which a try may be overdue.
    deadline: float

    @property
    def heartbeat_interval(self) -> float:
        return min(self.deadline / _MISSED, _LONGEST_INTERVAL)

    @property
    def check_interval(self) -> float:
        """After a whole service restarts, its rails give a heartbeat before the first check."""
        return 2 * self.heartbeat_interval

    async def beat(self, rail: str, pool: Pool) -> None:
        """Tells a rail with a long queue from one that has stopped. An idle rail writes nothing."""
        await pool.execute(
            """
            INSERT INTO rail_heartbeat SELECT $1, now()
            WHERE EXISTS (SELECT FROM dispatch WHERE rail = $1 AND due_at <= now())
            ON CONFLICT (rail) DO UPDATE SET at = excluded.at
            """,
            rail,
        )

    async def park_overdue(self, rails: list[str], pool: Pool) -> None:
        while overdue := await pool.fetch(
            f"""
            SELECT payment::text FROM dispatch
            WHERE rail = ANY(array(
                SELECT unnest($1::text[])
                EXCEPT SELECT rail FROM rail_heartbeat WHERE at > now() - make_interval(secs => $3)
            ))
              AND due_at < now() - make_interval(secs => $2) AND NOT unattended
              AND NOT {restores.OPEN}
            LIMIT {_AT_ONCE}
            """,
            *(rails, self.deadline, _MISSED * self.heartbeat_interval),
        ):
            await self._park([row[0] for row in overdue])

    async def _park(self, ids: list[str]) -> None:
        async with self.saga.work() as work:
            states = await work.lock(ids)
            rows = await work.tx.fetch(
                """
                UPDATE dispatch SET unattended = true
                WHERE payment = ANY($1) AND NOT unattended
                  AND due_at < now() - make_interval(secs => $2)
                RETURNING payment::text, rail, sends > 0 OR once_heard
                """,
                ids,
                self.deadline,
            )
            for id, rail, may_have_left in rows:
                marks = states[id].mark()
                so_far = "it may have been paid" if may_have_left else "it has not been sent"
                marks.parked = True
                marks.not_running = f"no process runs the {rail} rail, and {so_far}"
                work.note(id, _ACTOR, Note(f"parked: {marks.not_running}"))
                work.drive(states[id])


async def resume(saga: Saga, unattended: list[Dispatch], actor: str) -> None:
    """The rail runs again, so these payments are pending again before they are tried."""
    ids = [each.payment for each in unattended]
    async with saga.work() as work:
        states = await work.lock(ids)
        await work.tx.execute("UPDATE dispatch SET unattended = false WHERE payment = ANY($1)", ids)
        for id in ids:
            if states[id].mark().not_running:
                states[id].mark().unpark()
                work.note(id, actor, Note("the rail runs again"))
                work.drive(states[id])
