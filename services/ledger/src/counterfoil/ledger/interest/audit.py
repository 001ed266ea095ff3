"""Checks each accrual against its journals, and the interest by day against the accruals."""

from collections.abc import AsyncIterator

from counterfoil.common.database import Connection
from counterfoil.ledger.interest.rules import OWNER, PARTS, journal_id

_AT_ONCE = 2000

# The accounts that disagree, and those with interest due, whose journals may or may not be there.
_DOUBTFUL = f"""
    SELECT code, posted, coalesce(net, 0), coalesce(numbers, '{{}}'), coalesce(amounts, '{{}}')
    FROM accrual i JOIN account a ON a.id = i.account
    LEFT JOIN (
        SELECT account, sum(CASE WHEN debit = debit_normal THEN amount ELSE -amount END) AS net
        FROM journal j JOIN entry e ON e.journal = j.number JOIN account a ON a.id = e.account
        WHERE j.owner = '{OWNER}' GROUP BY account
    ) journals USING (account)
    LEFT JOIN (
        SELECT account, array_agg(number) AS numbers, array_agg(amount::text) AS amounts
        FROM interest_due GROUP BY account
    ) dues USING (account)
    WHERE posted <> coalesce(net, 0) OR numbers IS NOT NULL
"""

_BY_PRODUCT = f"""
    SELECT format('the daily interest of product %s in %s does not add up to that of its accounts',
                  product, currency)
    FROM (
        SELECT product, currency, posted, accrued FROM accrual
        UNION ALL
        SELECT product, currency, -posted, posted * {PARTS} - earned - restated FROM interest_day
    ) either
    GROUP BY product, currency HAVING sum(posted) <> 0 OR sum(accrued) <> 0
"""


async def faults(snapshot: Connection) -> AsyncIterator[str]:
    doubtful = await snapshot.cursor(_DOUBTFUL)
    while rows := await doubtful.fetch(_AT_ONCE):
        dues = [
            {journal_id(code, n): int(amount) for n, amount in zip(numbers, amounts, strict=True)}
            for code, _, _, numbers, amounts in rows
        ]
        found = await snapshot.fetch(
            """
            SELECT o.id::text FROM outcome o
            WHERE o.id = ANY($1) AND EXISTS (SELECT FROM journal WHERE number = o.number)
            """,
            [id for due in dues for id in due],
        )
        done = {row[0] for row in found}
        for (code, posted, net, *_), due in zip(rows, dues, strict=True):
            expected = posted - sum(amount for id, amount in due.items() if id not in done)
            if expected != net:
                yield (
                    f"account {code} should have had {expected} minor units of interest, "
                    f"but its journals give {net}"
                )
    async for row in snapshot.cursor(_BY_PRODUCT):
        yield row[0]
