from collections.abc import Sequence

from counterfoil.client.answers import Account
from counterfoil.common.chart import LOAN_PREFIX
from counterfoil.common.errors import Problem
from counterfoil.common.money import parse_written


def check_settled(accounts: Sequence[Account], may_close: bool) -> None:
    """Of the accounts that are not closed. Only a closed one can never hold money again."""
    for it in accounts:
        if parse_written(it.posted)[0] or parse_written(it.held)[0]:
            state = "is a loan that owes" if it.code.startswith(LOAN_PREFIX) else "holds"
            held = f", with {it.held} on hold" if parse_written(it.held)[0] else ""
            raise active(f"{it.code} {state} {it.posted} {it.currency}{held}; settle it first")
        if it.status != "open":
            raise active(f"{it.code} is frozen; unfreeze it first")
    if accounts and not may_close:
        raise active(f"{accounts[0].code} is empty but not closed; close it first")


def check_no_payments(code: str, under_way: Sequence[str]) -> None:
    if under_way:
        detail = f"{code} has payments under way, such as {under_way[0]}; wait until they end"
        raise Problem("payments_under_way", detail)


def active(why: str) -> Problem:
    return Problem("customer_active", why)
