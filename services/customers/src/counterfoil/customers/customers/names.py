"""Names as they are searched: in plain lower-case letters, whatever their script or accents."""

import re

from anyascii import anyascii

_WORD = re.compile(r"[a-z0-9]+")
_APOSTROPHES = str.maketrans("", "", "'`")


def fold(name: str) -> str:
    """Two spaces go before each word, so that even its first letter makes a trigram."""
    return "".join(f"  {word}" for word in _words(name))


def pieces(typed: str) -> list[str]:
    """What a folded name must hold. One or two letters must begin a word; more can be anywhere."""
    return [word.rjust(3) for word in dict.fromkeys(_words(typed))]


def _words(text: str) -> list[str]:
    return _WORD.findall(anyascii(text).lower().translate(_APOSTROPHES))
