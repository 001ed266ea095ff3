"""Checks a pacs message against ISO's XSD.

A version whose XSD is not here, from those of 2019 on, is checked against the newest of its kind.
"""

import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.writing import NAMESPACE

PACKAGED = Path(__file__).parent / "xsd"

_OF_2019 = ("pacs.002.001.10", "pacs.004.001.09", "pacs.008.001.08", "pacs.028.001.03")
_URI = re.compile(r"[\w:/.-]{1,200}", re.ASCII)
_NAMESPACES = re.compile(r"\{[^{}]*:[^{}]*\}")
# libxml2 quotes the faulty value, which may be a name or an account number.
_VALUE = re.compile(r"(The value |: )'.*'( is not | has more | must be )", re.DOTALL)


def check(message: Element, format: str, own: Path | None = None) -> None:
    """`own` is a folder of XSDs that come first. This may take `message` out of its envelope."""
    path = _find(format, own)
    namespace = etree.QName(message).namespace or ""
    if not _URI.fullmatch(namespace):
        raise Problem("unknown_format", "the message's namespace is not one of ISO 20022")
    schema = _compile(path, namespace)
    document = etree.Element(etree.QName(namespace, "Document"))
    document.append(message if path.stem == format else _without_what_changed(message))
    document[0].tail = None
    if not schema.validate(document):
        first = schema.error_log[0]
        cause = _VALUE.sub(r"\1given\2", _NAMESPACES.sub("", first.message))
        raise Problem("invalid_message", f"line {first.line}: not valid {path.stem}: {cause:.400}")


def _without_what_changed(message: Element) -> Element:
    """Versions differ in how they quote the original's remittance and mandate. Neither is read."""
    copy = deepcopy(message)
    for original in copy.findall(".//{*}OrgnlTxRef"):
        etree.strip_elements(original, "{*}RmtInf", "{*}MndtRltdInf")
    return copy


def _find(format: str, own: Path | None) -> Path:
    for folder in (own, PACKAGED):
        if folder and (path := folder / f"{format}.xsd").is_file():
            return path
    kind = format[:8]
    if format == kind:
        raise Problem("unknown_format", f"the message's namespace names no version of {kind}")
    if any(first.startswith(kind) and first <= format for first in _OF_2019):
        return max(PACKAGED.glob(f"{kind}.*.xsd"))
    raise Problem("unknown_format", f"there is no XSD here to check {format} against")


@lru_cache(maxsize=32)
def _compile(path: Path, namespace: str) -> etree.XMLSchema:
    """With the message's namespace in place of the XSD's own."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    text = path.read_bytes()
    try:
        target = etree.fromstring(text, parser).get("targetNamespace", NAMESPACE)
        text = text.replace(f'"{target}"'.encode(), f'"{namespace}"'.encode())
        return etree.XMLSchema(etree.fromstring(text, parser))
    except etree.LxmlError as error:
        raise Problem("misconfigured", f"{path.name} is not a usable XSD: {error}") from None
