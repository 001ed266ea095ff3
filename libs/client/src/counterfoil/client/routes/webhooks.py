from collections.abc import Iterable
from datetime import datetime

from counterfoil.client.answers import Delivery, Endpoint, Resumed
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, given, listed, minted
from counterfoil.common.vocabulary import DeliveryStatus


class AsyncWebhooks:
    """These need the scope `admin`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def create(
        self,
        url: str,
        *,
        types: Iterable[str] | None = None,
        description: str | None = None,
        id: AnyId | None = None,
    ) -> Endpoint:
        """Keep the answer's `secret`, which is not shown again. Without `types`, it gets all."""
        body = given(id=minted(id), url=url, types=listed(types), description=description)
        return await self._session.create("payments", "/v1/webhooks", body, Endpoint)

    async def get(self, id: AnyId) -> Endpoint:
        return await self._session.get("payments", path("/v1/webhooks/{}", id), Endpoint)

    def all(self, *, page_size: int | None = None) -> Listing[Endpoint]:
        """Oldest first."""
        return self._session.each("payments", "/v1/webhooks", Endpoint, limit=page_size)

    async def disable(self, id: AnyId) -> Endpoint:
        """Its pending deliveries wait. Events from now on are not kept for it."""
        where = path("/v1/webhooks/{}/disable", id)
        return await self._session.call(Request("payments", "POST", where), Endpoint)

    async def enable(self, id: AnyId) -> Endpoint:
        where = path("/v1/webhooks/{}/enable", id)
        return await self._session.call(Request("payments", "POST", where), Endpoint)

    async def rotate(
        self, endpoint: AnyId, *, overlap_seconds: int | None = None, id: AnyId | None = None
    ) -> Endpoint:
        """Make a new `secret`. The old one signs too for the overlap, a day by default."""
        where = path("/v1/webhooks/{}/rotate", endpoint)
        body = given(id=minted(id), overlap_seconds=overlap_seconds)
        return await self._session.create("payments", where, body, Endpoint)

    def deliveries(
        self,
        endpoint: AnyId,
        *,
        status: DeliveryStatus | None = None,
        subject: AnyId | None = None,
        page_size: int | None = None,
    ) -> Listing[Delivery]:
        """Newest first. `subject` is a payment's id."""
        where = path("/v1/webhooks/{}/deliveries", endpoint)
        return self._session.each(
            "payments", where, Delivery, status=status, subject=subject, limit=page_size
        )

    async def delivery(self, endpoint: AnyId, id: AnyId) -> Delivery:
        where = path("/v1/webhooks/{}/deliveries/{}", endpoint, id)
        return await self._session.get("payments", where, Delivery)

    async def replay(
        self,
        endpoint: AnyId,
        deliveries: Iterable[AnyId] | None = None,
        *,
        status: DeliveryStatus | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Resumed:
        """Send again. With neither `deliveries` nor `status`, all that were not delivered."""
        where = path("/v1/webhooks/{}/replay", endpoint)
        body = given(deliveries=listed(deliveries), status=status, since=since, until=until)
        request = Request("payments", "POST", where, body, unhurried=True)
        return await self._session.call(request, Resumed)


class Webhooks(Twin):
    create = blocking(AsyncWebhooks.create)
    get = blocking(AsyncWebhooks.get)
    all = iterating(AsyncWebhooks.all)
    disable = blocking(AsyncWebhooks.disable)
    enable = blocking(AsyncWebhooks.enable)
    rotate = blocking(AsyncWebhooks.rotate)
    deliveries = iterating(AsyncWebhooks.deliveries)
    delivery = blocking(AsyncWebhooks.delivery)
    replay = blocking(AsyncWebhooks.replay)
