from collections.abc import Iterable, Mapping
from datetime import date

from counterfoil.client.answers.close import PeriodChange, Proposal
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewEntry
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, given, minted
from counterfoil.common.vocabulary import ProposalStatus


class AsyncPeriods:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def close(
        self, through: date, *, reason: str | None = None, id: AnyId | None = None
    ) -> PeriodChange:
        """Refuse journals dated on or before `through`. Needs the scope `ledger:approve`."""
        body = given(id=minted(id), through=through, reason=reason)
        return await self._session.create("ledger", "/v1/periods/close", body, PeriodChange)

    async def reopen(self, since: date, *, reason: str, id: AnyId | None = None) -> PeriodChange:
        """Reopen that day and every later one. Needs the scope `admin`."""
        body = given(id=minted(id), since=since, reason=reason)
        return await self._session.create("ledger", "/v1/periods/reopen", body, PeriodChange)

    def all(self, *, page_size: int | None = None) -> Listing[PeriodChange]:
        """Every closing and reopening, newest first."""
        return self._session.each("ledger", "/v1/periods", PeriodChange, limit=page_size)


class AsyncProposals:
    """Manual journals. One token's `sub` proposes, and another's decides."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def propose(
        self,
        entries: Iterable[NewEntry] | None = None,
        *,
        reason: str,
        reverses: AnyId | None = None,
        effective_date: date | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
    ) -> Proposal:
        """Give `entries`, or the journal that it `reverses`. Nothing is posted or held yet."""
        body = given(
            id=minted(id),
            reason=reason,
            entries=None if entries is None else [entry.body() for entry in entries],
            reverses=reverses,
            effective_date=effective_date,
            metadata=metadata,
        )
        return await self._session.create("ledger", "/v1/proposals", body, Proposal)

    async def approve(self, id: AnyId, *, note: str | None = None) -> Proposal:
        """Post it. If the ledger now refuses the journal, that is raised, and is final."""
        return await self._decide(id, "approve", note)

    async def reject(self, id: AnyId, *, note: str | None = None) -> Proposal:
        return await self._decide(id, "reject", note)

    async def withdraw(self, id: AnyId, *, note: str | None = None) -> Proposal:
        """Only its proposer may, and only while it is pending."""
        return await self._decide(id, "withdraw", note)

    async def get(self, id: AnyId) -> Proposal:
        return await self._session.get("ledger", path("/v1/proposals/{}", id), Proposal)

    def search(
        self,
        *,
        status: ProposalStatus | None = None,
        proposed_by: str | None = None,
        not_proposed_by: str | None = None,
        decided: bool | None = None,
        newest_first: bool | None = None,
        page_size: int | None = None,
    ) -> Listing[Proposal]:
        """Oldest first, unless `newest_first`. `decided` is any status but `pending`."""
        return self._session.each(
            "ledger",
            "/v1/proposals",
            Proposal,
            status=status,
            proposed_by=proposed_by,
            not_proposed_by=not_proposed_by,
            decided=decided,
            newest_first=newest_first,
            limit=page_size,
        )

    async def _decide(self, id: AnyId, verb: str, note: str | None) -> Proposal:
        request = Request("ledger", "POST", path("/v1/proposals/{}/{}", id, verb), given(note=note))
        return await self._session.call(request, Proposal)


class Periods(Twin):
    close = blocking(AsyncPeriods.close)
    reopen = blocking(AsyncPeriods.reopen)
    all = iterating(AsyncPeriods.all)


class Proposals(Twin):
    propose = blocking(AsyncProposals.propose)
    approve = blocking(AsyncProposals.approve)
    reject = blocking(AsyncProposals.reject)
    withdraw = blocking(AsyncProposals.withdraw)
    get = blocking(AsyncProposals.get)
    search = iterating(AsyncProposals.search)
