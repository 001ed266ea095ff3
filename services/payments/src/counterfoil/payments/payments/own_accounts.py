"""A payout to one of our own customers is paid within the bank, and never leaves by a rail."""

from counterfoil.common.chart import currency_of
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.messages.payments import Payment
from counterfoil.common.regions import home_of
from counterfoil.payments import chart
from counterfoil.payments.payments.model import Order
from counterfoil.payments.rails.model import Party


def redirect(payout: Order | Payment, payee: Party, directory: Directory) -> bool:
    """Make the payout an internal payment if its payee's account is ours, and say if it is."""
    if payout.kind != "payout" or not payee.account:
        return False
    account = directory.payee(payee.account, payee.bank, currency_of(payout.destination))
    if account is None:
        return False
    settings = directory.settings
    home = home_of(account, settings.regions) or settings.region
    payout.kind, payout.destination = "internal", account
    payout.rail = None if home == settings.region else chart.rail_to(home)
    return True


def check_distinct(payment: Order | Payment) -> None:
    """A redirected payout may turn out to name the account that pays."""
    if payment.source == payment.destination:
        raise Problem("same_account", "the payee's account is the one that pays")
