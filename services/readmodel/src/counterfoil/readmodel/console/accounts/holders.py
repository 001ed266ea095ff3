"""Between accounts and the customers who hold them."""

from collections.abc import Iterable

from counterfoil.client import AsyncClient, errors
from counterfoil.client.answers import Holder
from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX
from counterfoil.common.tabular.cells import quoted
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.visit import attempt

_MOST = 100


async def holders_of(bank: AsyncClient, codes: Iterable[str]) -> dict[str, Holder]:
    """In one call. A page shows the bare code of any that is left out, or if the call fails."""
    theirs = [c for c in dict.fromkeys(codes) if c.startswith((CUSTOMER_PREFIX, LOAN_PREFIX))]
    found = await attempt(bank.customers.holders(theirs[:_MOST])) if theirs else []
    return {holder.account: holder for holder in found} if isinstance(found, list) else {}


async def code_for(bank: AsyncClient, text: str) -> str:
    """From a code, an account number with or without its sort code, or an IBAN."""
    if code := typed.account_code(text):
        return code
    if found := await bank.customers.holders(number=text[:200]):
        return found[0].account
    raise errors.InvalidRequest(f"no account here has the number, IBAN or code {quoted(text)}")
