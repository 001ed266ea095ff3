"""How the business day, products, interest and loans are shown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from counterfoil.cli.tables import print_fields, print_table

if TYPE_CHECKING:
    from counterfoil.client.answers import Headroom
    from counterfoil.client.answers.days import Accrual, Calendar, Product
    from counterfoil.common.messages.customers import Loan


def percent(fraction: str | None) -> str | None:
    from decimal import Decimal

    from counterfoil.common.money import canonical

    return fraction and canonical(format(Decimal(f"{fraction}e2"), "f")) + "%"


def calendar(it: Calendar) -> None:
    print_fields(
        {
            "Business day": it.date,
            "Finished through": it.finished_through or "none",
            "Closed through": it.closed_through or "none",
        }
    )


def product(it: Product) -> None:
    products([it])
    print()
    print_table(
        ["From", ">Rate", "Set by", "Set at"],
        ([r.starts, percent(r.annual_rate), r.actor, r.set_at] for r in it.rates),
    )


def products(them: Iterable[Product]) -> None:
    print_table(
        ["Product", "Kind", ">Rate", "Posted", "Day count"],
        ([p.code, p.kind, percent(p.annual_rate), p.cycle, p.day_count] for p in them),
    )


def accrual(it: Accrual) -> None:
    print_fields(
        {
            "Account": it.account,
            "Product": it.product,
            "Since": it.since,
            "Through": it.through if it.through >= it.since else "no day yet",
            "Posted": it.posted,
            "Accrued": f"{it.accrued} (exactly {it.accrued_exactly})",
        }
    )


def loan(it: Loan) -> None:
    print_fields(
        {
            "Loan": it.id,
            "Status": it.status,
            "Cause": it.code and f"{it.code}: {it.detail}",
            "Lent": f"{it.amount} {it.currency}",
            "Product": it.product,
            "Account": it.account,
            "Paid into": it.destination,
            "Payout": it.payout,
            "Customer": it.customer,
            "Approved": it.created_at,
            "By": it.actor,
        }
    )


def loans(them: Iterable[Loan]) -> None:
    print_table(
        ["Loan", "Approved", "Status", ">Lent", "Product", "Account", "Code"],
        ([n.id, n.created_at, n.status, n.amount, n.product, n.account, n.code] for n in them),
    )


def headroom(it: Headroom) -> None:
    print_fields(
        {
            "Currency": it.currency,
            "Deposits": it.deposits,
            "Required reserve": f"{it.required_reserve} ({percent(it.reserve_ratio)})",
            "Reserve held": it.reserve,
            "Loans": it.loans,
            "Overdrafts": it.overdrafts,
            "Headroom": it.headroom,
            "As of": it.as_of or "not known",
            "Settled": "yes" if it.settled else "no: the read model is catching up",
        }
    )
