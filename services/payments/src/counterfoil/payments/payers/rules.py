"""Which name a payment goes out under. No I/O."""

import re

from counterfoil.common.chart import CUSTOMER_PREFIX
from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.latin import transliterate
from counterfoil.payments.rails.model import Parties, Party, Rail

NAME_REQUIRED = "payer_name_required"

# The customers service gives its accounts a region's prefix and eight digits.
_NUMBERED = re.compile(rf"{re.escape(CUSTOMER_PREFIX)}[A-Z]*[0-9]{{8}}\.[^.]+")
_LONGEST_NAME = 140


def may_have_holder(account: str) -> bool:
    return _NUMBERED.fullmatch(account) is not None


def our_side(kind: str, parties: Parties) -> Party:
    """A refund keeps the parties of the payment that it sends back, where we were the payee."""
    return parties.payee if kind == "refund" else parties.payer


def check_given_name(
    rail: Rail | None, kind: str, account: str, parties: Parties | None
) -> Problem | None:
    """Refuse what is certain to fail. An account that may have a holder is looked up later."""
    if rail is None or not rail.names_payer or parties is None or may_have_holder(account):
        return None
    return name_payer(account, our_side(kind, parties).name, None)[1]


def name_payer(
    account: str, given: str | None, holder: str | None
) -> tuple[str | None, Problem | None]:
    """The payer's name, or why there is none. With neither, the payer is the bank itself."""
    if not account.startswith(CUSTOMER_PREFIX):
        return None, None
    name = given if holder is None else holder
    if latin := transliterate(name or ""):
        # A holder's name may be longer than a bank message allows.
        return (name if len(latin) <= _LONGEST_NAME else latin[:_LONGEST_NAME].rstrip()), None
    if holder is not None:
        detail = (
            f"the name of the holder of {account} is lost or has no letters; amend the customer"
        )
    else:
        detail = (
            f"{account} has no holder, so give the payer's name: "
            "`customer_name`, or in a file the debtor's name"
        )
    return None, Problem(NAME_REQUIRED, detail)
