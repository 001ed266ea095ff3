from datetime import datetime

from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, id_conflict
from counterfoil.common.messages.commands import OPEN_ACCOUNT, OpenAccount
from counterfoil.common.messages.customers import LOAN_BY_STATUS, LOAN_OPENED, Loan
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.money import canonical, format_amount, parse_written
from counterfoil.customers.accounts.model import CustomerAccount
from counterfoil.customers.loans.model import LoanRequest, Reading


def check_destination(code: str, account: CustomerAccount | None, customer: str) -> None:
    if account is None or account.customer != customer:
        raise Problem("not_borrowers_account", f"{code} is not an account of customer {customer}")
    if account.status != "open":
        raise Problem("not_borrowers_account", f"{code} is not open: it is {account.status}")


def check_reading(reading: Reading, elapsed_ms: int, max_age_ms: int) -> datetime:
    """Its time, if it can be lent on `elapsed_ms` after it was asked for."""
    if reading.as_of is None or reading.lag_ms is None:
        detail = "the read model has not yet heard from every service"
    elif (age := reading.lag_ms + elapsed_ms) > max_age_ms:
        detail = f"the read model's headroom is {age:,} ms old, and {max_age_ms:,} is the limit"
    elif not reading.settled:
        detail = "the read model is missing some of the ledger's events"
    else:
        return reading.as_of
    raise Problem("headroom_unknown", detail)


def check_room(loan: Loan, reading: Reading, lent_since: str) -> None:
    """Both figures have the currency's decimals, unless they are zero."""
    units, decimals = parse_written(loan.amount)
    left = parse_written(reading.headroom)[0] - parse_written(lent_since)[0]
    if units > left:
        room = f"{format_amount(max(left, 0), decimals)} {loan.currency}"
        raise Problem("exceeds_headroom", f"{loan.amount} is more than the {room} left to lend")


def check_repeat(first: Loan, customer: str, request: LoanRequest) -> Loan:
    asked = customer, request.destination, canonical(request.amount), request.product
    if asked != (first.customer, first.destination, canonical(first.amount), first.product):
        raise id_conflict(first.id)
    return first


def payout_of(account: str) -> str:
    return derive_id("loan payout", account)


def command(loan: Loan, region: str, traceparent: str) -> Envelope:
    opening = OpenAccount(code=loan.account, product=loan.product)
    return OPEN_ACCOUNT.wrap(opening, loan.id, region, traceparent)


def event(loan: Loan, traceparent: str) -> Envelope:
    opened = loan.status == "pending" and loan.payout is not None
    type, stage = (LOAN_OPENED, "opened") if opened else (LOAN_BY_STATUS[loan.status], loan.status)
    return type.wrap(loan, f"loan:{loan.id}:{stage}", loan.customer, traceparent)
