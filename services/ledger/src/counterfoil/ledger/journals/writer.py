"""The one way that money moves, for HTTP and Kafka alike.

The writer is a courtesy and the transaction is the guard: any number of processes may run one.
If two decide the same id at once, the key on ids stops the second, whose retry finds the outcome.
"""

from collections.abc import Sequence

from prometheus_client import Counter

from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Overlapped, Pool, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import Journal
from counterfoil.ledger.journals import drafts, reading, store
from counterfoil.ledger.journals.batch import Batch, Writes
from counterfoil.ledger.journals.model import AccountFacts, Draft, Outcome, Posting, Reversal
from counterfoil.ledger.model import Origin

Submission = tuple[str, drafts.Request, Origin]

_WORTH_SPLITTING = 300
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
        results: list[Outcome | Problem] = []
        parts: list[Writes] = []
        async with transaction(self._pool) as tx, Overlapped() as database:
            batch = await self._read_under_locks(tx, queued)
            # The database inserts the first third while the rest is decided, and the rest while
            # the last batch is answered and the next one parsed.
            head = len(queued) // 3 if len(queued) >= _WORTH_SPLITTING else 0
            for drafted in filter(None, (queued[:head], queued[head:])):
                results += map(batch.decide, drafted)
                parts.append(batch.take_writes())
                await database.then(store.prepare(tx, batch, parts[-1]))
            self._batcher.release_answers()
            await database.finish()
            events = [event for part in parts for event in part.events]
            await outbox.write(tx, topics.events("ledger"), events)
        for part in parts:
            _POSTED.inc(len(part.journals))
            for _, refusal in part.refusals:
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

    async def _facts(self, tx: Connection, codes: set[str]) -> list[AccountFacts]:
        if len(self._accounts) > _CACHED_ACCOUNTS:
            self._accounts.clear()
        if missing := codes.difference(self._accounts):
            self._accounts.update(await store.account_facts(tx, missing))
        return [account for account in map(self._accounts.get, codes) if account]


def _accounts_in(outcomes: dict[str, Outcome]) -> set[str]:
    journals = (o.result for o in outcomes.values() if isinstance(o.result, Journal))
    return {entry.account for journal in journals for entry in journal.entries}
