"""Whether a transfer or a return has settled, and whether it is addressed to us. No I/O.

A field may be given for a transaction or for its whole message. The transaction's comes first.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal
from zoneinfo import ZoneInfo

from counterfoil.common.settings import Settings
from counterfoil.payments.iso20022.pacs import Entry
from counterfoil.payments.iso20022.pain001 import given
from counterfoil.payments.iso20022.parts import Part
from counterfoil.payments.rails.bank.model import Options
from counterfoil.payments.rails.model import SettlementDate, Terms

# An associate is the bank that holds our float, or another of our regions.
Whose = Literal["ours", "associate", "other", "unnamed"]

_DAY = re.compile(r"[0-2][0-9]{3}-[0-9]{2}-[0-9]{2}")
_SPACING = re.compile(r"[\s-]")
_NUMBER_ALONE = re.compile(r"[0-9]{8}")
_UK_SORT_CODES = "GBDSC"


@dataclass(frozen=True)
class TermsReader:
    settings: Settings
    options: Options

    def terms(self, entry: Entry) -> Terms | None:
        """None for money that has settled on our account."""
        part, header = entry.part, entry.header
        day = part.text("IntrBkSttlmDt") or header.text("IntrBkSttlmDt")
        terms = Terms(date=self.future(part, day))
        instructed = self.whose(part, "InstdAgt")
        if instructed == "unnamed":
            instructed = self.whose(header, "InstdAgt")
        if instructed == "other":
            terms.awaits = "review"
        elif header.text("SttlmInf/SttlmMtd") == "COVE":
            terms.awaits, terms.grace_seconds = "cover", self.options.cover_deadline
        elif part.name == "CdtTrfTxInf" and (_instrument(part) or _instrument(header)) == "INST":
            terms.awaits, terms.grace_seconds = "confirmation", self.options.instant_deadline
        return terms if terms.awaits or terms.date else None

    def future(self, part: Part, text: str | None) -> SettlementDate | None:
        """None for a date that has come. A zone or a time after the date is passed over."""
        if text is None:
            return None
        try:
            day = date.fromisoformat(text[:10] if _DAY.match(text) else "")
        except ValueError:
            raise part.fault("has a settlement date that is not before the year 3000") from None
        zone = ZoneInfo(self.settings.time_zone)
        if day <= datetime.now(zone).date():
            return None
        return SettlementDate(day, datetime.combine(day, time.min, zone).astimezone(UTC))

    def is_for_another_bank(self, entry: Entry, terms: Terms | None) -> bool:
        """Other banks use the same account numbers, so a number alone needs an agent of ours."""
        whose = self.whose(entry.part, "CdtrAgt")
        account = _SPACING.sub("", entry.part.account("CdtrAcct") or "")
        is_associates = whose == "associate" and bool(_NUMBER_ALONE.fullmatch(account))
        return whose == "other" or is_associates or bool(terms and terms.awaits == "review")

    def whose(self, part: Part, role: str) -> Whose:
        """A sort code is more exact than a BIC, but a BIC must not be another bank's."""
        bank = f"{role}/FinInstnId"
        bic = part.text(f"{bank}/BICFI", f"{bank}/BIC")
        member = part.text(f"{bank}/ClrSysMmbId/MmbId")
        system = part.text(f"{bank}/ClrSysMmbId/ClrSysId/Cd") or _UK_SORT_CODES
        sort_code = member if system == _UK_SORT_CODES else None
        if bic and (self._by_bic(bic) == "other" or not sort_code):
            return self._by_bic(bic)
        if member:
            return self._by_sort_code(sort_code) if sort_code else "other"
        if other := given(part.text(f"{bank}/Othr/Id")):
            return self._by_sort_code(other) if other[-6:].isdecimal() else self._by_bic(other)
        if name := given(part.text(f"{bank}/Nm", f"{bank}/LEI")):
            return "ours" if name.casefold() == self.settings.bank_name.casefold() else "other"
        return "unnamed"

    def _by_bic(self, bic: str) -> Whose:
        if bic[:8] == self.settings.bic[:8]:
            return "ours"
        return "associate" if bic[:8] == self.options.bic[:8] else "other"

    def _by_sort_code(self, code: str) -> Whose:
        compact = _SPACING.sub("", code).removeprefix(_UK_SORT_CODES).removeprefix("SC")
        if compact == self.settings.sort_code:
            return "ours"
        regions = {region.sort_code for region in self.settings.regions.values()}
        return "associate" if compact in regions else "other"


def _instrument(part: Part) -> str | None:
    code = part.text("PmtTpInf/LclInstrm/Cd", "PmtTpInf/LclInstrm/Prtry")
    return code and code.upper()
