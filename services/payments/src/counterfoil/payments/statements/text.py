"""The lines of a statement that is plain text."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

from counterfoil.common.errors import Problem
from counterfoil.common.tabular.delimited import MAX_LINE
from counterfoil.payments.statements.tally import invalid

_CHUNK = 1 << 16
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
        return "cp1252"
    return "utf-8"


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
