"""A proposed journal's lines, as read from a form."""

import re
from collections.abc import Sequence

from counterfoil.client import errors
from counterfoil.client.items import NewEntry, credit, debit
from counterfoil.common.chart import currency_of
from counterfoil.common.messages.commands import MAX_ENTRIES
from counterfoil.common.tabular.cells import quoted
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.visit import Fields

_ENTRY = re.compile(r"\bentries[.\[](\d+)\]?(?:\.(\w+))?")


def read(fields: Fields) -> dict[int, NewEntry]:
    """By their numbers in the form. A blank line is passed over."""
    entries = {}
    for line in range(1, MAX_ENTRIES + 1):
        account, left, right = (fields.get(f"{n}_{line}") for n in ("account", "debit", "credit"))
        if not (account or left or right):
            continue
        if not account:
            raise errors.InvalidRequest(f"line {line} has no account")
        if bool(left) == bool(right):
            raise errors.InvalidRequest(f"give line {line} either a debit or a credit")
        if not (code := typed.account_code(account)):
            raise errors.InvalidRequest(f"line {line}: {quoted(account)} is not an account's code")
        try:
            amount = typed.amount(left or right or "", currency_of(code))
        except errors.InvalidRequest as error:
            raise errors.InvalidRequest(f"line {line}: {error.detail}") from None
        entries[line] = (debit if left else credit)(code, amount)
    if len(entries) < 2:
        raise errors.InvalidRequest("a journal needs at least one debit and one credit")
    return entries


def renumbered(detail: str, lines: Sequence[int]) -> str:
    """The ledger's complaint, with each entry that it names called by its line in the form."""
    return _ENTRY.sub(lambda at: f"line {lines[int(at[1])]} {at[2] or ''}".strip(), detail)
