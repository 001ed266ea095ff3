"""Reports never net one customer against another: guarantee 14."""

from fractions import Fraction

from simulation.checks.money import CUSTOMER, effect, up

_RESERVE_RATIO = Fraction(15, 100)


def reports_are_gross(history):
    for name, day, report in history.reports:
        balances = _balances(history, str(day))
        for item in report["items"]:
            for figure, said, right in _FIGURES[name](item, balances):
                yield f"14: {name} on {day} gave {figure} as {said}, against {float(right)}"
    deposits = _positive(balances := _balances(history, str(history.today)), CUSTOMER)
    lent = _positive(balances, "asset.loan.")
    most = deposits - up(deposits * _RESERVE_RATIO, "EUR") - lent
    if (
        Fraction(history.headroom["deposits"]) != deposits
        or Fraction(history.headroom["headroom"]) > most
    ):
        yield f"14: deposits are {float(deposits)}, and the read model says {history.headroom}"


def _balances(history, day):
    so_far = [journal for journal in history.journals if journal["effective_date"] <= day]
    return {code: amount for code, amount in effect(so_far).items() if code.endswith(".EUR")}


def _positive(balances, prefix):
    return sum(
        amount for code, amount in balances.items() if code.startswith(prefix) and amount > 0
    )


def _float_cover(item, balances):
    """Suspense may owe more than its balance shows, so the balances give only the least owed."""
    owed, held = (
        _positive(balances, "liability."),
        sum(v for c, v in balances.items() if c.startswith("asset.float.")),
    )
    if Fraction(item["liabilities"]) < owed:
        yield "liabilities", item["liabilities"], owed
    if Fraction(item["float_surplus"]) > held - owed or (item["covered"] and held < owed):
        yield "the surplus", item["float_surplus"], held - owed


def _reserve(item, balances):
    deposits = _positive(balances, CUSTOMER)
    for figure, right in (
        ("deposits", deposits),
        ("required", up(deposits * _RESERVE_RATIO, "EUR")),
    ):
        if Fraction(item[figure]) != right:
            yield figure, item[figure], right


def _balance_sheet(item, balances):
    lines = [line for line in item["liabilities"]["lines"] if line["basis"] == "posted"]
    said = sum(Fraction(line["amount"]) for line in lines if line["heading"].startswith(CUSTOMER))
    if said != (deposits := _positive(balances, CUSTOMER)):
        yield "deposits", float(said), deposits


_FIGURES = {"float-cover": _float_cover, "reserve": _reserve, "balance-sheet": _balance_sheet}
