from counterfoil.common.database import Connection, Pool
from counterfoil.readmodel.parts import LIVE, WHOLE_BANK
from counterfoil.readmodel.trends.model import DAY, KEPT, Scale
from counterfoil.readmodel.trends.rules import Changes


async def changes(snapshot: Connection, scale: Scale, currency: str | None) -> list[Changes]:
    """Oldest first. The last takes in what a clock ahead of ours recorded."""
    rows = await snapshot.fetch(
        f"""
        SELECT slot, names, sums
        FROM make_interval(secs => $2::integer) AS step,
             date_bin(step, now(), '2001-01-01 00:00Z') AS latest,
             generate_series(latest - step * ($3::integer - 1), latest, step) AS slot,
             LATERAL (
                 SELECT array_agg(series) AS names, array_agg(sum) AS sums FROM (
                     SELECT series, sum(change) FROM trend
                     WHERE {WHOLE_BANK} AND seconds = $1 AND start >= slot
                       AND start < CASE slot WHEN latest THEN 'infinity' ELSE slot + step END
                       AND split_part(series, '.', 1) IN ('journals', 'payments', $4)
                     GROUP BY series
                 ) each_series
             ) found
        ORDER BY slot
        """,
        scale.slot,
        scale.step,
        scale.points,
        currency,
    )
    return [(slot, dict(zip(names or (), sums or (), strict=True))) for slot, names, sums in rows]


async def age_of_book(snapshot: Connection) -> float:
    """Seconds since this region's first journal, or more."""
    age: float = await snapshot.fetchval(
        f"""
        SELECT coalesce(date_part('epoch', now() - max(first)), 0)
        FROM unnest($1::integer[]) AS size,
             LATERAL (SELECT min(start) AS first FROM trend WHERE {LIVE} AND seconds = size) slots
        WHERE first < (SELECT min(start) FROM trend WHERE {LIVE} AND seconds = $2)
                      + make_interval(secs => $2)
        """,
        [*KEPT, DAY],
        DAY,
    )
    return age


async def totals(snapshot: Connection, currency: str | None) -> tuple[dict[str, int], int]:
    """By heading, and their decimals."""
    rows = await snapshot.fetch(
        f"""
        SELECT heading, sum(amount), max(decimals) AS decimals FROM total
        WHERE {WHOLE_BANK} AND currency = $1 GROUP BY heading
        """,
        currency,
    )
    return {heading: amount for heading, amount, _ in rows}, rows[0]["decimals"] if rows else 0


async def remove_old_slots(pool: Pool) -> None:
    for seconds, kept in KEPT.items():
        await pool.execute(
            f"""
            DELETE FROM trend
            WHERE {WHOLE_BANK} AND seconds = $1
              AND start < now() - make_interval(secs => $2::integer)
            """,
            seconds,
            kept,
        )
