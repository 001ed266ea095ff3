"""JSON Lines. Keys are columns, and a journal with a list of `entries` is a row for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from counterfoil.cli.importing.columns import EXPECTED, is_header, read_header, role_of
from counterfoil.cli.importing.files.table import (
    MAX_COLUMNS,
    BrokenFile,
    Number,
    Row,
    Table,
    lines_of,
)

_decode = json.Decoder(float_hook=Number).decode
_encode = json.Encoder(enc_hook=str.__str__).encode
_Record = tuple[int, dict[str, Any]]


def read(path: Path, encoding: str) -> Table:
    nested = False
    names: dict[str, Any] = {}
    for number, record in _records(path, encoding):
        nested = nested or "entries" in record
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
    for number, line in enumerate(lines_of(path, encoding), 1):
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
    return [entry | shared for entry in entries]


def _text(name: str, value: object) -> str:
    if value is None:
        return "none" if role_of(name) == "floor" else ""
    return Number(value) if type(value) is int else _encode(value).decode()
