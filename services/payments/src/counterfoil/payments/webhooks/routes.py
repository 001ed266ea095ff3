from collections.abc import Callable
from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.vocabulary import DeliveryStatus
from counterfoil.payments.webhooks import deliveries, endpoints, registry
from counterfoil.payments.webhooks.model import (
    Delivery,
    Endpoint,
    EndpointRequest,
    Redelivered,
    RedeliveryRequest,
    RotationRequest,
)

_ONE = "/v1/webhooks/{id}"


class DeliveryQuery(PageQuery):
    status: DeliveryStatus | None = None
    subject: Id | None = None


def add_endpoint_routes(api: Api, pool: Pool, sandbox: bool, changed: Callable[[], None]) -> None:
    @api.write("/v1/webhooks", Endpoint, scope="admin")
    async def create_webhook(call: Call, body: EndpointRequest) -> Response:
        """It gets every event that is committed after this answer. Keep the `secret`."""
        result = await registry.create(pool, call.identify(body.id), body, call.actor, sandbox)
        changed()
        return created(*result)

    @api.read("/v1/webhooks", "admin")
    async def list_webhooks(query: Annotated[PageQuery, Query()]) -> Page[Endpoint]:
        """Oldest first."""
        them = await endpoints.page(pool, query.after(TIME_AND_ID), query.fetch)
        return query.page(them, lambda it: (it.created_at, it.id))

    @api.read(_ONE, "admin")
    async def get_webhook(id: Id) -> Endpoint:
        return await registry.get(pool, id)

    @api.write(_ONE + "/disable", Endpoint, [200], scope="admin")
    async def disable_webhook(call: Call, id: Id) -> Response:
        """Its pending deliveries wait. Events from now on are not kept for it."""
        return answer(await registry.set_status(pool, id, "disabled", call.actor))

    @api.write(_ONE + "/enable", Endpoint, [200], scope="admin")
    async def enable_webhook(call: Call, id: Id) -> Response:
        endpoint = await registry.set_status(pool, id, "enabled", call.actor)
        changed()
        return answer(endpoint)

    @api.write(_ONE + "/rotate", Endpoint, scope="admin")
    async def rotate_webhook_secret(call: Call, id: Id, body: RotationRequest) -> Response:
        """Make a new secret. For a while, each request is signed with the old one too."""
        return created(*await registry.rotate(pool, id, call.identify(body.id), body, call.actor))


def add_delivery_routes(api: Api, pool: Pool) -> None:
    @api.read(_ONE + "/deliveries", "admin")
    async def list_deliveries(id: Id, query: Annotated[DeliveryQuery, Query()]) -> Page[Delivery]:
        """Newest first. `subject` is a payment's id."""
        await registry.get(pool, id)
        before = query.after(TIME_AND_ID)
        them = await deliveries.page(pool, id, query.status, query.subject, before, query.fetch)
        return query.page(them, lambda it: (it.created_at, it.id))

    @api.read(_ONE + "/deliveries/{delivery_id}", "admin")
    async def get_delivery(id: Id, delivery_id: Id) -> Delivery:
        return found(await deliveries.find(pool, id, delivery_id), f"delivery {delivery_id}")

    @api.write(_ONE + "/replay", Redelivered, [200], scope="admin")
    async def replay_deliveries(call: Call, id: Id, body: RedeliveryRequest) -> Response:
        """Send deliveries again now, under their own ids, each with a full set of tries."""
        return answer(Redelivered(await registry.replay(pool, id, body, call.actor)))
