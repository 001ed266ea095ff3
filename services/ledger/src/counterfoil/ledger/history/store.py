"""Reads an account's past. Call these in one snapshot, which also holds off a rebuild."""

from datetime import date, datetime
from itertools import accumulate
from operator import sub

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.common.money import format_amount, parse_written
from counterfoil.ledger.history.model import AccountEntry, Past, Period, Place
from counterfoil.ledger.history.snapshots import BLOCK, nodes_covering
from counterfoil.ledger.writing.reading import read_metadata

_WITH_JOURNAL = """
    SELECT j.id::text, j.kind, e.debit, e.amount, e.balance, e.version, e.effective_date,
           j.recorded_at, j.metadata
    FROM ({}) e, LATERAL (SELECT * FROM journal WHERE number = e.journal LIMIT 1) j
"""


def _by_date(onward: str, way: str) -> str:
    """Of account $1, from day $2 and version $3 to day $4, in $5 blocks and a tail up to $6."""
    version = f"(block - 1)::bigint * {BLOCK} + place"
    picked = f"""
        SELECT entry.* FROM (
            (
                SELECT day, {version} AS version FROM snapshot_day, unnest(places) AS place
                WHERE account = $1 AND (day, {version}) {onward} ($2, $3::bigint)
                  AND (day, block) {onward} ($2, (($3 - 1) / {BLOCK} + 1)::integer)
                  AND $4 {onward} day AND block <= $5
                ORDER BY day {way}, block {way}, place {way} LIMIT $7
            )
            UNION ALL
            SELECT effective_date, version FROM entry
            WHERE account = $1 AND version > $5::bigint * {BLOCK} AND version <= $6
              AND (effective_date, version) {onward} ($2, $3) AND $4 {onward} effective_date
            ORDER BY day {way}, version {way} LIMIT $7
        ) found, LATERAL (
            SELECT * FROM entry WHERE account = $1 AND version = found.version LIMIT 1
        ) entry
    """
    return f"{_WITH_JOURNAL.format(picked)} ORDER BY e.effective_date {way}, e.version {way}"


_BY_DATE = {False: _by_date(">=", "ASC"), True: _by_date("<=", "DESC")}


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


async def deferred(snapshot: Connection, past: Past, moment: datetime) -> int:
    """The credits that were still in the future at a moment, when the account was at `past`."""
    total: int = await snapshot.fetchval(
        """
        SELECT coalesce(sum(net), 0) FROM (
            SELECT (SELECT id FROM journal WHERE number = e.journal) AS id,
                   sum(CASE WHEN debit = p.debit_normal THEN amount ELSE -amount END) AS net
            FROM entry e JOIN position p USING (account)
            WHERE account = $1 AND e.version <= $2
              -- Most accounts have never had such a credit, and their entries need not be read.
              AND (EXISTS (SELECT FROM availability_notice WHERE account = $1) OR EXISTS (
                  SELECT FROM entry WHERE account = $1 AND deferred > 0 AND version = (
                      SELECT max(version) FROM entry WHERE account = $1 AND version <= $2
                  )
              ))
            GROUP BY e.journal
        ) effect
        WHERE net > 0
          AND available_from(id) > (SELECT max(day) FROM business_day WHERE started_at <= $3)
          AND NOT EXISTS (SELECT FROM journal WHERE reverses = effect.id AND recorded_at <= $3)
        """,
        *(past.id, past.version, moment),
    )
    return total


async def by_version(pool: Pool, past: Past, after: int, limit: int) -> list[AccountEntry]:
    picked = "SELECT * FROM entry WHERE account = $1 AND version > $2 ORDER BY version LIMIT $3"
    rows = await pool.fetch(
        f"{_WITH_JOURNAL.format(picked)} ORDER BY version", past.id, after, limit
    )
    return [_entry(row, row["balance"], past) for row in rows]


async def by_date(
    snapshot: Connection, period: Period, after: Place | None, limit: int, newest_first: bool
) -> list[AccountEntry]:
    """The period's entries beyond a place, with balances that run on from there."""
    past = period.past
    if newest_first:
        start, end, balance = (period.last_day, past.version), period.first_day, period.closing
    else:
        start, end, balance = (period.first_day, 1), period.last_day, period.opening
    if after:
        # That entry is read again: going backwards, its part of the balance has to be undone.
        start, balance, limit = after[:2], parse_written(after[2])[0], limit + 1
    rows = await snapshot.fetch(
        _BY_DATE[newest_first], past.id, *start, end, past.blocks, past.version, limit
    )
    changes = [r["amount"] if r["debit"] == past.debit_normal else -r["amount"] for r in rows]
    if newest_first:
        balances = accumulate(changes, sub, initial=balance)
    else:
        balances = accumulate(changes[1:], initial=balance if after else balance + sum(changes[:1]))
    entries = [_entry(row, running, past) for row, running in zip(rows, balances, strict=False)]
    return entries[1:] if after else entries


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
