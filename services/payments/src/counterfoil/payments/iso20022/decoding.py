"""Turns an XML file, however an editor saved it, into UTF-8 for the parser."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from counterfoil.common.errors import Problem

CHUNK = 32 * 1024

# An editor that saves in another encoding leaves the declaration as it was, so these come first.
_SIGNS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (b"<\x00", "utf-16-le"),
    (b"\x00<", "utf-16-be"),
)
_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]{1,40})["']""")
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")


def utf8_chunks(source: IO[bytes], most_bytes: int) -> Iterator[bytes]:
    """The text without its declaration, which may be wrong or follow a blank line."""
    chunk = source.read(CHUNK)
    encoding = _encoding(chunk)
    if not chunk.decode(encoding, errors="replace").lstrip().startswith("<"):
        cause = "this is not XML, which begins with <; no other format is read here"
        raise Problem("malformed_xml", f"line 1: {cause}")
    decoder = codecs.getincrementaldecoder(encoding)()
    size, line = 0, 1
    while True:
        first, size = size == 0, size + len(chunk)
        if size > most_bytes:
            raise Problem("too_large", f"the file is larger than {most_bytes >> 20} MiB")
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            cause = f"the text is not {encoding.removesuffix('-sig').upper()}"
            advice = "save the file as UTF-8, or name its encoding in the XML declaration"
            raise Problem("malformed_xml", f"line {line}: {cause}; {advice}") from None
        if not chunk:
            return
        line += text.count("\n")
        yield (_undeclared(text) if first else text).encode()
        chunk = source.read(CHUNK)


def _encoding(head: bytes) -> str:
    if not head.strip():
        raise Problem("malformed_xml", "the file is empty")
    for sign, encoding in _SIGNS:
        if head.startswith(sign):
            return encoding
    declared = _DECLARED.match(head)
    name = declared[1].decode() if declared else "utf-8"
    try:
        # A declaration that could be read as ASCII is wrong if it says UTF-16.
        return name if "<?xml".encode(name) == b"<?xml" else "utf-8"
    except (LookupError, UnicodeError):
        raise Problem("malformed_xml", f"line 1: {name} is not a known encoding") from None


def _undeclared(text: str) -> str:
    found = _DECLARATION.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :] if found else text
