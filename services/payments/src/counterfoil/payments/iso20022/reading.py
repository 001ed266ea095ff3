"""Reads an ISO 20022 message of any version, with any prefix, bare or in an envelope.

The message is found by its own element, such as `CstmrCdtTrfInitn`, and is read a part at a time:
memory does not grow with the file. No entity is expanded, and no DTD or other file is fetched.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import IO

from lxml import etree
from lxml.etree import _Element as Element

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.decoding import utf8_chunks
from counterfoil.payments.iso20022.parts import Part

MOST_BYTES = 1024 << 20
# Of one part, and of what lies between two. The parser itself stops at 256 levels of nesting.
MOST_PART_BYTES = 1 << 20

KINDS = {
    "CstmrCdtTrfInitn": "pain.001",
    "CstmrPmtStsRpt": "pain.002",
    "CstmrDrctDbtInitn": "pain.008",
    "FIToFIPmtStsRpt": "pacs.002",
    "PmtRtr": "pacs.004",
    "FIToFICstmrCdtTrf": "pacs.008",
    "FICdtTrf": "pacs.009",
    "FIToFIPmtStsReq": "pacs.028",
    "BkToCstmrAcctRpt": "camt.052",
    "BkToCstmrStmt": "camt.053",
    "BkToCstmrDbtCdtNtfctn": "camt.054",
    # The second version of pain.001 named its element so.
    "pain.001.001.02": "pain.001",
}
PARTS = (
    "GrpHdr",
    "PmtInf",
    "CdtTrfTxInf",
    "OrgnlGrpInfAndSts",
    "OrgnlPmtInfAndSts",
    "TxInfAndSts",
    "TxInf",
    # Only where it belongs to the whole message, and not to one transaction.
    "OrgnlGrpInf",
)
_FORMAT = re.compile(r"[a-z]{4}\.[0-9]{3}\.[0-9]{3}\.[0-9]{2}(\.[a-z]{2}\.[0-9]{2})?")
_PLACE = re.compile(r", line \d+, column \d+.*", re.DOTALL)


class Document:
    """`kind` is such as "pain.001", and `format` such as "pain.001.001.03".

    Any step may raise a `Problem`: `malformed_xml`, `unknown_format`, `invalid_message` or
    `too_large`. The file is known to be whole only when `parts` has ended.
    """

    def __init__(
        self, source: IO[bytes], most_bytes: int = MOST_BYTES, names: Iterable[str] = PARTS
    ) -> None:
        self._events = _events(utf8_chunks(source, most_bytes), names)
        for _, element in self._events:
            if local(element) in KINDS:
                break
        else:
            raise Problem("unknown_format", "the XML holds no ISO 20022 payment message")
        if element.getroottree().docinfo.doctype:
            raise Problem("malformed_xml", "the file has a DOCTYPE, which ISO 20022 forbids")
        self._message = element
        self.kind = KINDS[local(element)]
        named = _FORMAT.search(etree.QName(element).namespace or "")
        self.format = named[0] if named and named[0].startswith(self.kind) else self.kind

    def expect(self, *kinds: str) -> None:
        if self.kind not in kinds:
            wanted = " or ".join(kinds)
            raise Problem("unknown_format", f"this is a {self.format} message, not {wanted}")

    def parts(self) -> Iterator[Part]:
        """Each of `PARTS` in order. A `PmtInf` comes before its transactions, and without them."""
        group: Element | None = None
        for element in self.ended():
            parent = element.getparent()
            assert parent is not None
            if parent is not self._message and parent is not group:
                if local(parent) not in PARTS or parent.getparent() is not self._message:
                    raise _out_of_place(element)
                group = parent
                yield flattened(group, _before(element, group))
                del group[: group.index(element)]
            if element is group:
                _only_parts(group)
            else:
                yield flattened(element, element)
            # The parser may still be adding to this element's tail, so it goes next time.
            element.clear(keep_tail=True)
            while (earlier := element.getprevious()) is not None:
                if parent is group:
                    _only_parts([earlier])
                parent.remove(earlier)

    def whole(self) -> Element:
        """The message's element, in place of `parts`. It holds all of the file in memory."""
        for _ in self.ended():
            pass
        return self._message

    def ended(self) -> Iterator[Element]:
        """Each element of `names` as it ends, in place of `parts`. The caller discards them."""
        for event, element in self._events:
            name = local(element)
            if name not in KINDS:
                nested = name == "OrgnlGrpInf" and element.getparent() is not self._message
                if event == "end" and not nested:
                    yield element
            elif element is not self._message:
                cause = "a second message begins; send each in a file of its own"
                raise Problem("invalid_message", f"line {element.sourceline}: {cause}")


def local(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _events(chunks: Iterable[bytes], names: Iterable[str]) -> Iterator[tuple[str, Element]]:
    parser = etree.XMLPullParser(
        ("start", "end"),
        tag=[f"{{*}}{name}" for name in (*KINDS, *names)],
        encoding="utf-8",
        resolve_entities=False,
        # Leave `collect_ids` alone: with it off, libxml2 opens the DTD after all.
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    unbroken = line = 0
    try:
        for chunk in chunks:
            parser.feed(chunk)
            _raise_logged(parser)
            unbroken += len(chunk)
            for event, element in parser.read_events():
                if event == "end":
                    unbroken, line = 0, element.sourceline or 0
                yield event, element
            if unbroken > MOST_PART_BYTES:
                cause = "more than 1 MiB of XML holds no whole header or transaction"
                raise Problem("too_large", f"after line {line}: {cause}")
        parser.close()
        yield from parser.read_events()
    except etree.XMLSyntaxError as error:
        raise _malformed(error.lineno, _PLACE.sub("", error.msg)) from None


def _raise_logged(parser: "etree.XMLPullParser[Element]") -> None:
    """With entities off, lxml only logs an unknown one, such as &nbsp;, and stops reading."""
    for entry in parser.feed_error_log.filter_from_errors():
        raise _malformed(entry.line, entry.message)


def _malformed(line: int | None, cause: str) -> Problem:
    return Problem("malformed_xml", f"line {line}: the XML is broken or cut short: {cause[:200]}")


def _out_of_place(element: Element) -> Problem:
    cause = f"{local(element)[:60]} is out of place"
    return Problem("invalid_message", f"line {element.sourceline}: {cause}")


def _before(element: Element, parent: Element) -> Iterable[Element]:
    return takewhile(lambda child: child is not element, parent)


def _only_parts(elements: Iterable[Element]) -> None:
    """A group's field after its first transaction would be read too late to apply to it."""
    for element in elements:
        if local(element) not in PARTS:
            raise _out_of_place(element)


def flattened(element: Element, children: Iterable[Element]) -> Part:
    """A part that holds these children of the element."""
    part = Part(local(element), element.sourceline or 0, {}, {})
    _flatten(children, "", part)
    return part


def _flatten(elements: Iterable[Element], prefix: str, part: Part) -> None:
    fields = part.fields
    for element in elements:
        name = str(element.tag).rpartition("}")[2]
        path = prefix + name
        if len(path) > 300:
            raise part.fault("has an element whose path is longer than 300 characters")
        if len(element):
            _flatten(element, path + "/", part)
        elif (text := element.text) and (text := text.strip()):
            if path in fields:
                part.repeats.setdefault(path, []).append(text)
                continue
            fields[path] = text
            if name.endswith("Amt") and (currency := element.get("Ccy")):
                fields[path + "/@Ccy"] = currency.strip()
