"""What payments and quotes are priced from. Setting either needs the scope `admin`."""

from collections.abc import Iterable
from datetime import datetime

from counterfoil.client.answers import Corridor, Rate
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewFee
from counterfoil.client.listing import Listing
from counterfoil.client.session import Session
from counterfoil.client.values import AnyId, Money, given, minted, written, written_if_given


class AsyncCorridors:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def set(
        self,
        source_currency: str,
        destination_currency: str,
        *,
        rail: str | None = None,
        fees: Iterable[NewFee] = (),
        quote_seconds: int | None = None,
        enabled: bool = True,
        id: AnyId | None = None,
    ) -> Corridor:
        """It replaces the whole of any corridor with the same currencies and rail."""
        body = given(
            id=minted(id),
            source_currency=source_currency,
            destination_currency=destination_currency,
            rail=rail,
            fees=[fee.body() for fee in fees],
            quote_seconds=quote_seconds,
            enabled=enabled,
        )
        return await self._session.create("payments", "/v1/corridors", body, Corridor)

    def all(self, *, page_size: int | None = None) -> Listing[Corridor]:
        """The newest for each pair of currencies and rail."""
        return self._session.each("payments", "/v1/corridors", Corridor, limit=page_size)


class AsyncRates:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def set(
        self,
        source_currency: str,
        destination_currency: str,
        rate: Money,
        *,
        valid_until: datetime,
        spread_percent: Money | None = None,
        confirm: bool = False,
        id: AnyId | None = None,
    ) -> Rate:
        """What one of the source currency buys. The other direction has its own.

        A large move raises `UnconfirmedRate` unless `confirm` is set.
        """
        body = given(
            id=minted(id),
            source_currency=source_currency,
            destination_currency=destination_currency,
            rate=written(rate),
            spread_percent=written_if_given(spread_percent),
            valid_until=valid_until,
            confirm=confirm or None,
        )
        return await self._session.create("payments", "/v1/rates", body, Rate)

    def all(self, *, page_size: int | None = None) -> Listing[Rate]:
        """The newest for each pair of currencies, stale or not."""
        return self._session.each("payments", "/v1/rates", Rate, limit=page_size)


class Corridors(Twin):
    set = blocking(AsyncCorridors.set)
    all = iterating(AsyncCorridors.all)


class Rates(Twin):
    set = blocking(AsyncRates.set)
    all = iterating(AsyncRates.all)
