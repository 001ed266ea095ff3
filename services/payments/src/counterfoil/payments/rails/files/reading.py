"""Reads and checks a whole file, into a spool of chunks on disk. It blocks, so a thread runs it."""

import pickle
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import IO

from msgspec import msgpack

from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.tabular.cells import BrokenFile, Unreadable
from counterfoil.payments.iso20022.pain001 import Initiation
from counterfoil.payments.iso20022.pain002 import LONGEST_ID
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.files.lists import PaymentList
from counterfoil.payments.rails.files.model import (
    CHUNK_LINES,
    MAX_BYTES,
    MAX_LINES,
    Arrival,
    Findings,
    Line,
    Names,
)
from counterfoil.payments.rails.files.rules import Checker, Faulty, one_line

# How much of each end of a file `looks_whole` needs.
GLIMPSE = 4096

_NOT_TEXT = {
    b"PK\x03\x04": "it is a workbook or a zip archive; send CSV or XML",
    b"\xd0\xcf\x11\xe0": "it is a workbook; save it as CSV",
    b"\x1f\x8b": "it is compressed; send it as it is",
}
_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)
_ELEMENT = re.compile(rb"<([A-Za-z_][\w:.-]*)")


class Spool:
    """Chunks as they will be stored: the first line's number, the size, the lines and the names."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunks = self._lines = 0

    def add(self, checked: list[tuple[Line, Names]]) -> None:
        lines, names = map(msgpack.encode, zip(*checked, strict=True))
        pickle.dump((self._lines + 1, len(checked), lines, names), self._file)
        self._chunks += 1
        self._lines += len(checked)

    def __iter__(self) -> Iterator[tuple[int, int, bytes, bytes]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._chunks))


def read(
    arrival: Arrival, directory: Directory, decimals: Mapping[str, int], spool: Spool
) -> Findings:
    findings = Findings()
    checker = Checker(directory, decimals, arrival.accounts)
    with arrival.path.open("rb") as source:
        try:
            checked = _checked(_reader(arrival, source, decimals), checker, findings)
            while chunk := list(islice(checked, CHUNK_LINES)):
                spool.add(chunk)
        except (Problem, Unreadable) as cause:
            row = f"row {cause.row}: " if isinstance(cause, BrokenFile) and cause.row else ""
            findings.defects.add("FF01", f"{row}{cause}")
    findings.digest, findings.totals = checker.digest, checker.totals
    findings.dated_digest, findings.undated_digest = checker.dated_digest, checker.undated_digest
    findings.debtors = checker.debtors
    return findings


def is_xml(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"<")


def looks_whole(head: bytes, tail: bytes) -> bool:
    """Whether XML closes the element that it began with, or a list ends with a line break."""
    head, tail = head.replace(b"\x00", b""), tail.replace(b"\x00", b"")
    if not is_xml(head):
        return tail.endswith((b"\n", b"\r"))
    root = _ELEMENT.search(_COMMENT.sub(b"", head))
    return bool(root and re.search(rb"</%b\s*>" % re.escape(root[1]), tail))


def is_unfinished_list(path: Path) -> bool:
    """XML that is cut short cannot be read, but a list can, and may end in half an amount."""
    head, tail = _ends_of(path)
    return may_be_list(head) and not looks_whole(head, tail)


def may_be_list(head: bytes) -> bool:
    return bool(head) and not is_xml(head) and not head.startswith(tuple(_NOT_TEXT))


def _ends_of(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        head = file.read(GLIMPSE)
        file.seek(max(0, path.stat().st_size - GLIMPSE))
        return head, file.read()


def _reader(
    arrival: Arrival, source: IO[bytes], decimals: Mapping[str, int]
) -> Initiation | PaymentList:
    head, _ = _ends_of(arrival.path)
    if is_xml(head):
        return Initiation(Document(source, MAX_BYTES))
    for sign, cause in _NOT_TEXT.items():
        if head.startswith(sign):
            raise Unreadable(cause)
    return PaymentList(arrival.path, arrival.encoding, decimals)


def _checked(
    reader: Initiation | PaymentList, checker: Checker, findings: Findings
) -> Iterator[tuple[Line, Names]]:
    findings.format, findings.defects = reader.format, reader.defects
    try:
        for transfer in reader.transfers():
            if reader.count > MAX_LINES:
                raise Unreadable(f"it has more than {MAX_LINES:,} payments; split it")
            try:
                line, names = checker.check(transfer)
            except Faulty as fault:
                reason, cause = fault.args
                findings.defects.add(reason, f"{findings.place} {transfer.line}: {cause}")
                continue
            findings.has_payouts |= line.destination is None
            yield line, names
    finally:
        findings.lines = reader.count
        if isinstance(reader, PaymentList):
            findings.proves_whole, findings.is_short = reader.proves_whole, reader.is_short
            findings.ends_with_total = reader.ends_with_total
        try:
            findings.message_id = one_line(reader.message_id, "message id", LONGEST_ID)
        except Faulty as fault:
            findings.defects.add(*fault.args)
