from collections.abc import AsyncGenerator
from datetime import date, datetime
from typing import Any, Literal

from counterfoil.client.answers import Statement
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.session import Session, path

_PATH = "/v1/accounts/{}/statement"


class AsyncStatements:
    """An account's entries between two effective dates, both included."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def get(
        self,
        code: str,
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        known_at: datetime | None = None,
    ) -> Statement:
        """The whole range, in memory. For a long one, use `pages` or `download`."""
        pages = self.pages(
            code, from_date=from_date, to_date=to_date, known_at=known_at, page_size=1000
        )
        whole = await anext(pages)
        async for page in pages:
            whole.items += page.items
        whole.next = None
        return whole

    async def pages(
        self,
        code: str,
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        known_at: datetime | None = None,
        page_size: int | None = None,
    ) -> AsyncGenerator[Statement]:
        query = _range(from_date, to_date, known_at) | {"limit": page_size}
        while True:
            page = await self._session.get("ledger", path(_PATH, code), Statement, **query)
            query["cursor"] = page.next
            yield page
            if query["cursor"] is None:
                return

    async def page(
        self,
        code: str,
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        known_at: datetime | None = None,
        order: Literal["oldest", "newest"] | None = None,
        cursor: str | None = None,
        page_size: int | None = None,
    ) -> Statement:
        """The first page, or the one that an earlier page's `next` names."""
        query = _range(from_date, to_date, known_at) | {"limit": page_size, "cursor": cursor}
        return await self._session.get("ledger", path(_PATH, code), Statement, order=order, **query)

    def download(
        self,
        code: str,
        format: Literal["csv", "camt053"],
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        known_at: datetime | None = None,
    ) -> AsyncGenerator[bytes]:
        """A file in pieces; `ConnectionFailed` if it is cut short. camt.053 needs both dates."""
        query = _range(from_date, to_date, known_at)
        return self._session.download("ledger", path(_PATH, code), format=format, **query)


class Statements(Twin):
    get = blocking(AsyncStatements.get)
    pages = iterating(AsyncStatements.pages)
    page = blocking(AsyncStatements.page)
    download = iterating(AsyncStatements.download)


def _range(first: date | None, last: date | None, known_at: datetime | None) -> dict[str, Any]:
    return {"from": first, "to": last, "known_at": known_at}
