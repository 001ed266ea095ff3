"""Reads the messages that tell of a cover: a notification (camt.054) or the cover (pacs.009).

Neither moves money here. Each can only confirm a transfer that was announced, for the same amount,
so no XSD is applied.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from lxml.etree import _Element as Element

from counterfoil.payments.iso20022.parts import Part
from counterfoil.payments.iso20022.reading import flattened, local

KINDS = ("camt.054", "pacs.009")


@dataclass(slots=True)
class Cover:
    part: Part
    element: Element
    money: tuple[str, str]
    # The ids of the customer's transfer, as the cover quotes them.
    uetr: str | None
    instruction: str | None
    transaction: str | None
    day: str | None
    # A notification also tells of returns, which are booked from their own message.
    is_return: bool = False
    # A pacs.009 is itself settled by a cover if it is only an advice.
    is_advice: bool = False


def notified(message: Element) -> Iterator[Cover]:
    """The booked credits of a camt.054."""
    for element in message.iterfind("{*}Ntfctn/{*}Ntry"):
        entry = flattened(element, (child for child in element if local(child) != "NtryDtls"))
        is_credit = entry.text("CdtDbtInd") == "CRDT" and entry.text("RvslInd") not in ("true", "1")
        if not is_credit or entry.text("Sts", "Sts/Cd") != "BOOK":
            continue
        day = entry.text("ValDt/Dt", "ValDt/DtTm")
        details = element.findall("{*}NtryDtls/{*}TxDtls")
        for detail in details:
            part = flattened(detail, detail)
            if part.text("CdtDbtInd") == "DBIT":
                continue
            money = part.money("Amt", "AmtDtls/TxAmt/Amt") if details[1:] else entry.money("Amt")
            ids = part.text("Refs/UETR"), part.text("Refs/InstrId"), part.text("Refs/TxId")
            is_return = any(path.startswith("RtrInf/") for path in part.fields)
            yield Cover(part, detail, money, *ids, day, is_return)


def transferred(message: Element) -> Iterator[Cover]:
    """The transactions of a pacs.009. Its `EndToEndId` is the `InstrId` of the pacs.008."""
    group = message.find("{*}GrpHdr")
    header = flattened(message, () if group is None else group)
    is_advice = header.text("SttlmInf/SttlmMtd") == "COVE"
    for element in message.iterfind("{*}CdtTrfTxInf"):
        part = flattened(element, element)
        ids = part.text("PmtId/UETR"), part.text("PmtId/EndToEndId"), None
        day = part.text("IntrBkSttlmDt") or header.text("IntrBkSttlmDt")
        yield Cover(part, element, part.money("IntrBkSttlmAmt"), *ids, day, is_advice=is_advice)
