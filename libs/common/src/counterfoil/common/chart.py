"""The chart of accounts. A code such as `liability.customer.10000001.EUR` describes itself.

Its first part is the account's type and its last the currency. A balance is counted on the type's
normal side: a debit raises an asset, and a credit raises a liability. What a customer holds with
us is therefore a liability with a positive balance.
"""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from counterfoil.common.fields import MustBe
from counterfoil.common.money import CURRENCY_PATTERN

Direction = Literal["debit", "credit"]

_NORMAL_SIDE: dict[str, Direction] = {
    "asset": "debit",
    "expense": "debit",
    "liability": "credit",
    "equity": "credit",
    "revenue": "credit",
}

CUSTOMER_PREFIX = "liability.customer."
FLOAT_PREFIX = "asset.float."

AccountCode = Annotated[
    str,
    StringConstraints(
        pattern=rf"^({'|'.join(_NORMAL_SIDE)})(\.[A-Za-z0-9_-]+)+\.{CURRENCY_PATTERN}$",
        max_length=200,
    ),
    MustBe(
        "an account code of at most 200 characters such as asset.float.bank.EUR: a type "
        f"({', '.join(_NORMAL_SIDE)}), names of letters, digits, '_' or '-', then a currency"
    ),
    Field(examples=["liability.customer.10000001.EUR"]),
]


def type_of(code: str) -> str:
    return code.partition(".")[0]


def currency_of(code: str) -> str:
    return code.rpartition(".")[2]


def normal_side(code: str) -> Direction:
    return _NORMAL_SIDE[type_of(code)]
