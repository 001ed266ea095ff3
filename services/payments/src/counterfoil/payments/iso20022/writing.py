"""Writes a message as text, so that a long one can be sent as it is made.

Only `leaf` and `money` take values, and they escape them. What is absent writes nothing.
"""

import re
from datetime import UTC, datetime

NAMESPACE = "urn:iso:std:iso:20022:tech:xsd:"

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Line ends are written as references, so a message is always one line.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;"}
)


def opening(format: str, name: str) -> str:
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return f'{declaration}<Document xmlns="{NAMESPACE}{format}"><{name}>'


def closing(name: str) -> str:
    return f"</{name}></Document>"


def document(format: str, name: str, *children: str) -> str:
    return opening(format, name) + "".join(children) + closing(name)


def node(path: str, *children: str) -> str:
    """`node("A/B", x)` is `<A><B>x</B></A>`. The children are XML already."""
    xml = "".join(children)
    if xml:
        for name in reversed(path.split("/")):
            xml = f"<{name}>{xml}</{name}>"
    return xml


def leaf(path: str, value: str | int | None) -> str:
    return "" if value is None else node(path, _escape(str(value)))


def money(name: str, amount: str, currency: str) -> str:
    return f'<{name} Ccy="{_escape(currency)}">{_escape(amount)}</{name}>'


def moment(when: datetime) -> str:
    return when.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _escape(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text).translate(_ESCAPES)
