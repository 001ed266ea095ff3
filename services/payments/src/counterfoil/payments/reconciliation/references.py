"""Turns references into keys that are equal however a bank has written them.

A key is a digest, so that matching compares numbers, and a word of free text is not kept.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

_SHORTEST, _SHORTEST_WORD, _LONGEST_TEXT, _MOST_WORDS = 3, 5, 35, 50
_NOISE = re.compile(r"[\W_]+")
_HEX = re.compile(r"[0-9A-F]{16}(?:[0-9A-F]{16})?")
_WORD = re.compile(rf"[^\s,;:+?()=#]{{{_SHORTEST_WORD},}}")
_DIGIT = re.compile(r"[0-9]")
_NOT_A_REFERENCE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{2,4}|-?[\d.]+\.\d\d")
_NOTHING = re.compile(r"0+|NONREF|NOREF|NOTPROVIDED|NONE|NULL")


def digest(text: str) -> int:
    hashed = blake2b(text.encode("utf-8", "replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


@lru_cache(256)
def key_of(reference: str | None) -> int | None:
    plain = (reference or "").replace("-", "")
    plain = (plain if plain.isalnum() else _NOISE.sub("", plain)).upper()
    if len(plain) < _SHORTEST or _NOTHING.fullmatch(plain):
        return None
    if len(plain) in (16, 32) and _HEX.fullmatch(plain) and not plain.isdecimal():
        # A derived id becomes a UETR by a change of version, and MT940 keeps 16 characters of it.
        derived = plain[12] in "48"
        plain = f"{plain[:12]}:{plain[13:16]}" if derived else plain
    return digest(plain)


def keys_of(references: Iterable[str | None], text: str | None = None) -> set[int]:
    """Of free text, a word with a digit in it may be a reference, and so may all of a short one."""
    found = [*references, *_words(text)] if text else references
    return {key for each in found if each and (key := key_of(each)) is not None}


def _words(text: str) -> list[str]:
    words = [text] if len(text) <= _LONGEST_TEXT else []
    for word in filter(_DIGIT.search, _WORD.findall(text)):
        if not _NOT_A_REFERENCE.fullmatch(word):
            words.append(word)
            # A slash may be part of a reference, or may set it apart, as in /EREF/PAY-000042/.
            for part in word.split("/") if "/" in word else ():
                if len(part) >= _SHORTEST_WORD and _DIGIT.search(part):
                    words.append(part)
    return words[:_MOST_WORDS]
