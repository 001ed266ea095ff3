"""JSON Lines. Keys are columns, and a journal with a list of `entries` is a row for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from counterfoil.cli.importing.columns import EXPECTED, is_header, read_header, role_of
from counterfoil.cli.importing.files.table import ENCODINGS, Table
from counterfoil.common.tabular.cells import BrokenFile, Number, Row, quoted
from counterfoil.common.tabular.columns import MAX_COLUMNS
from counterfoil.common.tabular.delimited import lines_of

_decode = json.Decoder(float_hook=Number).decode
_encode = json.Encoder(enc_hook=str.__str__).encode
_Record = tuple[int, dict[str, Any]]
# For these an entry's own value wins over its journal's. For the rest, the journal's wins.
_OF_AN_ENTRY = ("account", "direction", "amount", "debit", "credit", "currency")


def read(path: Path, encoding: str) -> Table:
    nested = False
    names: dict[str, Any] = {}
    for number, record in _records(path, encoding):
        nested = nested or "entries" in record
        _by_role(number, record)
        for flat in _entries(number, record) if "entries" in record else (record,):
            names.update(flat)
        if len(names) > MAX_COLUMNS:
            raise BrokenFile(number, f"there are more than {MAX_COLUMNS} different keys")
    if nested:
        names = {name: None for name in names if role_of(name) not in ("debit", "credit")} | (
            dict.fromkeys(("account", "direction", "amount"))
        )
    # One column for each role, however each line spells it.
    header = list({role_of(name) or name: name for name in names}.values())
    if not is_header(header, alone=True):
        raise BrokenFile(None, EXPECTED if names else "the file is empty")
    places = {role_of(name) or name: position for position, name in enumerate(header)}
    at = {name: places[role_of(name) or name] for name in names}

    def rows() -> Iterator[Row]:
        for number, record in _records(path, encoding):
            for flat in _entries(number, record) if nested else (record,):
                row = [""] * len(header)
                for name, value in flat.items():
                    if name not in at:
                        raise BrokenFile(number, f"{name!r} cannot be used beside entries")
                    row[at[name]] = value if isinstance(value, str) else _text(name, value)
                yield number, row

    return Table(str(path), read_header(header, nested=nested), rows, nested=nested)


def _records(path: Path, encoding: str) -> Iterator[_Record]:
    for number, line in enumerate(lines_of(path, encoding, ENCODINGS), 1):
        if line.isspace():
            continue
        try:
            record = _decode(line)
        except (DecodeError, RecursionError) as error:
            raise BrokenFile(number, f"each line must be one JSON object ({error})") from None
        if not isinstance(record, dict):
            raise BrokenFile(number, "each line must be one JSON object")
        yield number, record


def _entries(number: int, record: dict[str, Any]) -> list[dict[str, Any]]:
    shared = dict(record)
    entries = shared.pop("entries", None)
    if entries is None:
        entries = [
            {"account": shared.pop(name), "direction": role_of(name)}
            for name in record
            if role_of(name) in ("debit", "credit")
        ]
    if not (isinstance(entries, list) and entries and all(type(e) is dict for e in entries)):
        raise BrokenFile(number, "give a list of entries, or a debit and a credit account")
    roles = _by_role(number, shared)
    return [_joined(number, entry, shared, roles) for entry in entries]


def _joined(
    number: int, entry: dict[str, Any], shared: dict[str, Any], roles: dict[str, str]
) -> dict[str, Any]:
    flat = dict(shared)
    for role, name in _by_role(number, entry).items():
        if role not in roles:
            flat[name] = entry[name]
        elif role in _OF_AN_ENTRY:
            flat[roles[role]] = entry[name]
        elif role == "date" and entry[name] not in (None, "", shared[roles[role]]):
            raise BrokenFile(number, "an entry has another date than its journal")
    return flat


def _by_role(number: int, record: dict[str, Any]) -> dict[str, str]:
    """The key that gives each role. Two keys for one role are refused."""
    names: dict[str, str] = {}
    for name in record:
        role = role_of(name) or name
        if (first := names.setdefault(role, name)) != name:
            raise BrokenFile(
                number,
                f"the keys {quoted(first)} and {quoted(name)} both give the {role}; rename one",
            )
    return names


def _text(name: str, value: object) -> str:
    if value is None:
        return "none" if role_of(name) == "floor" else ""
    return Number(value) if type(value) is int else _encode(value).decode()
