"""Gives out the numbers of accounts and loans, and skips those that others have taken.

The ledger's events tell of most taken numbers in advance. The ledger refuses the rest as
`number_taken`, and the account or loan, which is still pending, then gets another number.
"""

from collections.abc import Iterable, Mapping

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import AccountOpened
from counterfoil.common.references import Allocator
from counterfoil.common.regions import numbered
from counterfoil.customers.accounts import rules
from counterfoil.customers.accounts.model import Answer

# The number after the run of taken ones that $1 is in. It has no row if $1 is free.
_AFTER_RUN = """
    SELECT number + 1 FROM taken_number t
    WHERE number >= $1 AND EXISTS (SELECT FROM taken_number WHERE number = $1)
      AND (SELECT true FROM taken_number WHERE number = t.number + 1) IS NULL
    ORDER BY number LIMIT 1
"""


class AccountNumbers:
    """Call these methods outside any transaction."""

    def __init__(self, pool: Pool, region_prefix: str) -> None:
        self._pool = pool
        self._prefix = region_prefix
        self._allocator = Allocator(pool, "account number")

    async def take(self) -> str:
        while True:
            number = rules.account_number(*await self._allocator.take(1))
            if not (free := await self._pool.fetchval(_AFTER_RUN, int(number))):
                return number
            await self._allocator.skip_to(rules.allocated(free))

    async def follow(self, events: Iterable[object]) -> None:
        codes = (e.code for e in events if isinstance(e, AccountOpened) and e.owner != rules.OWNER)
        taken = {n.number for n in map(numbered, codes) if n and n.prefix == self._prefix}
        if taken:
            await self._pool.execute(
                "INSERT INTO taken_number SELECT unnest($1::integer[]) ON CONFLICT DO NOTHING",
                sorted(taken),
            )

    async def replace(self, answers: Mapping[str, Answer], awaited: str) -> dict[str, str]:
        """New codes, by old, for those that are taken and that the query `awaited` gives.

        A code is left out if no number is left, and its answer then stands.
        """
        taken = [code for code, answer in answers.items() if answer.is_taken]
        replaced = {}
        for (code,) in await self._pool.fetch(awaited, taken) if taken else ():
            old = numbered(code)
            if old is None:
                continue
            await self._allocator.skip_to(
                rules.allocated(answers[code].next_free or old.number + 1)
            )
            try:
                number = await self.take()
            except Problem as problem:
                if problem.code != "numbers_exhausted":
                    raise
                break
            replaced[code] = code.replace(old.stem, old._replace(number=int(number)).stem)
        return replaced
