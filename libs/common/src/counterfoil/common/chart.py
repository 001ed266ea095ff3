"""The chart of accounts. A code such as `liability.customer.10000001.EUR` describes itself.

Its first part is the account's type and its last the currency. A balance is counted on the type's
normal side: a debit raises an asset, and a credit raises a liability. What a customer holds with
us is therefore a liability with a positive balance.
"""

import re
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
IN_TRANSIT_PREFIX = "liability.in_transit."
LOAN_PREFIX = "asset.loan."
RESERVE_PREFIX = "asset.reserve."
SUSPENSE_PREFIX = "liability.suspense."
FX_PREFIX = "equity.fx_position."
CLEARING_PREFIX = "liability.clearing."

# Services post to these of their own accord, so closing one would leave money unbooked. They are
# all the accounts under a prefix, and those whose code is one of the names and a currency.
SYSTEM_PREFIXES = (
    *("liability.in_transit.", SUSPENSE_PREFIX, CLEARING_PREFIX, FX_PREFIX),
    *("revenue.rounding.", "revenue.fee."),
)
SYSTEM_NAMES = (
    *("expense.interest.deposit", "revenue.interest.loan", "revenue.interest.reserve"),
    *(FLOAT_PREFIX + rail for rail in ("bank", "acquirer")),
)

_CODE = re.compile(rf"({'|'.join(_NORMAL_SIDE)})(\.[A-Za-z0-9_-]+)+\.{CURRENCY_PATTERN}")
_LONGEST_CODE = 200

AccountCode = Annotated[
    str,
    StringConstraints(pattern=f"^{_CODE.pattern}$", max_length=_LONGEST_CODE),
    MustBe(
        "an account code of at most 200 characters such as asset.float.bank.EUR: a type "
        f"({', '.join(_NORMAL_SIDE)}), names of letters, digits, '_' or '-', then a currency"
    ),
    Field(examples=["liability.customer.10000001.EUR"]),
]


def is_account_code(text: str) -> bool:
    return len(text) <= _LONGEST_CODE and _CODE.fullmatch(text) is not None


def customer_account(region_prefix: str, number: str, currency: str) -> str:
    return f"{CUSTOMER_PREFIX}{region_prefix}{number}.{currency}"


def loan_account(region_prefix: str, number: str, currency: str) -> str:
    return f"{LOAN_PREFIX}{region_prefix}{number}.{currency}"


def is_system_account(code: str) -> bool:
    return code.startswith(SYSTEM_PREFIXES) or code.rpartition(".")[0] in SYSTEM_NAMES


def type_of(code: str) -> str:
    return code.partition(".")[0]


def currency_of(code: str) -> str:
    return code.rpartition(".")[2]


def normal_side(code: str) -> Direction:
    return _NORMAL_SIDE[type_of(code)]
