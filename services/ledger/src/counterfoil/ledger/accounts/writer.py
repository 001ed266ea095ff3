"""Opens accounts, for HTTP and Kafka alike."""

from collections.abc import Sequence
from functools import partial

from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.bus import outbox
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import OpenAccount
from counterfoil.common.regions import check_home
from counterfoil.common.settings import Settings
from counterfoil.ledger.accounts import numbers, rules, store
from counterfoil.ledger.accounts.model import Opened, Opening
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.interest import enrolling, products
from counterfoil.ledger.model import Origin


class AccountWriter:
    def __init__(
        self, pool: Pool, assets: Assets, settings: Settings, *, checks_numbers: bool = True
    ) -> None:
        """A restore passes `checks_numbers=False`, as it opens only what was open before."""
        self._checks_numbers = checks_numbers
        self._check_home = partial(check_home, here=settings.region, regions=settings.regions)
        self._pool = pool
        self._assets = assets
        self._batcher = Batcher("accounts", self._write)

    async def open(self, requests: Sequence[tuple[OpenAccount, Origin]]) -> list[Opened | Problem]:
        known = await self._assets.decimals({currency_of(request.code) for request, _ in requests})
        drafts = [
            self._check_home(request.code) or attempt(rules.draft, request, origin, known)
            for request, origin in requests
        ]
        return await apply_to_valid(drafts, self._batcher.submit)

    async def _write(self, openings: list[Opening]) -> list[Opened | Problem]:
        async with transaction(self._pool) as tx:
            self._batcher.release_answers()
            if not any(opening.product for opening in openings):
                return await self._open_unless_taken(tx, openings)
            today = (await calendar.hold(tx)).date
            checked = await enrolling.check(tx, [(o.code, o.product) for o in openings])
            valid = [problem or opening for opening, problem in zip(openings, checked, strict=True)]
            results = await apply_to_valid(valid, partial(self._open_unless_taken, tx))
            new = [each.account for each in results if isinstance(each, Opened) and each.fresh]
            if earning := {account.code: account.product for account in new if account.product}:
                await products.enrol(tx, earning, today)
            return results

    async def _open_unless_taken(
        self, tx: Connection, openings: list[Opening]
    ) -> list[Opened | Problem]:
        checked = await numbers.check(tx, openings) if self._checks_numbers else openings
        return await apply_to_valid(checked, partial(open_in, tx))


async def open_in(tx: Connection, openings: list[Opening]) -> list[Opened | Problem]:
    if not openings:
        return []
    first_for_code = {opening.code: opening for opening in reversed(openings)}
    results: list[Opened | Problem] = []
    events = []
    inserted = await store.insert(tx, list(first_for_code.values()))
    taken = first_for_code.keys() - inserted.keys()
    accounts = inserted | (await store.openings(tx, taken) if taken else {})
    for opening in openings:
        account = accounts[opening.code]
        if inserted.pop(opening.code, None):
            events.append(store.envelope(account, opening.origin.traceparent))
            results.append(Opened(account, True))
        else:
            results.append(rules.check_repeat(opening, account) or Opened(account, False))
    await outbox.write(tx, topics.events("ledger"), events)
    return results
