import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from counterfoil.client import errors
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.system import rules
from counterfoil.readmodel.console.visit import View, Visit, together

Result = TypeVar("Result")

# A little longer than a service gives its own database, and well short of a refresh's patience.
_PATIENCE = 3


def add_pages(site: Site) -> None:
    @site.page("/system")
    async def system(visit: Visit) -> View:
        ask = visit.bank.system
        answers = await together(
            ledger=_promptly(ask.ledger()),
            payments=_promptly(ask.payments()),
            customers=_promptly(ask.customers()),
            readmodel=_promptly(ask.readmodel()),
            relay=_promptly(ask.relay()),
        )
        seen = rules.Seen(**answers)
        return View("system/page.html", answers | {"seen": seen, "concerns": rules.concerns(seen)})


async def _promptly(call: Awaitable[Result]) -> Result:
    try:
        async with asyncio.timeout(_PATIENCE):
            return await call
    except TimeoutError:
        raise errors.ConnectionFailed("the service did not answer in time") from None
