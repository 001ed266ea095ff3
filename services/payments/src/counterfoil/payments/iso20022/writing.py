"""Writes a message as text, so that a long one can be sent as it is made.

`leaf` and `money` take values, and escape them. What is absent writes nothing.
"""

import re
from datetime import UTC, datetime
from functools import cache

NAMESPACE = "urn:iso:std:iso:20022:tech:xsd:"

_SPECIAL = re.compile(r'[&<>"\x00-\x08\x0a-\x1f\ud800-\udfff\ufffe\uffff]')
# Line ends are written as references, so a message is always one line.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;"}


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
    return _tags(path) % xml if xml else ""


def leaf(path: str, value: str | int | None) -> str:
    return "" if value is None else node(path, escape(str(value)))


def money(name: str, amount: str, currency: str) -> str:
    return f'<{name} Ccy="{escape(currency)}">{escape(amount)}</{name}>'


def moment(when: datetime) -> str:
    return when.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def escape(text: str) -> str:
    """What XML cannot hold becomes a space."""
    return _SPECIAL.sub(_spelled, text)


@cache
def _tags(path: str) -> str:
    xml = "%s"
    for name in reversed(path.split("/")):
        xml = f"<{name}>{xml}</{name}>"
    return xml


def _spelled(special: re.Match[str]) -> str:
    return _ESCAPES.get(special[0], " ")
