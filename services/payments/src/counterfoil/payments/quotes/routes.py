from typing import Annotated

from fastapi import Query
from pydantic import TypeAdapter
from starlette.responses import Response

from counterfoil.common.assets import Assets
from counterfoil.common.auth import OPERATE
from counterfoil.common.database import Pool, transaction
from counterfoil.common.fields import Sentence
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id, fingerprint
from counterfoil.payments.payments import trail
from counterfoil.payments.quotes import fee_accounts, rules, store
from counterfoil.payments.quotes.desk import Desk
from counterfoil.payments.quotes.model import (
    Corridor,
    CorridorRequest,
    Quote,
    QuoteRequest,
    Rate,
    RateRequest,
)
from counterfoil.payments.rails.model import Parties

_NAME: TypeAdapter[str] = TypeAdapter(Sentence)


def add_routes(api: Api, pool: Pool, assets: Assets, desk: Desk, region: str) -> None:
    async def in_force(kind: type[store.Term], query: PageQuery) -> Page[store.Term]:
        named = await store.terms(pool, kind, query.after(_NAME), query.fetch)
        page = query.page(named, lambda pair: pair[0])
        return Page([term for _, term in page.items], page.next)

    @api.write("/v1/quotes", Quote, [202, 201, 200])
    async def make_quote(call: Call, body: QuoteRequest) -> Response:
        """202 until the funds are held. With `Prefer: wait`, 201 once it is open or refused."""
        quote, fresh = await desk.quote(call.identify(body.id), body, call.actor, call.traceparent)
        if quote.status == "pending":
            quote = (await desk.waiters.wait([quote.id], call.wait)).get(quote.id, quote)
        return created(quote, fresh, quote.status == "pending")

    @api.read("/v1/quotes/{id}")
    async def get_quote(id: Id) -> Quote:
        return found((await store.find(pool, [id])).get(id), f"quote {id}")

    @api.read("/v1/quotes/{id}/parties", OPERATE)
    async def get_quote_parties(id: Id) -> Parties:
        """Who a quoted payout is between."""
        hold = (await get_quote(id)).hold
        return (await trail.parties_of(pool, [hold])).get(hold, Parties())

    @api.write("/v1/quotes/{id}/release", Quote, [200])
    async def release_quote(call: Call, id: Id) -> Response:
        """Free the funds now, rather than at its expiry."""
        return answer(await desk.release(id, call.actor, call.traceparent))

    @api.write("/v1/corridors", Corridor, scope="admin")
    async def set_corridor(call: Call, body: CorridorRequest) -> Response:
        known = await assets.decimals([body.source_currency, body.destination_currency])
        corridor = rules.corridor(call.identify(body.id), body, call.actor, known)
        async with transaction(pool) as tx:
            stored, fresh = await store.add_term(tx, corridor, _meaning(body))
            if fresh:
                await fee_accounts.announce(tx, region, (fee.account for fee in stored.fees))
        return created(stored, fresh)

    @api.read("/v1/corridors")
    async def list_corridors(query: Annotated[PageQuery, Query()]) -> Page[Corridor]:
        """The newest for each pair of currencies and rail."""
        return await in_force(Corridor, query)

    @api.write("/v1/rates", Rate, scope="admin")
    async def set_rate(call: Call, body: RateRequest) -> Response:
        """A large move needs `confirm`. A rate that makes a round trip gain is refused."""
        known = await assets.decimals([body.source_currency, body.destination_currency])
        rate = rules.rate(call.identify(body.id), body, call.actor, known)
        return created(*await desk.rates.set(rate, _meaning(body), confirmed=body.confirm))

    @api.read("/v1/rates")
    async def list_rates(query: Annotated[PageQuery, Query()]) -> Page[Rate]:
        """The newest for each pair of currencies, stale or not."""
        return await in_force(Rate, query)


def _meaning(body: CorridorRequest | RateRequest) -> bytes:
    return fingerprint(body.model_dump(exclude={"id", "confirm"}, exclude_defaults=True))
