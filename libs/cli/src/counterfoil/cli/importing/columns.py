"""Which column is which, and so what a table holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from unicodedata import normalize

from counterfoil.common.tabular.cells import Unreadable, squeezed
from counterfoil.common.tabular.columns import positions

# These give the date only in a table that has no plainer name for it.
_OTHER_DATES = (
    "booking date, book date, date booked, posting date, post date, posted date, date posted, "
    "transaction date, txn date, entry date, journal date, accounting date"
)
_NAMES = {
    "account": "account, code, account code",
    "amount": "amount, signed amount",
    "balance": "balance, opening balance",
    "credit": "credit, credits, cr, credit account, credit amount",
    "currency": "currency, ccy, asset",
    "date": f"date, effective date, opening date, {_OTHER_DATES}",
    "debit": "debit, debits, dr, debit account, debit amount",
    "decimals": "decimals",
    "description": "description, memo, narration",
    "direction": "direction, side, dr cr, debit credit, d c",
    "floor": "floor",
    "history_floor": "history floor",
    "id": "id, transfer id",
    "journal": "journal, journal id, journal no, journal number, transaction, transaction id",
    "kind": "kind",
    "metadata": "metadata",
    "operation_id": "operation id",
    "reference": "reference, ref",
    "status": "status",
    "type": "type, account type",
    "name": "name, account name",
}
_ROLES = {
    name.replace(" ", ""): role for role, names in _NAMES.items() for name in names.split(", ")
}
_METADATA = "metadata."
_SECOND_CHOICES = set(_OTHER_DATES.replace(" ", "").split(","))


class Holds(IntEnum):
    """In the order of importing."""

    ACCOUNTS = 0
    BALANCES = 1
    TRANSFERS = 2
    ENTRIES = 3


_ACCOUNT = {"account", "type", "currency", "decimals", "floor", "history_floor", "status", "name"}
_JOURNAL = {"date", "currency", "debit", "credit", "amount", "kind", "operation_id", "reference"}
_USED = {
    Holds.ACCOUNTS: _ACCOUNT,
    Holds.BALANCES: _ACCOUNT | {"balance", "debit", "credit", "direction", "date"},
    Holds.TRANSFERS: _JOURNAL | {"id"},
    Holds.ENTRIES: _JOURNAL | {"id", "account", "direction"},
}
_ALWAYS = ("metadata", "description")

EXPECTED = (
    "no header row was found. Accounts need a column named account; opening balances, account and "
    "balance; transfers, debit, credit and amount; entries, journal, account and amount"
)


@dataclass(frozen=True)
class Columns:
    holds: Holds
    at: dict[str, int]
    # Columns that each give one metadata key.
    keys: dict[str, int]
    # The names of the other columns, by position. A name may be blank.
    ignored: dict[int, str]
    width: int


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    name = normalize("NFKC", name).strip()
    if name.lower().startswith(_METADATA):
        return _METADATA + name[len(_METADATA) :]
    return _ROLES.get(squeezed(name))


def is_header(row: Sequence[str], *, alone: bool = False) -> bool:
    """`alone` also accepts a row with only `account`, which could be a line of a title."""
    roles = {role_of(cell) for cell in row if len(cell) < 200} - {None}
    if "account" in roles:
        return alone or len(roles) > 1
    return {"debit", "credit", "amount"} <= roles


def read_header(header: Sequence[str], *, nested: bool = False) -> Columns:
    roles = [role_of(name) for name in header]
    seconds = [n for n, name in enumerate(header) if squeezed(name) in _SECOND_CHOICES]
    if roles.count("date") > len(seconds):
        roles = [None if n in seconds else role for n, role in enumerate(roles)]
    holds = _holds(set(roles), nested)
    # Beside a journal column, an id numbers the row.
    if "journal" in roles:
        dropped = "id" if holds is Holds.ENTRIES or "id" not in roles else "journal"
        roles = [None if r == dropped else "id" if r == "journal" else r for r in roles]
    roles = [r if r in _USED[holds] or (r and r.startswith(_ALWAYS)) else None for r in roles]
    at = positions(header, roles)
    ignored = {n: name.strip() for n, name in enumerate(header) if not roles[n]}
    keys = {
        role.removeprefix(_METADATA): position
        for role, position in sorted(at.items())
        if role.startswith(_METADATA) or role in ("description", "reference", "name")
    }
    return Columns(holds, at, keys, ignored, len(header))


def _holds(roles: Collection[str | None], nested: bool) -> Holds:
    if "account" not in roles:
        return Holds.TRANSFERS
    sided = "debit" in roles or "credit" in roles
    if not sided and "amount" not in roles:
        if "balance" in roles:
            return Holds.BALANCES
        if "journal" in roles or "direction" in roles:
            raise Unreadable("entries need a column named amount, or two named debit and credit")
        return Holds.ACCOUNTS
    if sided and not ("debit" in roles and "credit" in roles):
        raise Unreadable("there must be both a debit and a credit column, or neither")
    if sided and "amount" in roles:
        raise Unreadable("give an entry's amount in one column, or in debit and credit, not both")
    if nested or "journal" in roles or "id" in roles:
        return Holds.ENTRIES
    if sided and "date" not in roles:
        return Holds.BALANCES
    raise Unreadable(
        "entries need a column named journal, to say which rows belong together; "
        "opening balances need one named balance"
    )
