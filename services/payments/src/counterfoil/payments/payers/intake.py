"""Refuses, before anything is written, a payout that could never name its payer."""

from collections.abc import Mapping, Sequence

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.payments.payers.rules import check_given_name
from counterfoil.payments.payments import store
from counterfoil.payments.payments.model import Order
from counterfoil.payments.rails.model import Rail


async def refuse_nameless(
    pool: Pool, rails: Mapping[str, Rail], orders: Sequence[Order | Problem]
) -> list[Order | Problem]:
    """The repeat of a payment that exists is let through, to get its first answer."""
    refused = {
        at: (order.id, problem)
        for at, order in enumerate(orders)
        if isinstance(order, Order) and order.rail
        if (
            problem := check_given_name(
                rails.get(order.rail), order.kind, order.source, order.parties
            )
        )
    }
    # The lines of a file are checked before they have ids.
    ids = [id for id, _ in refused.values() if id]
    known = await store.find(pool, ids) if ids else {}
    results = list(orders)
    for at, (id, problem) in refused.items():
        if id not in known:
            results[at] = problem
    return results
