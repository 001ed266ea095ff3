"""Reads an account's past. Call these in one snapshot, which also holds off a rebuild."""

from datetime import date, datetime

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.common.money import format_amount
from counterfoil.ledger.history.model import AccountEntry, Past
from counterfoil.ledger.history.snapshots import BLOCK, nodes_covering
from counterfoil.ledger.writing.reading import read_metadata

_WITH_JOURNAL = """
    SELECT j.id::text, j.kind, e.debit, e.amount, e.balance, e.version, e.effective_date,
           j.recorded_at, j.metadata
    FROM ({}) e, LATERAL (SELECT * FROM journal WHERE number = e.journal LIMIT 1) j
"""
_AT_PLACES = _WITH_JOURNAL.format(
    """
    SELECT entry.* FROM ({}) found, LATERAL (
        SELECT * FROM entry WHERE account = $1 AND version = found.version LIMIT 1
    ) entry
    """
)


async def past(
    database: Connection | Pool, code: str, known_at: datetime | None, at_most: int | None = None
) -> Past | None:
    row = await database.fetchrow(
        """
        SELECT a.id, a.code, a.currency, (SELECT decimals FROM asset WHERE code = a.currency),
               a.debit_normal, least(p.version, version_at(a.id, $2, p.version), $3),
               (SELECT coalesce(max(node), 0) FROM snapshot WHERE account = a.id)
        FROM account a, LATERAL (SELECT version FROM position WHERE account = a.id LIMIT 1) p
        WHERE a.code = $1
        """,
        code,
        known_at,
        at_most,
    )
    if row is None:
        return None
    found = Past(*row)
    found.blocks = min(found.blocks, found.version // BLOCK)
    return found


async def balance_on(snapshot: Connection, past: Past, day: date) -> int:
    """At the end of that effective date."""
    net_debit: int = await snapshot.fetchval(
        """
        SELECT (
            SELECT coalesce(sum((
                SELECT totals[width_bucket($2::date, days)] FROM snapshot
                WHERE account = $1 AND node = wanted
            )), 0) FROM unnest($3::integer[]) AS wanted
        ) + (
            SELECT coalesce(sum(CASE WHEN debit THEN amount ELSE -amount END), 0) FROM entry
            WHERE account = $1 AND version > $4 AND version <= $5 AND effective_date <= $2
        )
        """,
        past.id,
        day,
        list(nodes_covering(past.blocks)),
        past.blocks * BLOCK,
        past.version,
    )
    return net_debit if past.debit_normal else -net_debit


async def state(snapshot: Connection, past: Past, moment: datetime) -> Row:
    """Balance, held amount, floor and status at a moment. A hold counts only until it is due."""
    (row,) = await snapshot.fetch(
        """
        SELECT coalesce(h.balance, 0) AS balance,
               CASE WHEN coalesce(h.held, 0) = 0 THEN 0 ELSE h.held - (
                   -- Due by then, and not yet expired on the record. Either they still are not,
                   -- or that was recorded later.
                   SELECT coalesce(sum(amount), 0) FROM open_hold
                   WHERE account = a.id AND version + 0 <= at.version
                     AND expires_at <= least($3, statement_timestamp())
               ) - (
                   SELECT coalesce(sum(amount), 0) FROM account_change
                   WHERE account = a.id AND cause = 'expired' AND expires_at <= $3
                     AND recorded_at > $3
               ) END AS held,
               CASE WHEN c.status IS NULL THEN a.floor ELSE c.floor END AS floor,
               coalesce(c.status, 'open') AS status
        FROM account a
        CROSS JOIN LATERAL (SELECT coalesce(version_at(a.id, $3, $2), $2) AS version OFFSET 0) at
        LEFT JOIN LATERAL (
            SELECT balance, held FROM account_history
            WHERE account = a.id AND version = at.version LIMIT 1
        ) h ON true
        LEFT JOIN LATERAL (
            SELECT floor, status FROM account_change
            WHERE account = a.id AND version <= at.version ORDER BY version DESC LIMIT 1
        ) c ON true
        WHERE a.id = $1
        """,
        past.id,
        past.version,
        moment,
    )
    return row


async def by_version(pool: Pool, past: Past, after: int, limit: int) -> list[AccountEntry]:
    picked = "SELECT * FROM entry WHERE account = $1 AND version > $2 ORDER BY version LIMIT $3"
    rows = await pool.fetch(
        f"{_WITH_JOURNAL.format(picked)} ORDER BY version", past.id, after, limit
    )
    return [_entry(row, row["balance"], past) for row in rows]


async def by_date(
    snapshot: Connection,
    past: Past,
    after: tuple[date, int],
    last_day: date,
    balance: int,
    limit: int,
) -> list[AccountEntry]:
    """The entries after a date and version, with balances that run on from `balance`."""
    places = f"""
        (
            SELECT day, (block - 1)::bigint * {BLOCK} + place AS version
            FROM snapshot_day, unnest(places) AS place
            WHERE account = $1 AND (day, block) >= ($2, ($3::bigint / {BLOCK})::integer)
              AND day <= $4 AND block <= $5
              AND (day, (block - 1)::bigint * {BLOCK} + place) > ($2, $3)
            ORDER BY day, block, place LIMIT $7
        )
        UNION ALL
        SELECT effective_date, version FROM entry
        WHERE account = $1 AND version > $5::bigint * {BLOCK} AND version <= $6
          AND (effective_date, version) > ($2, $3) AND effective_date <= $4
        ORDER BY day, version LIMIT $7
    """
    rows = await snapshot.fetch(
        f"{_AT_PLACES.format(places)} ORDER BY e.effective_date, e.version",
        *(past.id, *after, last_day, past.blocks, past.version, limit),
    )
    entries = []
    for row in rows:
        balance += _change(row, past)
        entries.append(_entry(row, balance, past))
    return entries


async def by_date_backwards(
    snapshot: Connection,
    past: Past,
    start: tuple[date, int],
    first_day: date,
    balance: int,
    limit: int,
) -> list[AccountEntry]:
    """The entries up to and at a date and version, latest first. `balance` is that of the first."""
    places = f"""
        (
            SELECT day, (block - 1)::bigint * {BLOCK} + place AS version
            FROM snapshot_day, unnest(places) AS place
            WHERE account = $1 AND (day, block) <= ($2, ($3::bigint / {BLOCK} + 1)::integer)
              AND day >= $4 AND block <= $5
              AND (day, (block - 1)::bigint * {BLOCK} + place) <= ($2, $3)
            ORDER BY day DESC, block DESC, place DESC LIMIT $7
        )
        UNION ALL
        SELECT effective_date, version FROM entry
        WHERE account = $1 AND version > $5::bigint * {BLOCK} AND version <= $6
          AND (effective_date, version) <= ($2, $3) AND effective_date >= $4
        ORDER BY day DESC, version DESC LIMIT $7
    """
    rows = await snapshot.fetch(
        f"{_AT_PLACES.format(places)} ORDER BY e.effective_date DESC, e.version DESC",
        *(past.id, *start, first_day, past.blocks, past.version, limit),
    )
    entries = []
    for row in rows:
        entries.append(_entry(row, balance, past))
        balance -= _change(row, past)
    return entries


def _change(row: Row, past: Past) -> int:
    amount: int = row["amount"]
    return amount if row["debit"] == past.debit_normal else -amount


def _entry(row: Row, balance: int, past: Past) -> AccountEntry:
    id, kind, debit, amount, _, version, day, recorded_at, metadata = row
    return AccountEntry(
        id,
        kind,
        "debit" if debit else "credit",
        format_amount(amount, past.decimals),
        format_amount(balance, past.decimals),
        version,
        day,
        recorded_at,
        read_metadata(metadata),
    )
