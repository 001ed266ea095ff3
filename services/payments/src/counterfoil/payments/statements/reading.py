"""Reads a file of statements in any format, an entry at a time."""

import os
from collections.abc import Iterator
from functools import partial
from typing import IO

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.reading import MOST_BYTES
from counterfoil.payments.statements import camt, csv_rows, mt940, text
from counterfoil.payments.statements.model import Entry, Profile, Statement

_NOT_READ = {
    b"PK\x03\x04": "a workbook or a ZIP archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    b"\x1f\x8b": "compressed; unpack it",
    b"%PDF": "a PDF; ask the bank for camt.053, MT940 or CSV",
}


def read(
    source: IO[bytes], profile: Profile | None = None, currency: str | None = None
) -> Iterator[Entry | Statement]:
    """Each statement's entries in the file's order, and after them the statement itself.

    `source` must be seekable. `currency` is for a CSV that names none and whose profile does not.
    Any step may raise a `Problem`, `invalid_statement` or `too_large`: the file is known to be
    whole only at the end, so keep nothing of one that raised.
    """
    found = None
    try:
        for found in _reader(source, profile or Profile(), currency):
            yield found
    except Problem as problem:
        if problem.code == "too_large":
            raise
        raise Problem("invalid_statement", problem.detail) from None
    if found is None:
        raise Problem("invalid_statement", "the file holds no statement")


def family(source: IO[bytes]) -> str:
    """One of "xml", "mt940" and "csv", by how the file begins. It leaves `source` at its start."""
    source.seek(0)
    head = source.read(1 << 14)
    source.seek(0)
    # What tells them apart is ASCII, whatever the encoding.
    top = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    if top.lstrip().startswith("<"):
        return "xml"
    tags = {found[1][:2] for line in top.splitlines() if (found := mt940.TAG.match(line))}
    return "mt940" if tags & {"20", "25", "60"} else "csv"


def _reader(
    source: IO[bytes], profile: Profile, currency: str | None
) -> Iterator[Entry | Statement]:
    if source.seek(0, os.SEEK_END) > MOST_BYTES:
        raise Problem("too_large", f"the file is larger than {MOST_BYTES >> 20} MiB")
    source.seek(0)
    head = source.read(4)
    for mark, what in _NOT_READ.items():
        if head.startswith(mark):
            raise Problem("invalid_statement", f"the file is {what}")
    kind = family(source)
    if kind == "xml":
        return camt.read(source)
    encoding = text.encoding_of(source, profile.encoding)
    lines = partial(text.lines, source, encoding)
    items = mt940.read(lines()) if kind == "mt940" else csv_rows.read(lines, profile, currency)
    return text.doubting(items) if encoding == text.ASSUMED and not profile.encoding else items
