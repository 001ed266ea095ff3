"""Proves an account's balance. The bank's figure and the ledger's are each their own, not sums of
items, so a line that was lost or counted twice shows as `unexplained`."""

from datetime import date, timedelta

from counterfoil.common.database import Connection
from counterfoil.common.money import format_amount, format_optional
from counterfoil.payments.reconciliation import rules, store
from counterfoil.payments.reconciliation.model import Account, Gap, Reconciliation, Total

_DAY = timedelta(1)
_MOST_LISTED = 100


async def gaps(tx: Connection, account: Account) -> list[Gap]:
    found = []
    for after, before in rules.gaps(await store.spans(tx, account.number)):
        # A CSV without balances may have brought the days between.
        between = await _lines(tx, account, after.last_day + _DAY, before.first_day - _DAY)
        if missing := before.opening - after.closing - between:
            amount = format_amount(missing, account.decimals)
            found.append(
                Gap(account.code, after.id, before.id, after.last_day, before.first_day, amount)
            )
    return found


async def prove(tx: Connection, account: Account) -> Reconciliation:
    """Give it a snapshot."""
    sums, places = await _sums(tx, account), account.decimals
    closing = opening_difference = unexplained = None
    if spans := await store.spans(tx, account.number):
        first, last = rules.earliest(spans), rules.latest(spans)
        opening = first.opening - await _lines(tx, account, date.min, first.first_day - _DAY)
        closing = last.closing + await _lines(tx, account, last.last_day + _DAY, date.max)
        opening_difference = opening - sums["brought_forward"]
        explained = opening_difference + sums["lines"] - sums["entries"] + sums["accepted"]
        unexplained = closing - sums["balance"] - explained
    cases = await tx.fetch(
        "SELECT kind, count(*) FROM break WHERE status = 'open' AND account = $1 GROUP BY 1",
        account.number,
    )
    ((first_day, last_day, unsound, matched_at),) = await tx.fetch(
        """
        SELECT min(first_day), max(last_day),
               array_agg(id::text ORDER BY number DESC) FILTER (WHERE NOT adds_up),
               (SELECT ended_at FROM reconciliation_run)
        FROM statement WHERE account = $1
        """,
        account.number,
    )
    ((suggestions, last_suggestion),) = await tx.fetch(
        "SELECT count(DISTINCT match), max(match) FROM item WHERE suggested AND account = $1",
        account.number,
    )
    holes = await gaps(tx, account)
    return Reconciliation(
        *(account.code, account.identifiers, account.grace_days, account.match_days),
        auto_confirm=account.auto_confirm,
        profile=account.profile.model_dump(exclude_unset=True) if account.profile else None,
        matched_at=matched_at,
        first_day=first_day,
        last_day=last_day,
        statement_balance=format_optional(closing, places),
        ledger_balance=format_amount(sums["balance"], places),
        opening_difference=format_optional(opening_difference, places),
        open_lines=Total(sums["line_count"], format_amount(sums["lines"], places)),
        open_entries=Total(sums["entry_count"], format_amount(sums["entries"], places)),
        accepted=format_amount(sums["accepted"], places),
        unexplained=format_optional(unexplained, places),
        breaks={row[0]: row[1] for row in cases},
        suggestions=suggestions,
        last_suggestion=last_suggestion,
        gaps=holes,
        not_adding_up=(unsound or [])[:_MOST_LISTED],
        reconciled=unexplained == opening_difference == 0
        and not (cases or suggestions or holes or sums["unreviewed"]),
    )


async def _sums(tx: Connection, account: Account) -> dict[str, int]:
    (row,) = await tx.fetch(
        """
        SELECT (SELECT balance FROM ledger_copy WHERE account = $1),
            EXISTS (SELECT FROM item_news WHERE account = $1)
                OR EXISTS (SELECT FROM stale_entry WHERE account = $1) AS unreviewed,
            count(*) FILTER (WHERE NOT ours) AS line_count,
            coalesce(sum(amount) FILTER (WHERE NOT ours AND currency = $2), 0) AS lines,
            count(*) FILTER (WHERE ours AND NOT earlier) AS entry_count,
            coalesce(sum(amount) FILTER (WHERE ours AND NOT earlier), 0) AS entries,
            coalesce(sum(amount) FILTER (WHERE ours AND earlier), 0) AS brought_forward,
            (SELECT coalesce(sum(CASE WHEN ours THEN -amount ELSE amount END), 0) FROM item
             WHERE account = $1 AND rule = 'accepted' AND currency = $2) AS accepted
        FROM (
            SELECT *, day < coalesce((SELECT min(first_day) FROM statement WHERE account = $1), day)
                AS earlier
            FROM item WHERE account = $1 AND match IS NULL
        ) open
        """,
        *(account.number, account.currency),
    )
    return dict(row)


async def _lines(tx: Connection, account: Account, first: date, last: date) -> int:
    total: int = await tx.fetchval(
        """
        SELECT coalesce(sum(amount), 0) FROM item
        WHERE account = $1 AND day BETWEEN $2 AND $3 AND NOT ours AND currency = $4
        """,
        *(account.number, first, last, account.currency),
    )
    return total
