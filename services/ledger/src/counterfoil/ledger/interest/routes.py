from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query
from pydantic import TypeAdapter
from starlette.responses import Response

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Label
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import fingerprint
from counterfoil.common.money import canonical
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.interest import enrolling, products
from counterfoil.ledger.interest.model import (
    Accrual,
    EnrolRequest,
    Product,
    ProductRate,
    ProductRateRequest,
    ProductRequest,
)
from counterfoil.ledger.writing.rules import account_closed

_CODE: TypeAdapter[str] = TypeAdapter(Label)


def add_routes(api: Api, pool: Pool) -> None:
    @api.write("/v1/products", Product)
    async def add_product(call: Call, body: ProductRequest) -> Response:
        id, rate = call.identify(body.id), body.annual_rate
        meaning = fingerprint(body.code, body.kind, canonical(rate), body.cycle, body.day_count)
        async with transaction(pool) as tx:
            today = (await calendar.hold(tx)).date
            if fresh := not await products.is_repeat(tx, id, meaning):
                await products.insert(tx, body)
                first = ProductRate(id, today, rate, call.actor, datetime.now(UTC))
                await products.store_rate(tx, body.code, first, meaning, is_first=True)
            return created(await _product(tx, body.code), fresh)

    @api.write("/v1/products/{code}/rates", Product)
    async def add_product_rate(call: Call, code: Label, body: ProductRateRequest) -> Response:
        """It holds from its first day until the next rate's. A day that has ended keeps its own."""
        id, rate = call.identify(body.id), body.annual_rate
        meaning = fingerprint(code, canonical(rate), body.starts)
        async with transaction(pool) as tx:
            today = (await calendar.hold(tx)).date
            if fresh := not await products.is_repeat(tx, id, meaning):
                await _product(tx, code)
                if (starts := body.starts or today) < today:
                    raise Problem(
                        "day_ended", f"a rate cannot start before {today}, the business day"
                    )
                added = ProductRate(id, starts, rate, call.actor, datetime.now(UTC))
                await products.store_rate(tx, code, added, meaning, is_first=False)
            return created(await _product(tx, code), fresh)

    @api.read("/v1/products")
    async def list_products(query: Annotated[PageQuery, Query()]) -> Page[Product]:
        after = query.after(_CODE) or ""
        later = [each for code, each in (await products.find(pool)).items() if code > after]
        return query.page(later, lambda product: product.code)

    @api.read("/v1/products/{code}")
    async def get_product(code: Label) -> Product:
        return await _product(pool, code)

    @api.write("/v1/accounts/{code}/interest", Accrual)
    async def start_interest(call: Call, code: AccountCode, body: EnrolRequest) -> Response:
        """Give a product to an account that has none. It counts from the business day on."""
        async with transaction(pool) as tx:
            today = (await calendar.hold(tx)).date
            if problem := (await enrolling.check(tx, [(code, body.product)]))[0]:
                raise problem
            fresh = await products.enrol(tx, {code: body.product}, today)
            accrual = found(await products.accrual(tx, code), f"account {code}")
            if fresh and await products.is_closed(tx, code):
                raise account_closed(code)
            if fresh:
                await products.record_enrolment(tx, code, body.product, today, call.actor)
        if accrual.product != body.product:
            raise Problem("id_conflict", f"{code} has the product {accrual.product} already")
        return created(accrual, fresh)

    @api.read("/v1/accounts/{code}/interest")
    async def get_interest(code: AccountCode) -> Accrual:
        return found(await products.accrual(pool, code), f"account {code} with a product")


async def _product(db: Pool | Connection, code: str) -> Product:
    return found((await products.find(db, [code])).get(code), f"product {code}")
