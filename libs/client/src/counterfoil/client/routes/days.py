from datetime import date

from counterfoil.client.answers.days import Calendar, Product
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, Money, given, minted, written
from counterfoil.common.vocabulary import Cycle, DayCount, ProductKind


class AsyncDays:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def get(self) -> Calendar:
        """The business day, which a journal with no effective date belongs to."""
        return await self._session.get("ledger", "/v1/day", Calendar)

    async def advance(self, to: date, *, id: AnyId | None = None) -> Calendar:
        """In a sandbox only. It answers, with no timeout, when the days before `to` have run."""
        id = minted(id)
        body = given(id=id, to=to)
        request = Request("ledger", "POST", "/v1/day/advance", body, id=id, unhurried=True)
        return await self._session.call(request, Calendar)


class AsyncProducts:
    """A rate is a fraction: "0.015" is 1.5% a year."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def create(
        self,
        code: str,
        kind: ProductKind,
        annual_rate: Money,
        *,
        cycle: Cycle,
        day_count: DayCount | None = None,
        id: AnyId | None = None,
    ) -> Product:
        """Interest accrues daily, and is posted each `cycle`."""
        body = given(
            id=minted(id),
            code=code,
            kind=kind,
            annual_rate=written(annual_rate),
            cycle=cycle,
            day_count=day_count,
        )
        return await self._session.create("ledger", "/v1/products", body, Product)

    async def set_rate(
        self, code: str, annual_rate: Money, *, starts: date | None = None, id: AnyId | None = None
    ) -> Product:
        """From the business day, or a later one, until the next rate starts."""
        where = path("/v1/products/{}/rates", code)
        body = given(id=minted(id), annual_rate=written(annual_rate), starts=starts)
        return await self._session.create("ledger", where, body, Product)

    async def get(self, code: str) -> Product:
        return await self._session.get("ledger", path("/v1/products/{}", code), Product)

    def all(self, *, page_size: int | None = None) -> Listing[Product]:
        """In order of code."""
        return self._session.each("ledger", "/v1/products", Product, limit=page_size)


class Days(Twin):
    get = blocking(AsyncDays.get)
    advance = blocking(AsyncDays.advance)


class Products(Twin):
    create = blocking(AsyncProducts.create)
    set_rate = blocking(AsyncProducts.set_rate)
    get = blocking(AsyncProducts.get)
    all = iterating(AsyncProducts.all)
