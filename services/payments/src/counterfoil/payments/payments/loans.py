"""Pays out the loans that the customers service has opened.

No caller can name a loan's account as a source, and the loan fixes its payout's id, so what was
approved is drawn once and nothing more.
"""

from collections.abc import Sequence

from counterfoil.common.errors import Problem
from counterfoil.common.messages.customers import Loan
from counterfoil.payments.payments import store
from counterfoil.payments.payments.model import Order
from counterfoil.payments.payments.saga import Saga


async def pay_out(saga: Saga, loans: Sequence[tuple[Loan, str]]) -> None:
    """Each comes with its traceparent. A repeat is told the outcome again, which was lost."""
    orders = {(order := _order(*each)).id: order for each in loans}
    async with saga.work(may_begin=len(orders)) as work:
        begun = await store.find(work.tx, orders)
        for id, order in orders.items():
            if id in begun:
                await work.tell_lender(begun[id])
            else:
                work.begin(order)


def _order(loan: Loan, traceparent: str) -> Order:
    if loan.payout is None:
        raise Problem("invalid_request", f"loan {loan.id} names no payout")
    return Order(
        *(loan.payout, b"", "loan_payout", loan.account, loan.destination, loan.amount),
        *({"loan": loan.id}, loan.actor, traceparent),
    )
