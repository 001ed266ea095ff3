"""Gives accounts a product, as they open or later. An account has one for good."""

from collections.abc import Sequence

from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection
from counterfoil.common.errors import Problem
from counterfoil.ledger.interest import products, rules


async def check(tx: Connection, wanted: Sequence[tuple[str, str | None]]) -> list[Problem | None]:
    """For each account, why it cannot have the product that it wants."""
    known = await products.find(tx, {product for _, product in wanted if product})
    reserves = await products.reserves(tx)

    def problem(code: str, product: str) -> Problem | None:
        kind = known[product].kind if product in known else None
        if found := rules.check_account(code, product, kind):
            return found
        if kind == "reserve" and (other := reserves.setdefault(currency_of(code), code)) != code:
            return Problem("wrong_product", f"{other} is that currency's reserve already")
        return None

    return [problem(code, product) if product else None for code, product in wanted]
