"""The one way that money moves, for HTTP and Kafka alike.

The writer is a courtesy and the transaction is the guard: any number of processes may run one.
If two decide the same id at once, the key on ids stops the second, whose retry finds the outcome.
"""

from collections.abc import Sequence

from prometheus_client import Counter

from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import Journal
from counterfoil.ledger.journals import drafts, reading, store
from counterfoil.ledger.journals.batch import Batch
from counterfoil.ledger.journals.model import AccountFacts, Draft, Outcome, Posting, Reversal
from counterfoil.ledger.model import Origin

Submission = tuple[str, drafts.Request, Origin]

_CACHED_ACCOUNTS = 200_000
_POSTED = Counter("counterfoil_journals_posted", "Journals that this process committed.")
_REFUSED = Counter("counterfoil_refusals", "Refusals that this process recorded.", ["code"])


class JournalWriter:
    def __init__(self, pool: Pool, assets: Assets, region: str) -> None:
        self._pool = pool
        self._assets = assets
        self._region = region
        self._accounts: dict[str, AccountFacts] = {}
        self._batcher = Batcher("journals", self._write)

    async def submit(self, submissions: Sequence[Submission]) -> list[Outcome | Problem]:
        """An outcome is final for its id. A problem leaves the id as it was."""
        known = await self._assets.decimals(drafts.currencies(s[1] for s in submissions))
        drafted = [attempt(drafts.draft, *submission, known) for submission in submissions]
        return await apply_to_valid(drafted, self._batcher.submit)

    async def _write(self, queued: list[Draft]) -> list[Outcome | Problem]:
        async with transaction(self._pool) as tx:
            batch = await self._read_under_locks(tx, queued)
            results = [batch.decide(draft) for draft in queued]
            if batch.journals:
                await store.insert_journals(tx, batch)
            if batch.refusals:
                await store.insert_refusals(tx, batch)
            await outbox.write(tx, topics.events("ledger"), batch.events)
        _POSTED.inc(len(batch.journals))
        for _, refusal in batch.refusals:
            _REFUSED.labels(refusal.code).inc()
        return results

    async def _read_under_locks(self, tx: Connection, queued: list[Draft]) -> Batch:
        codes = {line[0] for draft in queued if type(draft) is Posting for line in draft.lines}
        to_reverse = {draft.journal for draft in queued if type(draft) is Reversal}
        outcomes = await reading.outcomes(tx, to_reverse) if to_reverse else {}
        codes |= _accounts_in(outcomes)
        positions = await store.lock_positions(tx, await self._facts(tx, codes))
        used, now, epoch, numbers = await store.begin_deciding(tx, [draft.id for draft in queued])
        if used:
            outcomes |= await reading.outcomes(tx, used)
        reversed_by = await store.reversed_by(tx, to_reverse) if to_reverse else {}
        return Batch(self._region, epoch, now, iter(numbers), positions, outcomes, reversed_by)

    async def _facts(self, tx: Connection, codes: set[str]) -> dict[str, AccountFacts]:
        if len(self._accounts) > _CACHED_ACCOUNTS:
            self._accounts.clear()
        cached = self._accounts
        if missing := [code for code in codes if code not in cached]:
            cached.update(await store.account_facts(tx, missing))
        return {code: cached[code] for code in codes if code in cached}


def _accounts_in(outcomes: dict[str, Outcome]) -> set[str]:
    journals = (o.result for o in outcomes.values() if isinstance(o.result, Journal))
    return {entry.account for journal in journals for entry in journal.entries}
