"""The bank's own accounts that payments pass through. Each is opened when it is first needed."""

from counterfoil.common.chart import CLEARING_PREFIX, FLOAT_PREFIX, FX_PREFIX, SUSPENSE_PREFIX
from counterfoil.common.messages.payments import REGION_RAIL, Payment, peer_of

IN_TRANSIT_PREFIX = "liability.in_transit."


def suspense(currency: str) -> str:
    """It has no floor, so what has happened outside can always be booked."""
    return SUSPENSE_PREFIX + currency


def in_transit(currency: str) -> str:
    return IN_TRANSIT_PREFIX + currency


def fx_position(currency: str) -> str:
    return FX_PREFIX + currency


def rounding(currency: str) -> str:
    return f"revenue.rounding.{currency}"


def float_of(rail: str, currency: str) -> str:
    return f"{FLOAT_PREFIX}{rail}.{currency}"


def clearing(peer: str, currency: str) -> str:
    """What this region owes another. It has no floor, and the other's is its opposite.

    It is a liability, so a payment between regions changes no total of either, even half done.
    """
    return f"{CLEARING_PREFIX}{peer}.{currency}"


def rail_to(peer: str) -> str:
    return REGION_RAIL + peer


def enters_by_float(payment: Payment) -> bool:
    return payment.source == float_of(payment.rail or "", payment.currency)


def forcible(payment: Payment, accounts: list[str]) -> list[str]:
    """Those of these accounts whose floors cannot stop the booking of money that has moved.

    They are the bank's own. A customer's floor always binds, and suspense then stands in.
    """
    own = float_of(payment.rail or "", ""), SUSPENSE_PREFIX, IN_TRANSIT_PREFIX, FX_PREFIX
    return [account for account in accounts if account.startswith(own)]


def needed_by(payment: Payment) -> set[str]:
    price = payment.price
    currencies = {payment.currency, price.currency if price else payment.currency}
    codes = set()
    if price and price.fees:
        codes = {rounding(payment.currency), *(fee.account for fee in price.fees)}
    if len(currencies) > 1:
        codes.update(map(fx_position, currencies))
    if peer := peer_of(payment.rail):
        codes.update(clearing(peer, currency) for currency in currencies)
    if payment.rail:
        codes.update(map(in_transit, currencies), map(suspense, currencies))
        ends = payment.source, payment.destination
        codes.update(end for end in ends if end.startswith(f"{FLOAT_PREFIX}{payment.rail}."))
    return codes
