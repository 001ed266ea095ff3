"""Gives quotes, and has the ledger hold their funds."""

from collections.abc import Mapping, Sequence
from functools import partial

from counterfoil.common import restores
from counterfoil.common.assets import Assets
from counterfoil.common.audit import store as audit
from counterfoil.common.bus import outbox
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.http.waiting import Waiters
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.money import canonical
from counterfoil.common.settings import Settings
from counterfoil.payments.payers.rules import check_given_name
from counterfoil.payments.payments import trail
from counterfoil.payments.payments.model import Answer
from counterfoil.payments.payments.rules import check_rail
from counterfoil.payments.payments.work import COMMANDS
from counterfoil.payments.quotes import rules, store
from counterfoil.payments.quotes.model import Corridor, Quote, QuoteRequest
from counterfoil.payments.quotes.rate_book import RateBook
from counterfoil.payments.rails.model import Rail
from counterfoil.payments.restores import parties as lost_parties
from counterfoil.payments.restores import quotes as quote_events


class Desk:
    def __init__(
        self, pool: Pool, assets: Assets, settings: Settings, rails: Mapping[str, Rail]
    ) -> None:
        self._pool = pool
        self._assets = assets
        self._region = settings.region
        self._directory = Directory(settings)
        self._rails = rails
        self.rates = RateBook(pool, settings.max_rate_move_percent)
        self.waiters: Waiters[Quote] = Waiters(partial(store.answered, pool))

    async def quote(
        self, id: str, asked: QuoteRequest, actor: str, traceparent: str
    ) -> tuple[Quote, bool]:
        """The quote, and whether it is new. A repeat keeps its price, whatever rates have done."""
        destination = rules.destination_of(asked)
        parties = asked.payee.parties(pays=False) if asked.payee else None
        meaning = fingerprint(asked.source, destination, canonical(asked.amount), parties)
        while not (earlier := await store.replay(self._pool, id, meaning)):
            await restores.refuse_while_restored(self._pool)  # its rates may be out of date
            quote = await self._price(id, asked, actor)
            if quote.rail and parties:
                amount, currency = quote.price.delivered, quote.price.currency
                check_rail(self._rails, quote.rail, "payout", amount, currency, parties)
                rail = self._rails[quote.rail]
                if problem := check_given_name(rail, "payout", asked.source, parties):
                    raise problem
            async with transaction(self._pool) as tx:
                if await store.insert(tx, quote, meaning, traceparent):
                    if parties:
                        await trail.add_parties(tx, {quote.hold: parties}, quote.expires_at)
                    await outbox.write(tx, COMMANDS, [rules.hold(quote, self._region, traceparent)])
                    await quote_events.publish(tx, quote, traceparent)
                    return quote, True
        terms = earlier.actor, earlier.source, earlier.destination, canonical(earlier.amount)
        if parties and terms == (actor, asked.source, destination, canonical(asked.amount)):
            await lost_parties.supply_quote(self._pool, earlier, parties)
        return earlier, False

    async def release(self, id: str, actor: str, traceparent: str) -> Quote:
        async with transaction(self._pool) as tx:
            quote = await store.lock(tx, id)
            if quote.status == "used":
                raise Problem("quote_ended", f"quote {id} was used by payment {quote.payment}")
            if quote.status in ("pending", "open"):
                quote.status = "released"
                await store.end(tx, quote.status, (id, None))
                await audit.record(tx, "quotes", actor, "quote_released", id)
                await outbox.write(tx, COMMANDS, [rules.release(id, self._region, traceparent)])
                await quote_events.publish(tx, quote, traceparent)
        return quote

    async def held(self, answers: Sequence[Answer]) -> None:
        self.waiters.announce({q.id: q for q in await store.record(self._pool, answers)})

    async def overdue(self, tx: Connection, limit: int) -> list[Envelope]:
        unanswered = await store.postpone_overdue(tx, limit)
        return [rules.hold(quote, self._region, trace) for quote, trace in unanswered]

    async def _price(self, id: str, asked: QuoteRequest, actor: str) -> Quote:
        routed = rules.within_bank(asked, self._directory)
        pair = currency_of(asked.source), currency_of(rules.destination_of(routed))
        corridor = await self._corridor(*pair, routed.payee.rail if routed.payee else None)
        if corridor is None and asked.payee and not routed.payee:
            by_rail = await self._corridor(*pair, asked.payee.rail)
            corridor = by_rail and rules.stand_in(by_rail)
        rate = await self.rates.to_quote(*pair)
        return rules.quote(id, routed, actor, (corridor, rate), await self._assets.decimals(pair))

    async def _corridor(self, source: str, destination: str, rail: str | None) -> Corridor | None:
        name = store.name_of(Corridor, source, destination, rail)
        return await store.term(self._pool, Corridor, name)
