"""The lines of a statement that is plain text."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from counterfoil.common.errors import Problem
from counterfoil.common.tabular.delimited import MAX_LINE
from counterfoil.payments.statements.model import Entry, Statement
from counterfoil.payments.statements.tally import invalid

ASSUMED = "cp1252"

_CHUNK = 1 << 16
# What other code pages become in Windows-1252: a byte that it lacks, a symbol inside a word, a
# word of nothing but accents, or the two bytes of a letter in UTF-8.
_GARBLED = re.compile(
    r"\ufffd|[A-Za-z][\xa1-\xa6\xa8\xaa\xac\xaf\xb1\xb3\xb6\xb8\xb9\xbc-\xbf\u201a\u201d-\u2021]"
    r"[A-Za-z\xc0-\xff]|[\xc0-\xff]{4}|[\xc2\xc3][\xa1-\xbf]"
)
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(source: IO[bytes], named: str | None) -> str:
    """Banks' older exports name no encoding. Their figures are ASCII, whichever it is."""
    source.seek(0)
    head = source.read(4)
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if named:
        return named
    if head.count(0) == 2:
        return "utf-16-le" if head[0] else "utf-16-be"
    source.seek(0)
    try:
        for _ in codecs.iterdecode(iter(lambda: source.read(_CHUNK), b""), "utf-8"):
            pass
    except UnicodeError:
        return ASSUMED
    return "utf-8"


def doubting(items: Iterator[Entry | Statement]) -> Iterator[Entry | Statement]:
    """Adds a problem to each statement whose text shows that the assumed encoding is wrong."""
    garbled: dict[int, int] = {}
    for item in items:
        if isinstance(item, Entry):
            if _GARBLED.search(f"{item.counterparty} {item.remittance} {item.references}"):
                garbled.setdefault(item.statement, item.line)
        elif line := garbled.pop(item.index, None):
            item.problems += (
                f"line {line}: the file is not UTF-8, and its letters look wrong as Windows-1252; "
                'give a profile its "encoding", such as "cp1250" or "cp852"',
            )
        yield item


def lines(source: IO[bytes], encoding: str) -> Iterator[str]:
    """From the start, each ending in a line feed but the last. Several may be read at once."""
    # Five bytes mean nothing in Windows-1252, and are letters in other code pages.
    decoder = codecs.getincrementaldecoder(encoding)(
        "replace" if encoding == "cp1252" else "strict"
    )
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    position, line, rest = 0, 1, ""
    while True:
        source.seek(position)
        chunk = source.read(_CHUNK)
        position += len(chunk)
        try:
            text = rest + newlines.decode(chunk, final=not chunk)
        except UnicodeError:
            cause = (
                f'the text is not {encoding}; save it as UTF-8, or give a profile its "encoding"'
            )
            raise invalid(f"at or after line {line}", cause) from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise invalid(f"line {line}", "the file is not text: it holds a zero byte")
        *whole, rest = text.split("\n")
        line += len(whole)
        for each in whole:
            yield each + "\n"
        if len(rest) > MAX_LINE:
            raise Problem("too_large", f"line {line}: it has more than {MAX_LINE:,} characters")
        if not chunk:
            yield from filter(None, [rest])
            return
