"""The ledger's reports: what each is called, and what it can be asked."""

from collections.abc import Iterable
from dataclasses import dataclass

from counterfoil.client import errors
from counterfoil.client.answers.close import TrialLine
from counterfoil.client.routes.reports import ReportName
from counterfoil.readmodel.console.templates import words


@dataclass(frozen=True)
class Kind:
    """One that is `over_period` has a first day. One that has `headings` takes a depth."""

    name: ReportName
    title: str
    about: str
    over_period: bool = False
    headings: bool = False


KINDS = (
    Kind("balance-sheet", "Balance sheet", "Assets, liabilities and equity.", headings=True),
    Kind("profit-and-loss", "Profit and loss", "Revenue less expenses.", True, headings=True),
    Kind("trial-balance", "Trial balance", "Each heading's debit or credit.", headings=True),
    Kind("float-cover", "Float cover", "The money at banks and rails, against all that is owed."),
    Kind("fx-exposure", "FX exposure", "How long or short the bank is of each currency."),
    Kind("reserve", "Reserve", "The reserve that is held, against what deposits require."),
    Kind("interest-margin", "Interest margin", "Net interest on deposits, day by day.", True),
)

_TYPES = ("asset", "liability", "equity", "revenue", "expense")
_CAPTIONS = {
    "liability.customer": "Customer deposits",
    "asset.overdrawn.customer": "Customer overdrafts",
    "asset.loan": "Loans to customers",
    "equity.fx_position": "FX position",
    "asset": "Assets",
    "liability": "Liabilities",
    "expense": "Expenses",
}


def kind_named(name: str) -> Kind:
    for kind in KINDS:
        if kind.name == name:
            return kind
    raise errors.NotFound("there is no such report", status=404)


def in_chart_order(lines: Iterable[TrialLine]) -> list[TrialLine]:
    return sorted(lines, key=lambda line: _TYPES.index(line.heading.partition(".")[0]))


def caption(heading: str) -> str:
    """`asset.float.bank.EUR` is "Float: bank"."""
    stem = heading.rpartition(".")[0] or heading
    names = stem.split(".")
    return _CAPTIONS.get(stem) or words(": ".join(names[1:] or names))
