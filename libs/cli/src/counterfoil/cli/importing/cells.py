"""Reads the cells of one table, and reports the rows that cannot be read."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unicodedata import normalize

from msgspec import DecodeError, json
from pydantic import TypeAdapter, ValidationError

from counterfoil.cli.importing.files.table import MAX_ROWS, Table
from counterfoil.cli.importing.identity import is_uuid
from counterfoil.cli.importing.model import PROBLEMS_KEPT, Account, Options, Report
from counterfoil.common.fields import Label, Metadata
from counterfoil.common.tabular.amounts import MARKS, Amounts
from counterfoil.common.tabular.cells import (
    BrokenFile,
    Row,
    Unreadable,
    keyword,
    quoted,
    says_total,
    too_wide,
)
from counterfoil.common.tabular.dates import Dates

_METADATA: TypeAdapter[dict[str, str]] = TypeAdapter(Metadata)
_KIND: TypeAdapter[str] = TypeAdapter(Label)
_SIDES = {"debit": 1, "dr": 1, "d": 1, "credit": -1, "cr": -1, "c": -1}
_AMOUNTS = ("amount", "balance", "floor", "history_floor")
_decode = json.Decoder(dict[str, str | int | bool]).decode


class Cells:
    def __init__(self, table: Table, options: Options, report: Report) -> None:
        self.table = table
        self.at = at = table.columns.at
        self._report = report
        self._keys = list(table.columns.keys.items())
        amounts = _AMOUNTS + (("debit", "credit") if "account" in at else ())
        mark = MARKS.get(options.decimal or "")
        fallback = "." if table.is_export else None
        self.units = Amounts(mark, partial(table.cells, *amounts), fallback).units
        self.dates = Dates(options.dates, partial(table.cells, "date"))
        self.has_fields = bool(self._keys or at.keys() & {"metadata", "kind", "operation_id"})

    def rows(self) -> Iterator[Row]:
        """Those that are not blank, each as wide as the header."""
        width = self.table.columns.width
        for item in self.table.rows():
            number, row = item
            if number > MAX_ROWS:
                raise BrokenFile(number, f"a file has at most {MAX_ROWS:,} rows")
            if len(row) == width and row[0].strip():
                yield item
            elif not "".join(row).strip():
                continue
            elif len(row) <= width:
                yield number, row + [""] * (width - len(row))
            else:
                self.reject(number, Unreadable(too_wide(row, width)))

    def get(self, row: list[str], role: str) -> str:
        return row[self.at[role]] if role in self.at else ""

    def reject(self, number: int, cause: Unreadable, row: list[str] | None = None) -> bool:
        """False if the row that could not be read is only a spreadsheet's line of totals."""
        if isinstance(cause, BrokenFile):
            raise cause
        if row and self._gives_totals(row):
            self.note(number, "gives totals, and was left out")
            return False
        self._report.complain(self.table.name, number, cause)
        if self._report.problem_count >= PROBLEMS_KEPT:
            raise BrokenFile(number, "there are too many problems to read on")
        return True

    def note(self, number: int, text: str) -> None:
        self._report.note(f"{self.table.name}, row {number} {text}.")

    def _gives_totals(self, row: list[str]) -> bool:
        roles = ("account",) if "account" in self.at else ("debit", "credit")
        names = filter(str.strip, (self.get(row, role) for role in roles))
        return all(map(says_total, names)) and any(map(says_total, row))

    def net_debit(self, row: list[str], account: Account, role: str, plus: int) -> int:
        """From two columns, a direction, or a sign. `plus` is 1 if a plain amount is a debit."""
        if role not in self.at:
            debit, credit = row[self.at["debit"]], row[self.at["credit"]]
            if not debit.strip() and not credit.strip():
                raise Unreadable("the amount is missing")
            debited, credited = (
                0 if text.strip() in ("", "-") else self.units(text, account)
                for text in (debit, credit)
            )
            if debited and credited:
                raise Unreadable(f"it has both a debit, {quoted(debit)}, and a credit")
            if debited < 0 or credited < 0:
                raise Unreadable("an amount in a debit or credit column cannot be negative")
            return debited - credited
        units = self.units(row[self.at[role]], account)
        if "direction" not in self.at:
            return units * plus
        direction = row[self.at["direction"]]
        side = _SIDES.get(direction) or _SIDES.get(keyword(direction))
        if side is None:
            raise Unreadable(f"the direction {quoted(direction)} is not debit or credit")
        if units < 0:
            raise Unreadable(f"{quoted(row[self.at[role]])} has both a sign and a direction")
        return units * side

    def metadata(self, row: list[str]) -> dict[str, str]:
        metadata = {}
        if text := self.get(row, "metadata").strip():
            try:
                metadata = {
                    key: value if isinstance(value, str) else json.encode(value).decode()
                    for key, value in _decode(text).items()
                }
            except DecodeError:
                raise Unreadable(
                    f"the metadata {quoted(text)} is not a JSON object of strings"
                ) from None
        for key, position in self._keys:
            if text := row[position].strip():
                metadata[key] = normalize("NFC", text)
        if metadata:
            try:
                _METADATA.validator.validate_python(metadata)
            except ValidationError as error:
                first = error.errors()[0]
                key = "".join(f" {quoted(str(part))}" for part in first["loc"][:1])
                raise Unreadable(f"the metadata{key}: {first['msg']}") from None
        return metadata

    def fields(self, row: list[str]) -> dict[str, Any] | None:
        """A journal's optional fields, as its request has them."""
        fields: dict[str, Any] = {}
        if metadata := self.metadata(row):
            fields["metadata"] = metadata
        if "kind" in self.at and (kind := row[self.at["kind"]].strip()):
            try:
                fields["kind"] = _KIND.validator.validate_python("_".join(kind.lower().split()))
            except ValidationError as error:
                raise Unreadable(f"the kind {quoted(kind)} {error.errors()[0]['msg']}") from None
        if "operation_id" in self.at and (operation := row[self.at["operation_id"]].strip()):
            if not is_uuid(operation):
                raise Unreadable(f"the operation id {quoted(operation)} is not a UUID")
            fields["operation_id"] = operation.lower()
        return fields or None
