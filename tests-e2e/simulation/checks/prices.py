"""The corridors and rates that staff set, and the prices that follow from them."""

from fractions import Fraction

from simulation.checks.money import down, up


def settings(history, path):
    """The accepted requests to a path of the payments service, oldest first."""
    return [r for r in history.requests if r.path == path and r.accepted]


def in_force(history, path, began, ended, **fields):
    """Each setting that may have been in force at some time between two moments, or None."""
    fitting = [
        each
        for each in settings(history, path)
        if all(each.body.get(name) == value for name, value in fields.items())
    ]
    before = [each.body for each in fitting if each.answered < began]
    during = [each.body for each in fitting if began <= each.answered and each.sent <= ended]
    return [before[-1] if before else None, *during]


def fee(corridor, amount):
    rules = corridor["fees"] if corridor else ()
    return sum(Fraction(r["fixed"]) + Fraction(r["percent"]) * amount / 100 for r in rules)


def customers_rate(rate):
    return Fraction(rate["rate"]) * (1 - Fraction(rate["spread_percent"]) / 100)


def totals_with_fee_on_top(history, instruction, ended):
    """What a payout without a quote may cost its sender. It is empty if its corridor was closed."""
    amount, pair = (
        Fraction(instruction.amount),
        {"source_currency": "EUR", "destination_currency": "EUR"},
    )
    corridors = in_force(
        history, "corridors", instruction.asked_at, ended, rail=instruction.rail, **pair
    )
    return {amount + up(fee(c, amount), "EUR") for c in corridors if c is None or c["enabled"]}


def quoted(history, instruction, source_currency):
    """A quote's amount less its fees, and what that delivers. None if it has no price."""
    quote, amount = instruction.quote, Fraction(instruction.amount)
    pair = {"source_currency": source_currency, "destination_currency": quote["currency"]}
    moments = quote["sent"], quote["sent"]
    corridor, *_ = in_force(history, "corridors", *moments, rail=instruction.rail, **pair)
    if not (corridor and corridor["enabled"]):
        return None
    net = down(amount - fee(corridor, amount), source_currency)
    if source_currency == quote["currency"]:
        return net, net
    rate, *_ = in_force(history, "rates", *moments, **pair)
    return net, down(net * customers_rate(rate), quote["currency"])
