"""What each entry of a bank's message means for a payment."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from counterfoil.common.ids import derive_id
from counterfoil.payments.iso20022.pacs import Entry
from counterfoil.payments.iso20022.pain001 import given
from counterfoil.payments.iso20022.parts import Part
from counterfoil.payments.rails.bank.composing import ASKING, uetr_of
from counterfoil.payments.rails.bank.model import Sent
from counterfoil.payments.rails.model import (
    Credit,
    Note,
    Notice,
    Outcome,
    Parties,
    Party,
    Report,
    Return,
    Verdict,
)

_SETTLED = ("ACSC", "ACCC")
_REJECTED = ("RJCT", "CANC")
# Each of these can still end in a rejection.
_UNDER_WAY = (
    *("RCVD", "ACTC", "ACCP", "ACFC", "ACSP", "ACWC", "ACWP", "ACIS", "ACPD"),
    *("PDNG", "PART", "PATC", "BLCK"),
)
_DUPLICATE = frozenset(("AM05", "DUPL", "DU01", "DU02", "DU03", "DU04", "DU05", "RF01"))
_NEVER_CAME = frozenset(("NOOR", "AG09"))
_SAYS_DUPLICATE = re.compile(r"dupli[ck]", re.IGNORECASE)
# A bank's own reason may be any text, and only a code may go into events.
_CODE = re.compile(r"[A-Z0-9]{2,6}")


def uetrs(entry: Entry) -> Iterator[str]:
    """Each id by which it could be naming a transfer of ours, the most exact first."""
    own = [entry.part.text(path) for path in ("OrgnlUETR", "OrgnlTxId", "OrgnlInstrId")]
    for id in (*own, entry.original_message):
        with suppress(ValueError):
            yield uetr_of(id or "")


def report(entry: Entry, sent: Sent, duplicate_codes: Collection[str], note: Note) -> Report:
    reasons = entry.reason_codes
    verdict, reason = _verdict(entry, reasons, duplicate_codes), _code(reasons)
    summary = " ".join(filter(None, (note.summary, entry.status, reason)))
    report = Report(sent.key, verdict, Note(summary, note.body), reason)
    if verdict == "settled" and entry.part.text("OrgnlTxRef/IntrBkSttlmAmt"):
        report.amount, report.currency = entry.part.money("OrgnlTxRef/IntrBkSttlmAmt")
    # The copies are alike, so only the answer to a question is known to be about the first.
    asked = entry.header.text("OrgnlBizQry/MsgId") or ""
    report.of_resend = verdict == "rejected" and sent.copies > 1 and not asked.startswith(ASKING)
    return report


def _verdict(entry: Entry, reasons: list[str], duplicate_codes: Collection[str]) -> Verdict:
    if entry.status in _SETTLED:
        return "settled"
    if entry.status in _UNDER_WAY:
        return "in_progress"
    if entry.status not in _REJECTED:
        raise entry.part.fault(f"has a status that is not known here: {entry.status or 'none'}")
    words = " ".join(reasons + entry.reasons("StsRsnInf/AddtlInf"))
    if {*_DUPLICATE, *duplicate_codes}.intersection(reasons) or _SAYS_DUPLICATE.search(words):
        return "in_progress"
    if _NEVER_CAME.intersection(reasons):
        return "not_received"
    if (entry.original_format or "").startswith("pacs.028") or _is_question(entry):
        # It is our question that was rejected.
        return "unknown"
    return "rejected"


def _is_question(entry: Entry) -> bool:
    return (entry.original_message or "").startswith(ASKING)


def notice(entry: Entry, duplicate_codes: Collection[str], note: Note) -> Notice:
    """What a status says about a transfer or a return that the bank announced to us."""
    reasons = entry.reason_codes
    verdict, reason = _verdict(entry, reasons, duplicate_codes), _code(reasons)
    outcome: Outcome = "accepted" if entry.status == "ACCP" else "pending"
    if verdict == "settled":
        outcome = "settled"
    elif entry.status in _REJECTED and verdict != "unknown":
        outcome = "duplicate" if verdict == "in_progress" else "rejected"
    summary = " ".join(filter(None, (note.summary, entry.status, reason)))
    found = Notice(outcome, Note(summary, note.body), reason)
    if entry.part.text("OrgnlTxRef/IntrBkSttlmAmt"):
        found.money = entry.part.money("OrgnlTxRef/IntrBkSttlmAmt")
    return found


def is_about_a_return(entry: Entry) -> bool:
    """Such a status may quote the ids of our payout, and says nothing about the payout."""
    return (entry.original_format or "").startswith("pacs.004")


def rejects_whole_message(entry: Entry) -> bool:
    """A group's rejection also holds for the transactions that it does not list."""
    return entry.group is not None and entry.group.text("GrpSts") in _REJECTED


def credit(entry: Entry, account: str | None, note: Note) -> Credit:
    assert entry.money is not None
    part = entry.part
    paths = {"end_to_end_id": "PmtId/EndToEndId", "uetr": "PmtId/UETR", "tx_id": "PmtId/TxId"}
    references = {name: id for name, path in paths.items() if (id := given(part.text(path)))}
    parties = Parties(_party(part, "Dbtr"), _party(part, "Cdtr"), part.remittance(), references)
    return Credit(_identity(entry), account, *entry.money, parties, note)


def _identity(entry: Entry) -> str:
    """The same for a transfer that is sent again, even in another message, if its ids allow."""
    part = entry.part
    if uetr := given(part.text("PmtId/UETR")):
        return uetr
    # A TxId is unique only to its bank, and only for a time.
    day = part.text("IntrBkSttlmDt") or entry.header.text("IntrBkSttlmDt")
    if (id := given(part.text("PmtId/TxId"))) and day:
        return derive_id("transfer", part.agent("DbtrAgt") or "", day, id)
    return _place(entry)


def returned(entry: Entry, sent: Sent | None, note: Note) -> Return:
    assert entry.money is not None
    key = sent.key if sent else None
    original = key or entry.part.text("OrgnlUETR", "OrgnlTxId") or entry.original_message
    id = given(entry.part.text("RtrId"))
    identity = derive_id("return", original, id) if id and original else _place(entry)
    reason = _code(entry.reason_codes)
    summary = " ".join(filter(None, (note.summary, reason)))
    return Return(identity, key, *entry.money, reason, Note(summary, note.body))


def _place(entry: Entry) -> str:
    header, part = entry.header, entry.part
    sender = header.agent("InstgAgt") or part.agent("InstgAgt") or part.agent("DbtrAgt") or ""
    return derive_id(part.name, sender, header.need("MsgId"), entry.position or 0)


def _party(part: Part, role: str) -> Party:
    return Party(part.text(f"{role}/Nm"), part.account(f"{role}Acct"), part.agent(f"{role}Agt"))


def _code(reasons: list[str]) -> str | None:
    return next(filter(_CODE.fullmatch, reasons), None)
