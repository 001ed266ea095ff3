from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import Page
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.customers.customers import store
from counterfoil.customers.customers.model import Amendment, Customer, CustomerRequest
from counterfoil.customers.customers.register import Register
from counterfoil.customers.customers.search import CustomerQuery, search


def add_routes(api: Api, pool: Pool, register: Register) -> None:
    @api.write("/v1/customers", Customer)
    async def create_customer(call: Call, body: CustomerRequest) -> Response:
        id = call.identify(body.id)
        return created(*await register.create(id, body, call.actor, call.traceparent))

    @api.write("/v1/customers/{id}", Customer, [200], method="PATCH")
    async def amend_customer(call: Call, id: Id, body: Amendment) -> Response:
        customer = await register.amend(id, body, call.actor, call.traceparent)
        return answer(found(customer, f"customer {id}"))

    @api.read("/v1/customers")
    async def list_customers(query: Annotated[CustomerQuery, Query()]) -> Page[Customer]:
        """Oldest first, unless `order` says otherwise."""
        return await search(pool, query)

    @api.read("/v1/customers/{id}")
    async def get_customer(id: Id) -> Customer:
        return found(await store.find(pool, id), f"customer {id}")
