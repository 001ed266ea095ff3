"""Finds money in transit or in suspense that no open payment or proposal is behind.

Such money was left by a payment that has ended, or was put there by another journal. A person
clears it with a manual journal. The entries are added up by the rule in `common/suspense.py`, so
one customer's money does not hide another's debt.
"""

from collections import deque
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.common.chart import SUSPENSE_PREFIX
from counterfoil.common.database import Connection, Row
from counterfoil.common.money import format_amount, parse_written
from counterfoil.common.suspense import CaseKeys, Suspense, case_of
from counterfoil.payments.chart import IN_TRANSIT_PREFIX

_AT_ONCE, _NAMED = 2000, 5

_ACCOUNTS = f"""
    SELECT id, a.code, decimals FROM asset JOIN account a
        ON a.code IN ('{SUSPENSE_PREFIX}' || asset.code, '{IN_TRANSIT_PREFIX}' || asset.code)
    ORDER BY a.code
"""
# What each payment has left in an account, and each entry that is not a payment's.
_MOVEMENTS = """
    SELECT operation_id::text AS operation, owner IS NOT DISTINCT FROM 'payments' AS by_payment,
           sum(CASE WHEN debit THEN -amount ELSE amount END) AS change,
           max(recorded_at) AS recorded_at, min(journal.id::text) AS journal,
           min(metadata ->> 'clears') AS clears, min(metadata ->> 'reference') AS reference
    FROM entry JOIN journal ON journal.number = entry.journal WHERE account = $1
    GROUP BY 1, 2, CASE WHEN owner = 'payments' THEN 0 ELSE version END
    HAVING sum(CASE WHEN debit THEN -amount ELSE amount END) <> 0 ORDER BY max(version)
"""
_PROPOSED = """
    SELECT entry ->> 'direction', entry ->> 'amount'
    FROM proposal, jsonb_array_elements(entries) AS entry
    WHERE status IN ('pending', 'approved') AND entry ->> 'account' = $1 ORDER BY number
"""
# A payment's family is the first of its parents, with all their refunds, returns and adjustments.
_IS_OPEN = "(status IN ('pending', 'needs_attention') OR changed_at >= $2)"
_PAYMENTS = f"""
    SELECT id::text, reference, {_IS_OPEN} AS is_open, family.*
    FROM payment one, LATERAL (
        WITH RECURSIVE up AS (
            SELECT one.id, one.parent, 0 AS height
            UNION ALL
            SELECT p.id, p.parent, height + 1 FROM up JOIN payment p ON p.id = up.parent
        ), first AS (
            SELECT id FROM up ORDER BY height DESC LIMIT 1
        ), down AS (
            SELECT id, status, changed_at FROM payment JOIN first USING (id)
            UNION ALL
            SELECT p.id, p.status, p.changed_at FROM down JOIN payment p ON p.parent = down.id
        )
        SELECT (SELECT id::text FROM first) AS family, bool_or({_IS_OPEN}) AS family_is_open
        FROM down
    ) family WHERE id = ANY($1::uuid[])
"""


@dataclass
class _Remainder:
    """What is left in an account, on one view of which movements are explained.

    An open refund or return may be about to take what its parent left, or a manual journal may have
    taken that already. A journal may also be made while the audit runs. So there are several views,
    and money is stranded only if it is so on all of them.
    """

    skips_open_families: bool
    before: datetime | None
    money: Suspense = field(default_factory=Suspense)
    # The latest movements since the account was last clear.
    causes: deque[str] = field(default_factory=lambda: deque(maxlen=_NAMED))

    @property
    def is_clear(self) -> bool:
        return not (self.money.waiting or self.money.unpaid)

    def add(self, movement: Row, payment: Row | None) -> None:
        if movement["by_payment"]:
            # A journal whose payment is missing is reported by another check.
            if not payment or payment["family_is_open" if self.skips_open_families else "is_open"]:
                return
            self.causes.append(payment["reference"])
        elif self.before and movement["recorded_at"] >= self.before:
            return
        else:
            self.causes.append(f"journal {movement['journal']}")
        self.money.post(payment["family"] if payment else _case_of(movement), movement["change"])
        if self.is_clear:
            self.causes.clear()

    def is_cleared_by(self, changes: Collection[int]) -> bool:
        after = Suspense(self.money.balance, self.money.unpaid)
        for change in changes:
            after.post(None, change)
        return not (after.waiting or after.unpaid)


def _case_of(movement: Row) -> str | None:
    keys = CaseKeys(clears=movement["clears"], reference=movement["reference"])
    return case_of(movement["operation"], "manual", keys, movement["change"])


async def faults(payments: Connection, ledger: Connection, since: datetime) -> AsyncIterator[str]:
    """The snapshot of payments is the earlier. A payment that changed from `since` on is open."""
    for account, code, decimals in await ledger.fetch(_ACCOUNTS):
        views = [_Remainder(skips, before) for skips in (False, True) for before in (None, since)]
        cursor = await ledger.cursor(_MOVEMENTS, account)
        while movements := await cursor.fetch(_AT_ONCE):
            ids = list({each["operation"] for each in movements} - {None})
            known = {row["id"]: row for row in await payments.fetch(_PAYMENTS, ids, since)}
            for movement in movements:
                for view in views:
                    view.add(movement, known.get(movement["operation"]))
        proposed = [
            parse_written(amount)[0] * (1 if direction == "credit" else -1)
            for direction, amount in await ledger.fetch(_PROPOSED, code)
        ]
        if not any(view.is_clear or view.is_cleared_by(proposed) for view in views):
            yield _describe(code, decimals, views[0])


def _describe(code: str, decimals: int, left: _Remainder) -> str:
    sides = (("holds", left.money.waiting), ("is owed", left.money.unpaid))
    found = " and ".join(f"{verb} {format_amount(n, decimals)}" for verb, n in sides if n)
    return (
        f"{code} {found} with no open payment or proposal behind it "
        f"(see {', '.join(left.causes)}); clear it with a manual journal"
    )
