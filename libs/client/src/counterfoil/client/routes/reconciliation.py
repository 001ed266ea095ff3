from collections.abc import Iterable, Mapping
from datetime import date

from counterfoil.client.answers.reconciliation import (
    Break,
    Confirmed,
    Counterparts,
    Item,
    Match,
    Reconciliation,
    Run,
)
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import UNSET, AnyId, Unset, given, listed, minted
from counterfoil.common.vocabulary import BreakKind, BreakStatus, ItemStatus, MatchStatus, Side


class AsyncReconciliations:
    """One for each float account that has had a statement or settings."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def set(
        self,
        account: str,
        *,
        identifiers: Iterable[str] | None = None,
        grace_days: int | None = None,
        match_days: int | None = None,
        auto_confirm: bool | None = None,
        profile: Mapping[str, object] | Unset | None = UNSET,
    ) -> Reconciliation:
        """What is left out stays as it is. A `profile` of None removes it."""
        body = given(
            account=account,
            identifiers=listed(identifiers),
            grace_days=grace_days,
            match_days=match_days,
            auto_confirm=auto_confirm,
        )
        if profile is not UNSET:
            body["profile"] = profile
        request = Request("payments", "POST", "/v1/reconciliations", body)
        return await self._session.call(request, Reconciliation)

    async def run(self) -> Run:
        """Match every account now. There is no timeout on the answer."""
        request = Request("payments", "POST", "/v1/reconciliations/run", unhurried=True)
        return await self._session.call(request, Run)

    async def get(self, account: str) -> Reconciliation:
        """The proof. The ledger's side is as of the last run."""
        where = path("/v1/reconciliations/{}", account)
        return await self._session.get("payments", where, Reconciliation)

    def all(self, *, page_size: int | None = None) -> Listing[Reconciliation]:
        """In order of account."""
        where = "/v1/reconciliations"
        return self._session.each("payments", where, Reconciliation, limit=page_size)

    def items(
        self,
        account: str,
        *,
        side: Side | None = None,
        status: ItemStatus | None = None,
        match: int | None = None,
        page_size: int | None = None,
    ) -> Listing[Item]:
        """Our entries and the bank's lines, in the order that they came."""
        where = path("/v1/reconciliations/{}/items", account)
        return self._session.each(
            "payments", where, Item, side=side, status=status, match=match, limit=page_size
        )

    async def match(
        self, account: str, items: Iterable[int], *, reason: str, id: AnyId | None = None
    ) -> Match:
        """Match open items by their numbers. The lines must add up to the entries."""
        where = path("/v1/reconciliations/{}/matches", account)
        body = given(id=minted(id), items=list(items), reason=reason)
        return await self._session.create("payments", where, body, Match)

    def matches(
        self,
        account: str | None = None,
        *,
        status: MatchStatus | None = None,
        date: date | None = None,
        match: int | None = None,
        newest_first: bool | None = None,
        page_size: int | None = None,
    ) -> Listing[Match]:
        """Matches and suggestions in the order that they were made, unless `newest_first`."""
        return self._session.each(
            "payments",
            "/v1/reconciliations/matches",
            Match,
            account=account,
            status=status,
            date=date,
            match=match,
            newest_first=newest_first,
            limit=page_size,
        )

    async def confirm(
        self,
        account: str,
        matches: Iterable[int] | None = None,
        *,
        through: int | None = None,
        id: AnyId | None = None,
    ) -> Confirmed:
        """Confirm the suggestions with these numbers, or those numbered up to `through`.

        With neither, it confirms all that wait, including any that you have not seen.
        """
        where = path("/v1/reconciliations/{}/matches/confirm", account)
        named = None if matches is None else list(matches)
        body = given(id=minted(id), matches=named, through=through)
        return await self._session.create("payments", where, body, Confirmed)

    async def undo(
        self, account: str, match: int, *, reason: str, id: AnyId | None = None
    ) -> Match:
        """Open a match's items and its break again. No run makes that match a second time."""
        where = path("/v1/reconciliations/{}/matches/{}/undo", account, str(match))
        body = given(id=minted(id), reason=reason)
        return await self._session.create("payments", where, body, Match)


class AsyncBreaks:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def get(self, id: AnyId) -> Break:
        return await self._session.get("payments", path("/v1/breaks/{}", id), Break)

    def search(
        self,
        *,
        account: str | None = None,
        status: BreakStatus | None = None,
        kind: BreakKind | None = None,
        owner: str | None = None,
        assigned: bool | None = None,
        min_age_days: int | None = None,
        reference: str | None = None,
        newest_first: bool | None = None,
        page_size: int | None = None,
    ) -> Listing[Break]:
        """In the order that they were opened, unless `newest_first`."""
        return self._session.each(
            "payments",
            "/v1/breaks",
            Break,
            account=account,
            status=status,
            kind=kind,
            owner=owner,
            assigned=assigned,
            min_age_days=min_age_days,
            reference=reference,
            newest_first=newest_first,
            limit=page_size,
        )

    async def counterparts(self, id: AnyId) -> Counterparts:
        """Open items that its own might be matched with by hand, nearest in date first."""
        where = path("/v1/breaks/{}/counterparts", id)
        return await self._session.get("payments", where, Counterparts)

    async def assign(self, id: AnyId, owner: str | None) -> Break:
        """None is nobody."""
        request = Request("payments", "POST", path("/v1/breaks/{}/assign", id), {"owner": owner})
        return await self._session.call(request, Break)

    async def resolve(
        self, case: AnyId, *, reason: str, journal: AnyId | None = None, id: AnyId | None = None
    ) -> Break:
        """With a posted journal that makes up the difference; without one, it is accepted."""
        where = path("/v1/breaks/{}/resolve", case)
        body = given(id=minted(id), reason=reason, journal=journal)
        return await self._session.create("payments", where, body, Break)


class Reconciliations(Twin):
    set = blocking(AsyncReconciliations.set)
    run = blocking(AsyncReconciliations.run)
    get = blocking(AsyncReconciliations.get)
    all = iterating(AsyncReconciliations.all)
    items = iterating(AsyncReconciliations.items)
    match = blocking(AsyncReconciliations.match)
    matches = iterating(AsyncReconciliations.matches)
    confirm = blocking(AsyncReconciliations.confirm)
    undo = blocking(AsyncReconciliations.undo)


class Breaks(Twin):
    get = blocking(AsyncBreaks.get)
    search = iterating(AsyncBreaks.search)
    counterparts = blocking(AsyncBreaks.counterparts)
    assign = blocking(AsyncBreaks.assign)
    resolve = blocking(AsyncBreaks.resolve)
