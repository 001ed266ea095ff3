from collections.abc import Iterable
from typing import Literal

from counterfoil.client.answers import Customer, CustomerAccount, Holder, Holders
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import UNSET, AnyId, Unset, given, listed, minted


class AsyncCustomers:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def create(
        self, name: str, *, email: str | None = None, id: AnyId | None = None
    ) -> Customer:
        body = given(id=minted(id), name=name, email=email)
        return await self._session.create("customers", "/v1/customers", body, Customer)

    async def amend(
        self,
        id: AnyId,
        *,
        name: str | None = None,
        email: str | Unset | None = UNSET,
        version: int | None = None,
    ) -> Customer:
        """Change the fields given; an `email` of None removes it.

        With `version`, neither this nor its retries can overwrite someone else's change.
        """
        body = given(name=name, version=version) | ({} if email is UNSET else {"email": email})
        request = Request("customers", "PATCH", path("/v1/customers/{}", id), body)
        return await self._session.call(request, Customer)

    async def erase(self, id: AnyId, *, close_accounts: bool = False) -> Customer:
        """For good. Their accounts must be closed, or with `close_accounts` empty."""
        where, body = path("/v1/customers/{}/erasure", id), {"close_accounts": close_accounts}
        return await self._session.call(Request("customers", "POST", where, body), Customer)

    async def get(self, id: AnyId) -> Customer:
        return await self._session.get("customers", path("/v1/customers/{}", id), Customer)

    def all(self, *, page_size: int | None = None) -> Listing[Customer]:
        """Oldest first."""
        return self._session.each("customers", "/v1/customers", Customer, limit=page_size)

    def search(
        self,
        *,
        name: str | None = None,
        reference: str | None = None,
        order: Literal["oldest", "newest"] | None = None,
        page_size: int | None = None,
    ) -> Listing[Customer]:
        """`name` is parts of one, in any order, case or script."""
        query = given(name=name, reference=reference, order=order, limit=page_size)
        return self._session.each("customers", "/v1/customers", Customer, **query)

    async def holders(
        self, accounts: Iterable[str] = (), *, id: AnyId | None = None, number: str | None = None
    ) -> list[Holder]:
        """Whose these are: up to 100 codes, an account's or loan's id, a number or an IBAN."""
        query = given(account=listed(accounts), id=id, number=number)
        found = await self._session.get("customers", "/v1/customers/holders", Holders, **query)
        return found.holders

    async def open_account(
        self,
        customer: AnyId,
        currency: str,
        *,
        product: str | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> CustomerAccount:
        """Waits up to `wait` seconds for the ledger. It can be used once `status` is "open"."""
        where = path("/v1/customers/{}/accounts", customer)
        body = given(id=minted(id), currency=currency, product=product)
        return await self._session.create("customers", where, body, CustomerAccount, wait=wait)

    async def account(self, customer: AnyId, id: AnyId) -> CustomerAccount:
        where = path("/v1/customers/{}/accounts/{}", customer, id)
        return await self._session.get("customers", where, CustomerAccount)

    def accounts(
        self, customer: AnyId, *, page_size: int | None = None
    ) -> Listing[CustomerAccount]:
        """Oldest first."""
        where = path("/v1/customers/{}/accounts", customer)
        return self._session.each("customers", where, CustomerAccount, limit=page_size)


class Customers(Twin):
    create = blocking(AsyncCustomers.create)
    amend = blocking(AsyncCustomers.amend)
    erase = blocking(AsyncCustomers.erase)
    get = blocking(AsyncCustomers.get)
    all = iterating(AsyncCustomers.all)
    search = iterating(AsyncCustomers.search)
    holders = blocking(AsyncCustomers.holders)
    open_account = blocking(AsyncCustomers.open_account)
    account = blocking(AsyncCustomers.account)
    accounts = iterating(AsyncCustomers.accounts)
