"""What a payment in one currency will cost, for the page that asks to confirm it.

The payments service decides. This uses the same arithmetic on the same corridors.
"""

from counterfoil.client import AsyncClient, errors
from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.fees import price_on_top
from counterfoil.common.messages.payments import Price


async def preview(bank: AsyncClient, source: str, amount: str, rail: str | None) -> Price | None:
    """None if it is free. With no `rail`, the payment is within the bank."""
    currency = currency_of(source)
    async for corridor in bank.corridors.all(page_size=1000):
        way = corridor.source_currency, corridor.destination_currency, corridor.rail
        if way != (currency, currency, rail):
            continue
        if not corridor.enabled:
            by = f"by {rail}" if rail else "within the bank"
            raise errors.CorridorClosed(f"the corridor for {currency} {by} is closed")
        try:
            return price_on_top(amount, currency, corridor.fees) if corridor.fees else None
        except Problem as problem:
            raise errors.InvalidRequest(problem.detail) from None
    return None


def total(amount: str, price: Price | None) -> str:
    return price.total if price else amount
