from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Literal

from counterfoil.client.answers import (
    Account,
    AccountEntry,
    AccountResult,
    Freeze,
    JointClosing,
    PaymentsUnderWayList,
    Results,
    Total,
    Totals,
)
from counterfoil.client.answers.days import Accrual
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewAccount
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import (
    UNSET,
    AnyId,
    Money,
    Unset,
    given,
    minted,
    some,
    written_if_given,
)
from counterfoil.common.messages.ledger import AccountChange, AccountStatus


class AsyncAccounts:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def open(
        self,
        code: str,
        *,
        floor: Money | Unset | None = UNSET,
        metadata: Mapping[str, str] | None = None,
        product: str | None = None,
    ) -> Account:
        """The code is the identity, so this is safe to repeat. A `floor` of None is no floor."""
        body = NewAccount(code, floor=floor, metadata=metadata, product=product).body()
        return await self._session.call(Request("ledger", "POST", "/v1/accounts", body), Account)

    async def open_many(self, accounts: Iterable[NewAccount]) -> list[AccountResult]:
        """Up to 10,000, each on its own. A refusal is in its result, and is not raised."""
        body = {"accounts": [account.body() for account in accounts]}
        request = Request("ledger", "POST", "/v1/accounts/batch", body)
        return (await self._session.call(request, Results[AccountResult])).results

    async def get(
        self, code: str, *, on: date | None = None, known_at: datetime | None = None
    ) -> Account:
        """Exact: now, or at the end of the effective date `on`, as it was known at a moment."""
        where = path("/v1/accounts/{}", code)
        return await self._session.get("ledger", where, Account, on=on, known_at=known_at)

    def search(
        self,
        *,
        prefix: str | None = None,
        currency: str | None = None,
        status: AccountStatus | None = None,
        min_balance: Money | None = None,
        max_balance: Money | None = None,
        opened_from: date | None = None,
        opened_to: date | None = None,
        metadata: Mapping[str, str] | None = None,
        codes: Iterable[str] | None = None,
        order: Literal["code", "newest"] | None = None,
        page_size: int | None = None,
    ) -> Listing[Account]:
        """Those that match every filter given, in order of code. `codes` is 1 to 100 of them."""
        return self._session.each(
            "ledger",
            "/v1/accounts",
            Account,
            prefix=prefix,
            currency=currency,
            status=status,
            min_balance=written_if_given(min_balance),
            max_balance=written_if_given(max_balance),
            opened_from=opened_from,
            opened_to=opened_to,
            metadata=metadata,
            code=some(codes),
            order=order,
            limit=page_size,
        )

    def entries(self, code: str, *, page_size: int | None = None) -> Listing[AccountEntry]:
        """In the order of posting."""
        where = path("/v1/accounts/{}/entries", code)
        return self._session.each("ledger", where, AccountEntry, limit=page_size)

    async def totals(
        self, *, prefix: str | None = None, currency: str | None = None
    ) -> list[Total]:
        """Sums for each type and currency, over the accounts whose code has the prefix."""
        found = await self._session.get(
            "ledger", "/v1/totals", Totals, prefix=prefix, currency=currency
        )
        return found.totals

    async def start_interest(self, code: str, product: str) -> Accrual:
        """Give a product to an account that has none, from the business day. Safe to repeat."""
        where = path("/v1/accounts/{}/interest", code)
        request = Request("ledger", "POST", where, {"product": product})
        return await self._session.call(request, Accrual)

    async def interest(self, code: str) -> Accrual:
        """What its product has posted and accrued. `NotFound` if it has none."""
        return await self._session.get("ledger", path("/v1/accounts/{}/interest", code), Accrual)

    async def freeze(
        self,
        code: str,
        *,
        scope: Literal["debits", "all"] | None = None,
        reason: str | None = None,
        expected_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> AccountChange:
        """Stop all movements, or only debits."""
        body = given(scope=scope, reason=reason, expected_version=expected_version)
        return await self._control(code, "freeze", body, id, dry_run)

    def freezes(self, code: str, *, page_size: int | None = None) -> Listing[Freeze]:
        """Those in force, oldest first. The strongest applies."""
        where = path("/v1/accounts/{}/freezes", code)
        return self._session.each("ledger", where, Freeze, limit=page_size)

    async def unfreeze(
        self,
        code: str,
        *,
        freeze: AnyId | None = None,
        reason: str | None = None,
        expected_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> AccountChange:
        """Lift the freeze with this id, which may be left out if only one is in force."""
        body = given(
            freeze=str(freeze) if freeze else None, reason=reason, expected_version=expected_version
        )
        return await self._control(code, "unfreeze", body, id, dry_run)

    async def close(
        self,
        code: str,
        *,
        pay_to: str | None = None,
        reason: str | None = None,
        expected_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> AccountChange:
        """Post its interest, pay its balance to `pay_to` and close it for good, or do nothing."""
        body = given(pay_to=pay_to, reason=reason, expected_version=expected_version)
        return await self._control(code, "close", body, id, dry_run)

    async def close_together(
        self, codes: Iterable[str], *, reason: str | None = None
    ) -> list[AccountChange]:
        """Close up to 1,000 empty accounts, all or none. A repeat raises `AccountClosed`."""
        body = {"accounts": list(codes)} | given(reason=reason)
        request = Request("ledger", "POST", "/v1/accounts/close", body)
        return (await self._session.call(request, JointClosing)).closings

    async def payments_under_way(self, code: str) -> list[str]:
        """The ids of up to 100 payments that must end before the account can be closed."""
        where = path("/v1/accounts/{}/payments-under-way", code)
        return (await self._session.get("ledger", where, PaymentsUnderWayList)).payments

    async def set_floor(
        self,
        code: str,
        floor: Money | None,
        *,
        reason: str | None = None,
        expected_version: int | None = None,
        id: AnyId | None = None,
        dry_run: bool = False,
    ) -> AccountChange:
        """Negative for an overdraft, or None for no floor."""
        body = given(reason=reason, expected_version=expected_version)
        body["floor"] = written_if_given(floor)
        return await self._control(code, "floor", body, id, dry_run)

    async def _control(
        self, code: str, verb: str, body: dict[str, object], id: AnyId | None, dry_run: bool
    ) -> AccountChange:
        where = path("/v1/accounts/{}/{}", code, verb)
        return await self._session.create(
            "ledger", where, body | {"id": minted(id)}, AccountChange, dry_run=dry_run
        )


class Accounts(Twin):
    open = blocking(AsyncAccounts.open)
    open_many = blocking(AsyncAccounts.open_many)
    get = blocking(AsyncAccounts.get)
    search = iterating(AsyncAccounts.search)
    entries = iterating(AsyncAccounts.entries)
    totals = blocking(AsyncAccounts.totals)
    start_interest = blocking(AsyncAccounts.start_interest)
    interest = blocking(AsyncAccounts.interest)
    freeze = blocking(AsyncAccounts.freeze)
    freezes = iterating(AsyncAccounts.freezes)
    unfreeze = blocking(AsyncAccounts.unfreeze)
    close = blocking(AsyncAccounts.close)
    close_together = blocking(AsyncAccounts.close_together)
    payments_under_way = blocking(AsyncAccounts.payments_under_way)
    set_floor = blocking(AsyncAccounts.set_floor)
