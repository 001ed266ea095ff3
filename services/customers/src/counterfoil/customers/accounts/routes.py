from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.customers.accounts import store
from counterfoil.customers.accounts.model import AccountRequest, CustomerAccount
from counterfoil.customers.accounts.saga import Saga
from counterfoil.customers.customers import store as customers


def add_routes(api: Api, pool: Pool, saga: Saga) -> None:
    @api.write("/v1/customers/{id}/accounts", CustomerAccount, [202, 201, 200])
    async def open_customer_account(call: Call, id: Id, body: AccountRequest) -> Response:
        """202 while the ledger has not answered. With `Prefer: wait`, 201 once it has."""
        account_id = call.identify(body.id)
        found(await customers.find(pool, id), f"customer {id}")
        account, fresh = await saga.request(account_id, id, body, call.actor, call.traceparent)
        if account.status == "pending":
            account = (await saga.waiters.wait([account_id], call.wait)).get(account_id, account)
        return created(account, fresh, account.status == "pending")

    @api.read("/v1/customers/{id}/accounts")
    async def list_customer_accounts(
        id: Id, query: Annotated[PageQuery, Query()]
    ) -> Page[CustomerAccount]:
        """Oldest first."""
        found(await customers.find(pool, id), f"customer {id}")
        accounts = await store.ACCOUNTS.page(pool, id, query.after(TIME_AND_ID), query.fetch)
        return query.page(accounts, lambda account: (account.created_at, account.id))

    @api.read("/v1/customers/{id}/accounts/{account_id}")
    async def get_customer_account(id: Id, account_id: Id) -> CustomerAccount:
        account = (await store.ACCOUNTS.find(pool, [account_id])).get(account_id)
        theirs = account if account and account.customer == id else None
        return found(theirs, f"account {account_id} of customer {id}")
