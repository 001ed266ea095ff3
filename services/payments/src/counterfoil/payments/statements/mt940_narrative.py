"""Field :86: of an MT940: free text, German subfields (?20) or SWIFT code words (/EREF/)."""

import re

from counterfoil.payments.statements.tally import prose

# A line this long was cut at the width of 65, perhaps with its tag, and not at the end of a word.
_FULL = 61
_GERMAN = re.compile(r"[0-9]{3}([?>~<^])[0-9]{2}")
_SEPA_WORD = re.compile(r"(EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|COAM|OAMT|IBAN|BIC)\+")
_CODE_WORD = re.compile(
    r"/(EREF|PREF|IREF|KREF|UETR|ROC|RFB|MARF|CSID|RTRN|REMI|NAME|ORDP|BENM|CNTP|ULTC|ULTD|ULTB"
    r"|TRTP|IBAN|BIC|ADDR|ISDT|PURP|ACCW|OCMT|CHGS|EXCH|SVCL|TRCD)/"
)
_REMITTANCE_KIND = re.compile(r"USTD//|STRD/(?:CUR|ISO)/")


def describe(lines: list[str]) -> tuple[list[str], str | None, str]:
    """The references, the counterparty and the remittance text."""
    # Where every line ends in a space, it is padding and not the end of a word.
    if all(line.endswith(" ") for line in lines):
        lines = [line.rstrip() for line in lines]
    joined = "".join(lines).strip()
    if found := _GERMAN.match(joined):
        return _german(joined, found[1])
    if _CODE_WORD.match(joined):
        return _coded(joined)
    text = "".join([line if len(line) >= _FULL else line + " " for line in lines])
    words = _words(_SEPA_WORD, text) | _words(_CODE_WORD, text)
    return [words[word].split()[0] for word in ("EREF", "KREF") if words.get(word)], None, text


def _german(text: str, mark: str) -> tuple[list[str], str | None, str]:
    subfields = [(part[:2], part[2:]) for part in text.split(mark)[1:]]
    purpose = "".join([part for code, part in subfields if code[:1] in ("2", "6")])
    name = "".join([part for code, part in subfields if code in ("32", "33")])
    words = _words(_SEPA_WORD, purpose)
    return [words.get("EREF", ""), words.get("KREF", "")], prose(name), words.get("SVWZ", purpose)


def _coded(text: str) -> tuple[list[str], str | None, str]:
    words = _words(_CODE_WORD, text)
    named = [words.get(word, "") for word in ("EREF", "UETR", "IREF", "ROC", "RFB", "KREF", "PREF")]
    # CNTP is account/BIC/name/town.
    party = "".join(words.get("CNTP", "").split("/")[2:3])
    name = words.get("NAME") or party or words.get("ORDP") or words.get("BENM", "")
    remittance = _REMITTANCE_KIND.sub("", words.get("REMI", ""), count=1)
    return [each.strip("/") for each in named], prose(name.strip("/")), remittance.strip("/")


def _words(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    """What follows each word, the first time that it occurs."""
    parts = pattern.split(text)
    return {parts[at]: parts[at + 1].strip() for at in range(len(parts) - 2, 0, -2)}
