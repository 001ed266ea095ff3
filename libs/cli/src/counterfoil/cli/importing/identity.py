"""A journal's id comes from what it means, so that a second run asks for the same journals.

Its key is a digest of the id that the file gives it, or else of its date, entries and other
fields, and of how many identical journals come before it in the file. Its id is the key followed
by an attempt, which rises only after the ledger has recorded a refusal: a refusal is final.

Keys end up in the books. Changing how they are computed would import every old file again.
"""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from msgspec import json

MAX_ATTEMPTS = 256

_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_encode = json.Encoder(order="sorted").encode


def key_of(*meaning: object) -> bytes:
    return blake2b(_encode(meaning), digest_size=14).digest()


def is_uuid(text: str) -> bool:
    return len(text) == 36 and _UUID.fullmatch(text) is not None


def plain(text: str) -> str:
    """Without the spacing and the zeros that saving again can change: 007, 7 and 7.0 are one."""
    digits = text.removesuffix(".0")
    return digits.lstrip("0") if digits.isdecimal() else " ".join(text.split())


def plain_fields(fields: dict[str, Any]) -> dict[str, Any]:
    if "metadata" not in fields:
        return fields
    return fields | {"metadata": {k.lower(): plain(v) for k, v in fields["metadata"].items()}}


def id_of(key: bytes, attempt: int = 0) -> str:
    """In the form of a name-based UUID, since the ledger keeps version 8 for its own."""
    d = key.hex()
    last = f"{attempt:02x}" if attempt else "00"
    return f"{d[:8]}-{d[8:12]}-5{d[12:15]}-a{d[15:18]}-{d[18:]}{last}"


def key_in(id: str) -> bytes | None:
    """The key that `id_of` was given, if the id has its form."""
    if id[14] != "5" or id[19] != "a":
        return None
    return bytes.fromhex(id[:8] + id[9:13] + id[15:18] + id[20:23] + id[24:34])


def stamp(day: str | None, lines: Iterable[tuple[int, int]]) -> int:
    """52 bits that tell, within this process, whether two journals of one id say the same."""
    # As text, because hash(-1) == hash(-2), and an int's hash wraps at 2^61.
    return hash(_encode((day, sorted(lines)))) & (2**52 - 1)
