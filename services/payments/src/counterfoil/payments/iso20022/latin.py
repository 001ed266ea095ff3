"""SEPA's Latin character set, which every bank accepts. No letter is ever dropped."""

import re
import unicodedata

from anyascii import anyascii

_OUTSIDE = re.compile(r"[^A-Za-z0-9/?:().,'+ -]")
_SIGNS = str.maketrans('&"`_[]{}<>\\|;!~=', "+''-()()()//,.--")
# Letters that anyascii leaves silent, and signs that it would turn into other signs.
_SPELLED = {"\N{ARABIC LETTER ALEF}": "a", "@": "(at)", "%": "pct", "$": "USD"}


def transliterate(text: str) -> str:
    """Würth gives Wurth, and Жуков Zhukov. What has no Latin form gives a full stop."""
    latin = _OUTSIDE.sub(_spell, unicodedata.normalize("NFC", text))
    return " ".join(latin.split())


def _spell(found: re.Match[str]) -> str:
    character = found[0]
    if character.isspace():
        return " "
    spelled = _SPELLED.get(character) or anyascii(character).translate(_SIGNS)
    # An accent or an invisible joiner belongs to a letter that has been written already.
    if not spelled and unicodedata.category(character) not in ("Mn", "Mc", "Me", "Cf"):
        return "."
    return _OUTSIDE.sub(".", spelled)
