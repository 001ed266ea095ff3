"""Asks the ledger, with the caller's own token, that nothing is left, and then erases."""

from collections.abc import Collection

from counterfoil.client import AsyncClient, Retries, errors
from counterfoil.common.database import Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.http.calls import Call
from counterfoil.common.http.problems import found
from counterfoil.customers.customers import store as customers
from counterfoil.customers.customers.model import Customer
from counterfoil.customers.erasure import rules, store
from counterfoil.customers.neighbours import Http

_ONCE_MORE = Retries(attempts=2, seconds=1)


async def erase(
    pool: Pool, http: Http, ledger: str | None, id: str, may_close: bool, call: Call
) -> Customer:
    """A repeat changes nothing, and gives the same customer."""
    customer = found(await customers.find(pool, id), f"customer {id}")
    if customer.erased_at:
        return customer
    holdings = await store.holdings(pool, id)
    if pending := [code for code, is_pending in holdings.items() if is_pending]:
        raise rules.active(f"{pending[0]} is still being opened")
    if holdings:
        await _see_closed(_as_caller(http, ledger, call), holdings, may_close)
    async with transaction(pool) as tx:
        customer = found(await customers.lock(tx, id), f"customer {id}")
        if not customer.erased_at:
            if await store.holdings(tx, id) != holdings:
                raise rules.active("an account has just been opened for this customer")
            customer = await customers.erase(tx, id)
            await customers.record_changes(tx, (customer, call.actor, call.traceparent))
    return customer


def _as_caller(http: Http, url: str | None, call: Call) -> AsyncClient:
    if url is None:
        raise Problem("unavailable", "erasure needs COUNTERFOIL_URLS__LEDGER to be set")
    token = call.headers[b"authorization"].partition(b" ")[2].decode()
    return AsyncClient(url, token, timeout=10, retries=_ONCE_MORE, http=http())


async def _see_closed(ledger: AsyncClient, codes: Collection[str], may_close: bool) -> None:
    try:
        accounts = [await ledger.accounts.get(code) for code in codes]
        unclosed = [account for account in accounts if account.status != "closed"]
        rules.check_settled(unclosed, may_close)
        for account in unclosed:
            await _close(ledger, account.code)
    except (errors.Unauthorized, errors.Forbidden) as error:
        raise Problem(error.code, f"the ledger refused: {error.detail}") from None
    except errors.Refused as error:
        raise rules.active(error.detail) from None
    except errors.CounterfoilError:
        raise Problem("unavailable", "the ledger did not answer; nothing was erased") from None


async def _close(ledger: AsyncClient, code: str) -> None:
    try:
        await ledger.accounts.close(code, reason="its holder's personal data is being erased")
    except errors.AccountClosed:  # by another copy of this request
        return
