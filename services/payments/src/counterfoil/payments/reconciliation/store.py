"""Statements, items and breaks as the API shows them, and their removal."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from typing import Any

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.common.money import format_amount, format_optional, parse_written
from counterfoil.common.vocabulary import ItemStatus
from counterfoil.payments.reconciliation import rules
from counterfoil.payments.reconciliation.model import (
    REACH_DAYS,
    Break,
    Counterparts,
    Item,
    LoadedStatement,
    Span,
)
from counterfoil.payments.reconciliation.working import PATIENCE

# Conditions with one `{}` each, and their values. Those whose value is None are left out.
Filter = Mapping[str, object]

_ERASED_AT_ONCE = 5000
_MOST_EXACT, _MOST_PARTIAL = 10, 30
_HAS_STATUS: dict[ItemStatus, str] = {
    "open": "match IS NULL",
    "suggested": "suggested",
    "matched": "match IS NOT NULL AND NOT suggested",
}


def _where(conditions: Filter) -> tuple[str, list[object]]:
    given = {sql: value for sql, value in conditions.items() if value is not None}
    clauses = [sql.format(f"${number}") for number, sql in enumerate(given, 1)]
    return " AND ".join(clauses) or "true", list(given.values())


async def spans(
    tx: Connection, account: int, first: date = date.min, last: date = date.max
) -> list[Span]:
    """The statements with both balances that touch these days."""
    rows = await tx.fetch(
        """
        SELECT number, id::text, first_day, last_day, opening, closing, known FROM statement
        WHERE account = $1 AND last_day >= $2 AND first_day <= $3
          AND opening IS NOT NULL AND closing IS NOT NULL
        """,
        *(account, first, last),
    )
    return [Span(*row) for row in rows]


async def statements(
    tx: Connection,
    *,
    ids: Collection[str] | None = None,
    account: str | None = None,
    adds_up: bool | None = None,
    before: tuple[datetime, str] | None = None,
    limit: int | None = None,
) -> list[LoadedStatement]:
    """Newest first."""
    where, values = _where(
        {"id = ANY({})": ids, "reconciled.code = {}": account, "adds_up = {}": adds_up}
    )
    if before:
        where += f" AND (received_at, id) < (${len(values) + 1}, ${len(values) + 2})"
        values += before
    rows = await tx.fetch(
        f"""
        SELECT id::text, reconciled.code AS account, received_at, sender, door, format, label,
               first_day, last_day, opening, closing, lines, known, adds_up, problems, decimals
        FROM statement JOIN reconciled ON reconciled.number = account
        JOIN asset ON asset.code = currency
        WHERE {where} ORDER BY received_at DESC, statement.id DESC LIMIT {limit or "ALL"}
        """,
        *values,
    )
    return [LoadedStatement(**_written(row, "opening", "closing")) for row in rows]


async def items(
    tx: Connection,
    *,
    numbers: Collection[int] | None = None,
    account: int | None = None,
    ours: bool | None = None,
    status: ItemStatus | None = None,
    match: int | None = None,
    matches: Collection[int] | None = None,
    journal: str | None = None,
    after: int | None = None,
    limit: int | None = None,
) -> list[Item]:
    where, values = _where(
        {
            "item.number = ANY({})": numbers,
            "item.account = {}": account,
            "ours = {}": ours,
            "match = {}": match,
            "match = ANY({})": matches,
            "journal = {}": journal,
            "item.number > {}": after,
        }
    )
    where += f" AND {_HAS_STATUS[status]}" if status else ""
    rows = await tx.fetch(
        f"""
        SELECT item.number, reconciled.code AS account,
               CASE WHEN ours THEN 'ledger' ELSE 'statement' END AS side, day AS date, amount,
               item.currency, reference, match, rule, journal::text, kind, payment::text,
               statement.id::text AS statement, place AS line, counterparty, remittance, decimals,
               CASE WHEN match IS NULL THEN 'open' WHEN suggested THEN 'suggested'
                    ELSE 'matched' END AS status
        FROM item JOIN reconciled ON reconciled.number = item.account
        JOIN asset ON asset.code = item.currency
        LEFT JOIN statement ON statement.number = item.statement
        WHERE {where} ORDER BY item.number LIMIT {limit or "ALL"}
        """,
        *values,
    )
    return [Item(**_written(row, "amount")) for row in rows]


async def breaks(
    tx: Connection, conditions: Filter, limit: int = 1, newest_first: bool = False
) -> list[Break]:
    """In the order that they were opened. Conditions are on the columns of a `Break`."""
    where, values = _where(conditions)
    rows = await tx.fetch(
        f"""
        SELECT id::text, number, account, kind, status, date, age_days, line, entry, owner,
               opened_at, ended_at, ended_by, reason, journal::text, (
                   SELECT twin FROM item WHERE number = coalesce(line, entry)
                   AND shown.kind = 'duplicate'
               ) AS duplicate_of
        FROM (
            SELECT id, break.number, code AS account, kind, status, break.day AS date, line, entry,
                   owner, opened_at, ended_at, ended_by, reason, journal,
                   greatest(0, coalesce(ended_at::date, today) - break.day) AS age_days
            FROM break JOIN ledger_copy USING (account)
            JOIN reconciled ON reconciled.number = account,
            greatest(ledger_copy.day, current_date) today
        ) shown WHERE {where} ORDER BY number {"DESC" if newest_first else ""} LIMIT {limit}
        """,
        *values,
    )
    numbers = [row[side] for row in rows for side in ("line", "entry") if row[side]]
    known = {item.number: item for item in await items(tx, numbers=numbers)}
    return [_break(row, known.get(row["line"]), known.get(row["entry"])) for row in rows]


async def counterparts(tx: Connection, case: Break) -> Counterparts:
    difference = parse_written(case.difference)[0] if case.difference else 0
    if case.status != "open" or not difference:
        return Counterparts([], [])
    own = [item for item in (case.line, case.entry) if item]
    # A lone line needs entries, and a lone entry lines. A pair may lack something on either side.
    sides = [ours for ours, other in ((True, case.line), (False, case.entry)) if other]
    ((exact, partial),) = await tx.fetch(
        f"""
        WITH open AS (
            SELECT item.number, abs(day - $2) AS apart,
                   CASE WHEN ours THEN amount ELSE -amount END AS adds
            FROM item JOIN reconciled ON reconciled.number = account
            WHERE code = $1 AND match IS NULL AND item.currency = reconciled.currency
              AND ours = ANY($3) AND item.number <> ALL($4)
        )
        SELECT array(
            SELECT number FROM open WHERE adds = $5 ORDER BY apart, number LIMIT {_MOST_EXACT}
        ), array(
            SELECT number FROM open
            WHERE sign(adds) = sign($5) AND abs(adds) < abs($5) AND apart <= {REACH_DAYS}
            ORDER BY apart, number LIMIT {_MOST_PARTIAL}
        )
        """,
        *(case.account, case.date, sides, [item.number for item in own], difference),
    )
    known = {item.number: item for item in await items(tx, numbers=exact + partial)}
    return Counterparts([known[each] for each in exact], [known[each] for each in partial])


def _break(row: Row, line: Item | None, entry: Item | None) -> Break:
    sides = [(sign, *parse_written(item.amount)) for sign, item in ((1, line), (-1, entry)) if item]
    difference = None
    if sides and row["kind"] != "currency":
        difference = format_amount(sum(sign * units for sign, units, _ in sides), sides[0][2])
    fields = {**dict(row), "line": line, "entry": entry}
    return Break(**fields, reference=rules.break_reference(row["number"]), difference=difference)


def _written(row: Row, *amounts: str) -> dict[str, Any]:
    fields = dict(row)
    decimals = fields.pop("decimals")
    return fields | {name: format_optional(fields[name], decimals) for name in amounts}


async def undo(tx: Connection, matches: Collection[int]) -> list[int]:
    """Like `unmatch`, and no rule will make these matches again."""
    # As news, the items keep the account unreconciled until a run has looked at them.
    await tx.execute(
        """
        WITH member AS (SELECT * FROM item WHERE match = ANY($1)),
        news AS (INSERT INTO item_news SELECT account, min(day), max(day) FROM member GROUP BY 1)
        INSERT INTO undone_item SELECT match, number, rule FROM member
        """,
        matches,
    )
    return await unmatch(tx, matches)


async def unmatch(tx: Connection, matches: Collection[int]) -> list[int]:
    """Take these matches apart. Gives the items that they had."""
    rows = await tx.fetch(
        """
        WITH twins AS (UPDATE item SET twin = NULL WHERE match IS NULL AND twin = ANY($1))
        UPDATE item SET match = NULL, rule = NULL, twin = NULL, suggested = false
        WHERE match = ANY($1) RETURNING number
        """,
        matches,
        timeout=PATIENCE,
    )
    return [row[0] for row in rows]


async def remove(tx: Connection, account: int, statement: int | None) -> None:
    """Take out a statement's lines, or with None our stale entries. Reopen what they matched."""
    going = "account = $1 AND statement IS NOT DISTINCT FROM $2"
    if statement is None:
        going += " AND number IN (SELECT item FROM stale_entry)"
    await tx.execute(
        f"""
        WITH gone AS (DELETE FROM item WHERE {going} RETURNING number, match, day),
        cases AS (
            UPDATE break SET status = 'cleared', ended_at = now()
            FROM gone WHERE status = 'open' AND gone.number = line
        ),
        more_cases AS (
            UPDATE break SET status = 'cleared', ended_at = now()
            FROM gone WHERE status = 'open' AND gone.number = entry
        ),
        news AS (INSERT INTO item_news SELECT $1, min(day), max(day) FROM gone HAVING count(*) > 0)
        UPDATE item SET match = NULL, rule = NULL, twin = NULL, suggested = false
        WHERE NOT ({going}) AND coalesce(match, twin) IN (SELECT match FROM gone)
        """,
        *(account, statement),
        timeout=PATIENCE,
    )


async def erase(pool: Pool, days: int) -> None:
    """A line's name and free text go this long after it was booked. Its keys still match."""
    while True:
        erased = await pool.execute(
            """
            UPDATE item SET counterparty = NULL, remittance = NULL WHERE number IN (
                SELECT number FROM item
                WHERE (counterparty IS NOT NULL OR remittance IS NOT NULL)
                  AND day < current_date - $1::integer
                LIMIT $2 FOR UPDATE SKIP LOCKED
            )
            """,
            *(days, _ERASED_AT_ONCE),
        )
        if erased != f"UPDATE {_ERASED_AT_ONCE}":
            return
