"""The one way that an account changes, for HTTP and Kafka alike.

The writer is a courtesy and the transaction is the guard: any number of processes may run one.
If two decide the same id at once, the key on ids stops the second, whose retry finds the outcome.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from prometheus_client import Counter

from counterfoil.common import restores
from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.database import Overlapped, Pool, snapshot, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.messages.ledger import Refusal
from counterfoil.common.postgres.chaining import Chain
from counterfoil.ledger.accounts.closing import InterestAccountMissing
from counterfoil.ledger.accounts.model import Opening
from counterfoil.ledger.accounts.writer import open_in
from counterfoil.ledger.holds import store as holds
from counterfoil.ledger.interest import settlement_store
from counterfoil.ledger.model import Origin
from counterfoil.ledger.restores import epochs
from counterfoil.ledger.writing import drafts, store
from counterfoil.ledger.writing.batch import Batch
from counterfoil.ledger.writing.loading import EXPIRIES_A_TRANSACTION, Loader, TooManyDue, WentBack
from counterfoil.ledger.writing.model import Draft, Outcome, Writes

Submission = tuple[str, Strict, Origin]

_WORTH_SPLITTING = 400
# Of the last batch's answers that are left. The rest go while this one commits.
_WHILE_LOCKING, _WHILE_INSERTING = 0.2, 0.8
_POSTED = Counter("counterfoil_journals_posted", "Journals that this process committed.")


class Writer:
    """`committed` is shown each part that was written."""

    def __init__(
        self,
        pool: Pool,
        assets: Assets,
        region: str,
        committed: Callable[[Writes], None],
        redoing: type[Batch] | None = None,
    ) -> None:
        self._pool = pool
        self._chain = Chain(pool)
        self._assets = assets
        self._committed = committed
        self._loader = Loader(region, redoing)
        self._batcher = Batcher("journals", partial(self._with_expiries_done, self._write))

    async def submit(
        self, submissions: Sequence[Submission], dry_run: bool = False
    ) -> list[Outcome | Problem]:
        """An outcome is final for its id, unless this is a dry run. A problem never is."""
        known = await self._assets.decimals(drafts.currencies([s[1] for s in submissions]))
        drafted = [attempt(drafts.draft, *submission, known) for submission in submissions]
        return await apply_to_valid(
            drafted, partial(self._with_expiries_done, self._rehearse) if dry_run else self.post
        )

    async def post(self, drafted: Sequence[Draft]) -> list[Outcome | Problem]:
        return await self._batcher.submit(drafted)

    async def submit_together(self, submissions: Sequence[Submission]) -> list[Outcome | Problem]:
        """All take effect, or the first refusal is raised and nothing at all is recorded."""
        known = await self._assets.decimals(drafts.currencies([s[1] for s in submissions]))
        drafted = [drafts.draft(*submission, known) for submission in submissions]
        return await self._with_expiries_done(partial(self._write, together=True), drafted)

    async def expire_holds(self, pool: Pool) -> None:
        """Any write to an account expires its due holds. This does it for the idle ones."""
        while accounts := await holds.accounts_with_due(pool, EXPIRIES_A_TRANSACTION):
            if await restores.open_since(pool):  # they may have been captured in the lost time
                return
            await self._with_expiries_done(partial(self._write, also=accounts), [])
            if len(accounts) < EXPIRIES_A_TRANSACTION:
                return

    async def _with_expiries_done(
        self,
        decide: Callable[[list[Draft]], Awaitable[list[Outcome | Problem]]],
        drafted: list[Draft],
    ) -> list[Outcome | Problem]:
        """A backlog of due holds is expired first, in transactions of its own.

        So too, an interest account is opened only once a closing is known to need it.
        """
        while True:
            try:
                return await decide(drafted)
            except TooManyDue as backlog:
                await self._write([], backlog.accounts)
            except InterestAccountMissing as missing:
                code, decimals = missing.account.code, missing.account.decimals
                async with transaction(self._pool) as tx:
                    await open_in(tx, [Opening(code, None, decimals, {}, missing.origin, None)])
            except WentBack as lacking:
                await epochs.notice(self._pool, str(lacking))
                raise restores.held() from None

    async def _write(
        self, queued: list[Draft], also: Iterable[str] = (), together: bool = False
    ) -> list[Outcome | Problem]:
        results: list[Outcome | Problem] = []
        written: list[Writes] = []
        awaited = any(draft.origin.owner for draft in queued)
        async with self._chain.transaction() as tx, Overlapped() as database:
            self._batcher.release_answers(_WHILE_LOCKING)
            batch = await self._loader.load(tx, queued, also)
            now, epoch = batch.record.now, batch.record.epoch
            for drafted in _shares(queued):
                results += map(batch.decide, drafted)
                if together:
                    _raise_refusal(results)
                parts = batch.record.take_writes()
                written += parts
                await database.then(store.prepare(tx, now, epoch, parts, awaited))
            self._batcher.release_answers(_WHILE_INSERTING)
            await database.finish()
            for settlement in batch.controls.closings.settlements:
                await settlement_store.end(tx, settlement)
            self._batcher.release_answers()
        for part in written:
            if part.events:
                self._loader.witness = part.events[-1][0]
            self._committed(part)
            _POSTED.inc(len(part.journals))
        return results

    async def _rehearse(self, drafted: list[Draft]) -> list[Outcome | Problem]:
        async with snapshot(self._pool) as connection:
            batch = await self._loader.load(connection, drafted, dry=True)
        results = list(map(batch.decide, drafted))
        for result in results:
            if isinstance(result, Outcome):
                result.fresh = False
        return results


def _raise_refusal(results: Iterable[Outcome | Problem]) -> None:
    for result in map(or_raise, results):
        if isinstance(result.result, Refusal):
            raise Problem(result.result.code, result.result.detail)


def _shares(drafted: list[Draft]) -> list[list[Draft]]:
    """The database inserts each share while the next and larger one is decided.

    It inserts the last while the batch before is answered, and the next one parsed.
    """
    if len(drafted) < _WORTH_SPLITTING:
        return [drafted]
    cut = len(drafted) * 2 // 5
    return [*_shares(drafted[:cut]), drafted[cut:]]
