"""What people type into forms and filters. It is taken exactly or refused, and never guessed at."""

import re
from dataclasses import dataclass
from typing import Any, get_args

from counterfoil.client import errors
from counterfoil.common.chart import is_account_code
from counterfoil.common.money import MAX_DECIMALS, canonical, format_amount
from counterfoil.common.tabular.amounts import Amounts
from counterfoil.common.tabular.cells import Unreadable, quoted
from counterfoil.readmodel.console.visit import Fields

_EXPONENT = re.compile(r"[\d.,][eE][-+]?\d")
_IN_DOUBT = "\0"


@dataclass
class _Denomination:
    currency: str
    # The service that owns the currency refuses more decimals than it has.
    decimals: int = MAX_DECIMALS


def amount(text: str, currency: str | None, signed: bool = False) -> str:
    """With either decimal mark, and any usual grouping, where that leaves no doubt."""
    if _EXPONENT.search(text):
        raise errors.InvalidRequest(f"{quoted(text)} is not an amount; write it in full")
    reader = Amounts(None, lambda: (), None, advice=_IN_DOUBT)
    try:
        units = reader.units(text, _Denomination(currency or "the currency chosen"))
    except Unreadable as fault:
        said = _two_readings(text) if str(fault).endswith(_IN_DOUBT) else str(fault)
        raise errors.InvalidRequest(said) from None
    if units < 0 and not signed:
        raise errors.InvalidRequest(f"{quoted(text)} is less than zero")
    return canonical(format_amount(units, MAX_DECIMALS))


def _two_readings(text: str) -> str:
    large, small = re.sub("[.,]", "", text), re.sub(r"[.,](\d+)", r".\g<1>0", text)
    return f"{quoted(text)} can be read in two ways; write {large} or {small}"


def amount_in(fields: Fields, name: str, currency: str | None, signed: bool = False) -> str | None:
    text = fields.get(name)
    return amount(text, currency, signed) if text else None


def currency_in(fields: Fields) -> str | None:
    return (fields.get("currency") or "").upper() or None


def choice_in(fields: Fields, name: str, literal: object) -> Any:
    """One of a `Literal`'s values, or None."""
    if (text := fields.get(name)) not in (None, *get_args(literal)):
        raise errors.InvalidRequest(f"{name} must be one of {', '.join(get_args(literal))}")
    return text


def account_code(text: str) -> str | None:
    """Its type and currency may be in any case. The names between them are case-sensitive."""
    type, _, rest = text.partition(".")
    names, _, currency = rest.rpartition(".")
    code = f"{type.lower()}.{names}.{currency.upper()}"
    return code if is_account_code(code) else None
