"""How the payments service is doing, for its status route and its gauges.

All of it is read from the database, so any process can report on a part that none is running.
"""

from datetime import timedelta

from counterfoil.common.database import Pool
from counterfoil.common.telemetry.measuring import counting
from counterfoil.common.telemetry.status import MOST_COUNTED, Queues
from counterfoil.common.telemetry.statuses import PaymentsStatus, RailStatus
from counterfoil.payments.payments.engine import LONGEST_WAIT
from counterfoil.payments.rails import hosting

# How long our own work may wait, a counterparty may take, and a webhook may go undelivered.
_OURS, _THEIRS, _WEBHOOK = timedelta(minutes=5), timedelta(days=1), timedelta(minutes=15)


async def read(pool: Pool, queues: Queues) -> PaymentsStatus:
    parked_rows = "payment WHERE status = 'needs_attention'"
    break_rows = "break WHERE status = 'open' ORDER BY number"
    suggestion_rows = "item WHERE suggested GROUP BY match ORDER BY match"
    ((parked, breaks, suggested, oldest),) = await pool.fetch(
        f"""
        SELECT {counting(parked_rows)}, {counting(break_rows)}, {counting(suggestion_rows)},
               (SELECT opened_at FROM {break_rows} LIMIT 1)
        """
    )
    stalled, rails = await _stalled(pool), await _rails(pool)
    webhooks = await _failing_webhooks(pool)
    return PaymentsStatus(queues, parked, stalled, rails, breaks, oldest, webhooks, suggested)


async def _stalled(pool: Pool) -> int:
    # A step that waits for the ledger is always due again within `LONGEST_WAIT`, so this never
    # walks the payments that are scheduled for later. One that has no steps yet is scheduled.
    count: int = await pool.fetchval(
        f"""
        SELECT count(*)
        FROM (
            SELECT due_at, changed_at, body FROM payment WHERE due_at <= now() + $1::interval
            ORDER BY due_at LIMIT {MOST_COUNTED}
        ) soon
        WHERE due_at < now() - $2::interval
           OR changed_at < now() - $2::interval AND position('"steps":[]'::bytea IN body) = 0
              AND position('"name":"settlement","attempt":1,"status":"pending"'::bytea IN body) = 0
        """,
        LONGEST_WAIT,
        _OURS,
    )
    return count


async def _rails(pool: Pool) -> list[RailStatus]:
    rows = await pool.fetch(
        f"""
        SELECT name, count(*) FILTER (WHERE overdue),
               count(*) FILTER (WHERE NOT overdue AND created_at < now() - $3::interval)
        FROM unnest($1::text[]) AS name LEFT JOIN LATERAL (
            SELECT created_at, due_at < now() - $2::interval AS overdue FROM dispatch
            WHERE rail = name AND due_at IS NOT NULL ORDER BY due_at LIMIT {MOST_COUNTED}
        ) waiting ON true
        GROUP BY name ORDER BY name
        """,
        *(list(hosting.NAMES), _OURS, _THEIRS),
    )
    return [RailStatus(*row) for row in rows]


async def _failing_webhooks(pool: Pool) -> int:
    # While no process sends webhooks, events stay in the backlog and never become deliveries.
    count: int = await pool.fetchval(
        """
        SELECT count(*) FROM webhook_endpoint e
        WHERE status = 'enabled' AND now() - $1::interval > least(
            (SELECT queued_at FROM webhook_delivery
             WHERE endpoint = e.id AND status = 'pending' ORDER BY created_at, id LIMIT 1),
            (SELECT created_at FROM (SELECT * FROM webhook_backlog ORDER BY id LIMIT 1) oldest
             WHERE e.id = ANY(endpoints))
        )
        """,
        _WEBHOOK,
    )
    return count
