from datetime import datetime

from counterfoil.client.answers.audit import AuditPage
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Session, path
from counterfoil.client.values import given
from counterfoil.common.vocabulary import Service


class AsyncAudit:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def page(
        self,
        service: Service,
        *,
        actor: str | None = None,
        kind: str | None = None,
        routine: bool | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        page_size: int | None = None,
        cursor: str | None = None,
    ) -> AuditPage:
        """Who did what in a service, newest first. A cursor carries its filter with it."""
        query = given(actor=actor, kind=kind, routine=routine, since=since, until=until)
        query |= given(limit=page_size, cursor=cursor)
        return await self._session.get(service, path("/v1/{}/audit", service), AuditPage, **query)


class Audit(Twin):
    page = blocking(AsyncAudit.page)
