"""The few fields of a camt.053 that are read, in every version's spelling.

Only the branches named here are walked, which is what makes a long statement quick to read.
"""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any

from lxml.etree import _Element as Element

from counterfoil.common.tabular.cells import Unreadable, quoted
from counterfoil.payments.statements.tally import minor_units

Fields = dict[str, str]

# Between the values of a field that occurs more than once. XML cannot hold it.
AGAIN = "\x1f"

_AMOUNT = re.compile(r"([A-Z]{3}) \+?(?=\.?[0-9])([0-9]{0,40})(?:\.([0-9]{0,18}))?")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])[^\x1f]*")
_SIGNS = {"CRDT": 1, "DBIT": -1}


class Shape(dict[Any, Any]):
    """Maps a tag in any namespace to its field's name, the shape below it, or None."""

    def __missing__(self, tag: object) -> object:
        found = self.get(str(tag).rpartition("}")[2])
        if len(self) < 1000:
            self[tag] = found
        return found


def _shape(**paths: str) -> Shape:
    top = Shape()
    for name, spellings in paths.items():
        for path in spellings.split():
            *branches, leaf = path.split("/")
            shape = top
            for branch in branches:
                shape = shape.setdefault(branch, Shape())
            shape[leaf] = name
    return top


HEADER = _shape(page="MsgPgntn/PgNb")
STATEMENT = _shape(
    id="Id",
    sequence="ElctrncSeqNb",
    legal_sequence="LglSeqNb",
    page="StmtPgntn/PgNb",
    first_day="FrToDt/FrDtTm",
    last_day="FrToDt/ToDtTm",
    account="Acct/Id/IBAN Acct/Id/Othr/Id Acct/Id/BBAN Acct/Id/PrtryAcct/Id",
    currency="Acct/Ccy",
    count="TxsSummry/TtlNtries/NbOfNtries",
)
BALANCE = _shape(type="Tp/CdOrPrtry/Cd Tp/Cd", amount="Amt", sign="CdtDbtInd", day="Dt/Dt Dt/DtTm")
ENTRY = _shape(
    amount="Amt",
    sign="CdtDbtInd",
    reversal="RvslInd",
    status="Sts",
    booked="BookgDt/Dt BookgDt/DtTm",
    value="ValDt/Dt ValDt/DtTm",
    bank_reference="AcctSvcrRef",
    batch="NtryDtls/Btch/PmtInfId NtryDtls/Btch/MsgId",
    number="NtryRef",
    note="AddtlNtryInf",
)
TRANSACTION = _shape(
    end_to_end="Refs/EndToEndId",
    own="Refs/UETR Refs/TxId Refs/InstrId",
    other="Refs/ClrSysRef Refs/AcctOwnrTxId Refs/ChqNb Refs/Prtry/Ref RmtInf/Strd/CdtrRefInf/Ref",
    batch="Refs/PmtInfId Refs/MsgId",
    bank_reference="Refs/AcctSvcrRef",
    amount="Amt",
    moved_amount="AmtDtls/TxAmt/Amt",
    converted_amount="AmtDtls/CntrValAmt/Amt",
    instructed_amount="AmtDtls/InstdAmt/Amt",
    sign="CdtDbtInd",
    debtor="RltdPties/Dbtr/Nm RltdPties/Dbtr/Pty/Nm",
    creditor="RltdPties/Cdtr/Nm RltdPties/Cdtr/Pty/Nm",
    returned="RtrInf/Rsn/Cd RtrInf/Rsn/Prtry",
    remittance="RmtInf/Ustrd RmtInf/Strd/RfrdDocInf/Nb RmtInf/Strd/AddtlRmtInf",
    note="AddtlTxInf",
)


def gather(elements: Iterable[Element], shape: Shape, fields: Fields) -> Fields:
    """An amount is given with its currency, as "EUR 12.30"."""
    for element in elements:
        name = shape[element.tag]
        if name is None:
            continue
        if type(name) is Shape:
            gather(element, name, fields)
            continue
        text = (element.text or "").strip()
        # Later versions put the status in a Cd.
        if not text and name == "status":
            text = "".join(map(str, element.itertext())).strip()
        if text:
            if name.endswith("amount"):
                text = f"{element.get('Ccy', '').strip()} {text}"
            fields[name] = fields[name] + AGAIN + text if name in fields else text
    return fields


def money(text: str | None) -> tuple[int, str]:
    found = _AMOUNT.fullmatch(text or "")
    if found is None:
        given = quoted(text.replace(AGAIN, " and ").strip()) if text else "nothing"
        raise Unreadable(f"Amt must be one amount such as 1234.50 with its Ccy, not {given}")
    currency, whole, fraction = found.groups("")
    return minor_units(whole, fraction, currency), currency


def sign(fields: Fields) -> int:
    text = fields.get("sign", "")
    if text not in _SIGNS:
        raise Unreadable(f"CdtDbtInd must be CRDT or DBIT, not {quoted(text)}")
    return _SIGNS[text]


def number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= 18 else None


@lru_cache(maxsize=1024)
def day(text: str | None) -> date | None:
    """As the bank wrote it, whatever the time and zone."""
    if text is None:
        return None
    try:
        return date.fromisoformat(text[:10] if _DAY.fullmatch(text) else "")
    except ValueError:
        raise Unreadable(f"{quoted(text)} is not a date such as 2024-01-31") from None
