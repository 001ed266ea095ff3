"""Beancount's plain-text format, in which a debit is positive.

The file ends by asserting each balance that the ledger holds, so Beancount's checker is an
independent audit of the entries.
"""

import re
from datetime import timedelta
from functools import lru_cache
from hashlib import blake2b
from typing import TextIO

from msgspec import json

from counterfoil.cli.exporting.model import Entry, Turnover
from counterfoil.cli.exporting.snapshot import Snapshot
from counterfoil.common.chart import currency_of, normal_side
from counterfoil.common.money import format_amount

_ROOTS = {
    "asset": "Assets",
    "liability": "Liabilities",
    "equity": "Equity",
    "revenue": "Income",
    "expense": "Expenses",
}
_PLAIN_NAME = re.compile(r"(?!.*--)[a-z0-9][A-Za-z0-9-]*")
_PLAIN_KEY = re.compile(r"[a-z][A-Za-z0-9_-]+")
# Beancount's own keys, and ours.
_RESERVED = {"filename", "lineno", "id", "code", "operation_id", "reverses", "metadata", "forced"}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
# Beancount calculates with this many significant digits.
_PRECISION = 28


async def write(snapshot: Snapshot, file: TextIO) -> list[str]:
    """Returns what the user should know about the file."""
    first, last = await snapshot.span()
    slack = {t.currency: gap for t in await snapshot.turnovers() if (gap := _tolerance(t))}
    file.write('option "title" "Counterfoil"\n')
    for currency, gap in slack.items():
        file.write(f'option "inferred_tolerance_default" "{_commodity(currency)}:{gap}"\n')
    file.write("\n")
    async for account in snapshot.accounts():
        code = account.code
        file.write(f"{first} open {account_name(code)} {_commodity(currency_of(code))}\n")
        file.write(f"  code: {_string(code)}\n{_metadata(account.metadata)}")
    journal = None
    async for entries in snapshot.entries():
        for entry in entries:
            if entry.journal != journal:
                journal = entry.journal
                file.write(_heading(entry))
            amount = format_amount(entry.amount if entry.debit else -entry.amount, entry.decimals)
            commodity = _commodity(currency_of(entry.code))
            file.write(f"  {account_name(entry.code)}  {amount} {commodity}\n")
    file.write("\n")
    async for account in snapshot.accounts():
        currency = currency_of(account.code)
        units = account.balance if normal_side(account.code) == "debit" else -account.balance
        # An assertion holds at the start of its day, and without "~ 0" may be one unit out.
        file.write(
            f"{last + timedelta(days=1)} balance {account_name(account.code)}  "
            f"{format_amount(units, account.decimals)} ~ {slack.get(currency, 0)} "
            f"{_commodity(currency)}\n"
        )
    return [
        f"Sums of {currency} can exceed the {_PRECISION} digits that Beancount calculates with. "
        f"Its amounts are written exactly, but are checked only to within {gap}."
        for currency, gap in slack.items()
    ]


@lru_cache(maxsize=50_000)
def account_name(code: str) -> str:
    """`asset.float.bank.EUR` is `Assets:Float:Bank:EUR`. No two codes get one name."""
    type, *names, currency = code.split(".")
    return ":".join([_ROOTS[type], *(_component(name, currency) for name in names), currency])


def _component(name: str, currency: str) -> str:
    capitalised = name[0].upper() + name[1:]
    # A name like the currency would make a sub-account, which its parent's assertion would count.
    if _PLAIN_NAME.fullmatch(name) and capitalised != currency:
        return capitalised
    legible = capitalised.replace("_", "-")
    digest = blake2b(name.encode(), digest_size=6).hexdigest()
    return f"{'X' if legible[0] == '-' else ''}{legible}--{digest}"


def _commodity(currency: str) -> str:
    return f"{currency}-X" if currency in ("TRUE", "FALSE", "NULL") else currency


def _tolerance(turnover: Turnover) -> str | None:
    """The most that Beancount's rounding can add up to, if it can round at all."""
    lost = len(str(turnover.amount)) - _PRECISION
    return format_amount(turnover.entries * 10**lost, turnover.decimals) if lost > 0 else None


def _heading(entry: Entry) -> str:
    ours = {"id": entry.journal, "operation_id": entry.operation_id, "reverses": entry.reverses}
    lines = "".join(f'  {key}: "{value}"\n' for key, value in ours.items() if value)
    lines += "  forced: TRUE\n" if entry.forced else ""
    return f"\n{entry.day} * {_string(entry.kind)}\n{lines}{_metadata(entry.metadata)}"


def _metadata(text: str | None) -> str:
    """Keys that Beancount cannot spell go together, as JSON, under `metadata`."""
    if not text:
        return ""
    plain, awkward = {}, {}
    for key, value in json.decode(text, type=dict[str, str]).items():
        if _PLAIN_KEY.fullmatch(key) and key not in _RESERVED:
            plain[key] = value
        else:
            awkward[key] = value
    if awkward:
        plain["metadata"] = json.encode(awkward).decode()
    return "".join(f"  {key}: {_string(value)}\n" for key, value in plain.items())


def _string(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
