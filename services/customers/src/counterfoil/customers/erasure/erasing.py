"""Asks the ledger, with the caller's own token, that nothing is left, and then erases.

Closing the accounts is the last thing that can be refused, and it closes all of them or none. So a
refused erasure changes nothing.
"""

from collections.abc import Collection

from counterfoil.client import AsyncClient, Retries, errors
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.http.calls import Call
from counterfoil.common.http.problems import found
from counterfoil.customers.customers import store as customers
from counterfoil.customers.customers.model import Customer
from counterfoil.customers.erasure import rules, store
from counterfoil.customers.neighbours import Http

_ONCE_MORE = Retries(attempts=2, seconds=1)
_REASON = "its holder's personal data is being erased"


async def erase(
    pool: Pool, http: Http, ledger: str | None, id: str, may_close: bool, call: Call
) -> Customer:
    """A repeat changes nothing, and gives the same customer."""
    async with transaction(pool) as tx:
        customer = found(await customers.lock(tx, id), f"customer {id}")
        holdings = await store.holdings(tx, id)
        if customer.erased_at or not holdings:
            return await _erase(tx, customer, call)
        if pending := [code for code, is_pending in holdings.items() if is_pending]:
            raise rules.active(f"{pending[0]} is still being opened")
        client = _as_caller(http, ledger, call)
        lease = await store.stop_openings(tx, id)
    try:
        await _see_closed(client, holdings, may_close)
        async with transaction(pool) as tx:
            customer = found(await customers.lock(tx, id), f"customer {id}")
            if not customer.erased_at and await store.holdings(tx, id) != holdings:
                detail = "the erasure took so long that an account was opened; send it again"
                raise Problem("unavailable", detail)
            return await _erase(tx, customer, call)
    finally:
        await store.allow_openings(pool, id, lease)


async def _erase(tx: Connection, customer: Customer, call: Call) -> Customer:
    if not customer.erased_at:
        customer = await customers.erase(tx, customer.id)
        await customers.record_changes(tx, (customer, call.actor, call.traceparent))
    return customer


def _as_caller(http: Http, url: str | None, call: Call) -> AsyncClient:
    if url is None:
        raise Problem("unavailable", "erasure needs COUNTERFOIL_URLS__LEDGER to be set")
    token = call.headers[b"authorization"].partition(b" ")[2].decode()
    return AsyncClient(url, token, timeout=10, retries=_ONCE_MORE, http=http())


async def _see_closed(ledger: AsyncClient, codes: Collection[str], may_close: bool) -> None:
    try:
        while unclosed := await _unclosed(ledger, codes, may_close):
            try:
                await ledger.accounts.close_together(unclosed, reason=_REASON)
                return
            except errors.AccountClosed:  # by another request, so there are fewer to close now
                continue
    except (errors.Unauthorized, errors.Forbidden) as error:
        raise Problem(error.code, f"the ledger refused: {error.detail}") from None
    except errors.PaymentsUnderWay as error:
        raise Problem(error.code, error.detail) from None
    except errors.Refused as error:
        raise rules.active(error.detail) from None
    except errors.CounterfoilError:
        raise Problem("unavailable", "the ledger did not answer; nothing was erased") from None


async def _unclosed(ledger: AsyncClient, codes: Collection[str], may_close: bool) -> list[str]:
    """The accounts to close. Money may wait in suspense even for an account that is closed."""
    accounts = [await ledger.accounts.get(code) for code in codes]
    for code in codes:
        rules.check_no_payments(code, await ledger.accounts.payments_under_way(code))
    unclosed = [account for account in accounts if account.status != "closed"]
    rules.check_settled(unclosed, may_close)
    return [account.code for account in unclosed]
