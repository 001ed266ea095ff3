"""The journals to import, kept in a temporary file so that the user's files are parsed only once.

What is checked is therefore what is posted, even if a file changes meanwhile. Memory holds one key
a journal.
"""

import pickle
from collections.abc import Iterator
from typing import IO, Any

from counterfoil.cli.importing import identity
from counterfoil.cli.importing.chart import Chart
from counterfoil.cli.importing.model import Journal, Line, Options, Progress
from counterfoil.common.tabular.cells import BrokenFile, Unreadable, quoted

MAX_JOURNALS = 10_000_000
MAX_TABLES = 1000

# A key's mark is its table's number; then, if the file gave an id, its row and its stamp.
_ROW, _STAMP = 10, 36
_TABLE_MASK, _ROW_MASK = 2**_ROW - 1, 2 ** (_STAMP - _ROW) - 1
POSTED = -1

_CHUNK_WEIGHT = 4 * 2**20
_LINE_WEIGHT = 100


class Plan:
    def __init__(self, chart: Chart, spool: IO[bytes], options: Options, show: Progress) -> None:
        self.chart = chart
        self.tables: list[str] = []
        self.marks: dict[bytes, int] = {}
        # Ids to use in place of those whose first attempt was refused.
        self.retries: dict[bytes, str] = {}
        # Rows' own UUIDv8 ids. Only the ledger that they were exported from has them.
        self.derived_ids: dict[bytes, str] = {}
        # The table, row and account of opening balances that are zero or blank.
        self.empty_openings: dict[bytes, tuple[str, int, str]] = {}
        self.exports: set[str] = set()
        # For an export's reversals, the id that the file gives the original.
        self.reverses: dict[bytes, str] = {}
        self.repeated = 0
        self._has_uuids = False
        self._spool = spool
        self._source = options.source
        self._batch_size = options.batch_size
        self._show = show
        self._table = 0
        self._file = ""
        self._first_of_file = 0
        self._chunk: list[Journal] = []
        self._weight = 0
        self._offsets: list[tuple[int, int]] = []
        self._twins: dict[bytes, int] = {}

    def begin(self, file: str, table: str, *, is_export: bool) -> None:
        """A file's tables of history must come one after another."""
        self.flush()
        self._table = len(self.tables)
        self.tables.append(table)
        if is_export:
            self.exports.add(table)
        if file != self._file:
            self._file, self._first_of_file = file, self._table
            self._twins.clear()

    def add(
        self,
        row: int,
        label: str,
        day: str | None,
        lines: tuple[Line, ...],
        fields: dict[str, Any] | None,
        reverses: str = "",
    ) -> None:
        """`label` is the journal's id in the file, if it has one."""
        if not label:
            key = self._by_meaning(day, lines, fields)
        elif len(label) > 200 or "\0" in label:
            raise Unreadable(f"the id {quoted(label)} has a NUL or more than 200 characters")
        elif identity.is_uuid(label):
            label, self._has_uuids = label.lower(), True
            key = self._by_id(identity.key_of("uuid", label), row, label, day, lines)
            if label[14] == "8":
                self.derived_ids[key] = label
                fields = _with_label(fields, label)
            else:
                fields = {**(fields or {}), "id": label}
        else:
            key = identity.key_of("id", self._source, identity.plain(label))
            key = self._by_id(key, row, label, day, lines)
            fields = _with_label(fields, label)
        if reverses:
            self.reverses[key] = reverses
        self._keep(row, key, day, lines, fields)

    def add_opening(self, row: int, day: str, lines: tuple[Line, ...], code: str) -> None:
        """An account has one opening balance, so a corrected one cannot be added to the first."""
        key = self._by_id(self._opening_key(code), row, code, day, lines)
        self._keep(row, key, day, lines, {"kind": "opening_balance"})

    def add_empty_opening(self, row: int, code: str) -> None:
        """Posts nothing, but must not stand where an earlier import posted a balance."""
        self.empty_openings[self._opening_key(code)] = self.tables[self._table], row, code

    def flush(self) -> None:
        if self._chunk:
            self._offsets.append((self._table, self._spool.seek(0, 2)))
            pickle.dump(self._chunk, self._spool, pickle.HIGHEST_PROTOCOL)
            self._chunk, self._weight = [], 0
            self._show("Reading", len(self.marks), None)
            if len(self.marks) > MAX_JOURNALS:
                raise BrokenFile(None, f"one import takes at most {MAX_JOURNALS:,} journals")

    def chunks(self) -> Iterator[tuple[str, list[Journal]]]:
        """In order, each from one table."""
        for table, offset in self._offsets:
            self._spool.seek(offset)
            yield self.tables[table], pickle.load(self._spool)

    def pending(self) -> Iterator[tuple[str, list[Journal]]]:
        marks = self.marks
        any_posted = POSTED in marks.values()
        for table, chunk in self.chunks():
            if any_posted:
                chunk = [journal for journal in chunk if marks[journal[1]] != POSTED]
            if chunk:
                yield table, chunk

    def first_ids(self) -> Iterator[str]:
        """Any run that has met one of these journals has given one of these ids an outcome."""
        yield from map(identity.id_of, self.marks)
        yield from self.derived_ids.values()
        if self._has_uuids:
            for _, chunk in self.chunks():
                yield from (fields["id"] for *_, fields in chunk if fields and "id" in fields)

    def key_of(self, id: str) -> bytes | None:
        """The key of the planned journal that has this id in the ledger, if there is one."""
        key = identity.key_in(id)
        if key not in self.marks and self._has_uuids:
            key = identity.key_of("uuid", id)
        return key if key in self.marks else None

    def stated(self, key: bytes) -> tuple[str, int, int] | None:
        """The table, row and stamp of a pending journal whose file gives its id."""
        mark = self.marks[key]
        if mark <= _TABLE_MASK:
            return None
        return self.tables[mark & _TABLE_MASK], mark >> _ROW & _ROW_MASK, mark >> _STAMP

    def _opening_key(self, code: str) -> bytes:
        return identity.key_of("opening", self._source, code)

    def _keep(
        self,
        row: int,
        key: bytes,
        day: str | None,
        lines: tuple[Line, ...],
        fields: dict[str, Any] | None,
    ) -> None:
        if not key:
            self.repeated += 1
            return
        self._chunk.append((row, key, day, lines, fields))
        self._weight += _LINE_WEIGHT * len(lines)
        if fields and "metadata" in fields:
            for text in fields["metadata"].values():
                self._weight += _LINE_WEIGHT + len(text)
        if len(self._chunk) >= self._batch_size or self._weight > _CHUNK_WEIGHT:
            self.flush()

    def _by_meaning(
        self, day: str | None, lines: tuple[Line, ...], fields: dict[str, Any] | None
    ) -> bytes:
        """The key, or nothing if an earlier file has the journal."""
        accounts, marks = self.chart.accounts, self.marks
        if len(lines) == 2:
            (debit, units), (credit, _) = lines
            entries: object = (accounts[debit].code, accounts[credit].code, units)
        else:
            entries = sorted((accounts[number].code, units) for number, units in lines)
        key = identity.key_of(self._source, day, entries, fields and identity.plain_fields(fields))
        mark = marks.get(key)
        if mark is not None and mark >= self._first_of_file:
            self._twins[key] = twin = self._twins.get(key, 0) + 1
            key = identity.key_of("twin", key.hex(), twin)
            mark = marks.get(key)
        marks[key] = self._table
        return key if mark is None else b""

    def _by_id(
        self, key: bytes, row: int, label: str, day: str | None, lines: tuple[Line, ...]
    ) -> bytes:
        stamp = identity.stamp(day, lines)
        mark = self.marks.get(key)
        if mark is not None:
            table, first = mark & _TABLE_MASK, mark >> _ROW & _ROW_MASK
            if table == self._table:
                raise Unreadable(f"the id {quoted(label)} was already used on row {first}")
            if mark >> _STAMP != stamp:
                raise Unreadable(
                    f"{quoted(label)} has another date, account or amount in "
                    f"{self.tables[table]}, row {first}"
                )
        self.marks[key] = stamp << _STAMP | row << _ROW | self._table
        return key if mark is None else b""


def _with_label(fields: dict[str, Any] | None, label: str) -> dict[str, Any]:
    """Keeps the file's id with the journal, if its metadata has room."""
    if not fields:
        return {"metadata": {"import_id": label}}
    metadata = fields.get("metadata", {})
    if len(metadata) == 50:
        return fields
    return fields | {"metadata": {"import_id": label} | metadata}
