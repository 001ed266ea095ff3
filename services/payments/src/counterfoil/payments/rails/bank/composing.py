"""What we say to the bank: a transfer (pacs.008), and a question about one (pacs.028).

A message holds one transfer, and every copy of it is the same to the byte. So whichever id the bank
looks for duplicates by, it finds one.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID
from zoneinfo import ZoneInfo

from iso4217 import Currency
from schwifty import IBAN
from schwifty.exceptions import SchwiftyException

from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.amounts import MOST_DIGITS, fits
from counterfoil.payments.iso20022.latin import transliterate
from counterfoil.payments.iso20022.writing import document, leaf, moment, money, node
from counterfoil.payments.rails.bank.model import BIC
from counterfoil.payments.rails.model import Action, Instruction, Parties, Party

TRANSFER, QUESTION = "pacs.008.001.08", "pacs.028.001.03"
# How a question's id begins, so that an answer about it is not taken for one about a transfer.
ASKING = "ASK"

_CURRENCIES = frozenset(currency.code for currency in Currency)
_LIKE_AN_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{1,30}")
_BIC = re.compile(BIC)
_CLEARING_CODE = re.compile(r"[0-9]{3,35}")
_SPACING = re.compile(r"[\s-]")
_LINE = 140


def uetr_of(id: str) -> str:
    """A UETR must look like a UUIDv4. Raises ValueError for what is not a UUID."""
    return str(UUID(id, version=4))


def check(action: Action, amount: str, currency: str, parties: Parties) -> None:
    if action == "charge":
        raise _refusal("it only sends money, and cannot collect it")
    if currency not in _CURRENCIES:
        raise _refusal(f"{currency} is not an ISO 4217 currency")
    if not fits(amount):
        raise _refusal(f"an amount has at most {MOST_DIGITS} digits")
    if len(parties.references.get("end_to_end_id", "")) > 35:
        raise _refusal("end_to_end_id has at most 35 characters")
    ours, theirs = _sides(action, parties)
    _name(ours.name)
    _creditor(theirs)


@dataclass(frozen=True)
class Composer:
    directory: Directory
    their_bic: str

    def transfer(self, instruction: Instruction) -> str:
        settings, id = self.directory.settings, UUID(instruction.key).hex
        ours, theirs = _sides(instruction.action, instruction.parties)
        day = instruction.created_at.astimezone(ZoneInfo(settings.time_zone)).date()
        header = node(
            "GrpHdr",
            leaf("MsgId", id),
            leaf("CreDtTm", moment(instruction.created_at)),
            leaf("NbOfTxs", 1),
            leaf("SttlmInf/SttlmMtd", "INDA"),
        )
        ids = node(
            "PmtId",
            leaf("InstrId", id),
            leaf("EndToEndId", _end_to_end_id(instruction)),
            leaf("TxId", id),
            leaf("UETR", uetr_of(id)),
        )
        transaction = node(
            "CdtTrfTxInf",
            ids,
            money("IntrBkSttlmAmt", instruction.amount, instruction.currency),
            leaf("IntrBkSttlmDt", day.isoformat()),
            leaf("ChrgBr", "SLEV" if instruction.currency == "EUR" else "SHAR"),
            self._agents(),
            leaf("Dbtr/Nm", _name(ours.name) or transliterate(settings.bank_name)),
            leaf("DbtrAcct/Id/IBAN", self.directory.iban(instruction.account)),
            leaf("DbtrAgt/FinInstnId/BICFI", settings.bic),
            _creditor(theirs),
            _remittance(instruction),
        )
        return document(TRANSFER, "FIToFICstmrCdtTrf", header, transaction)

    def question(self, instruction: Instruction, id: str, now: datetime) -> str:
        original = UUID(instruction.key).hex
        group = node(
            "OrgnlGrpInf",
            leaf("OrgnlMsgId", original),
            leaf("OrgnlMsgNmId", TRANSFER),
            leaf("OrgnlCreDtTm", moment(instruction.created_at)),
        )
        transaction = node(
            "TxInf",
            leaf("StsReqId", id),
            group,
            leaf("OrgnlInstrId", original),
            leaf("OrgnlEndToEndId", _end_to_end_id(instruction)),
            leaf("OrgnlTxId", original),
            leaf("OrgnlUETR", uetr_of(original)),
            self._agents(),
        )
        header = node("GrpHdr", leaf("MsgId", id), leaf("CreDtTm", moment(now)))
        return document(QUESTION, "FIToFIPmtStsReq", header, transaction)

    def _agents(self) -> str:
        ours = leaf("InstgAgt/FinInstnId/BICFI", self.directory.settings.bic)
        return ours + leaf("InstdAgt/FinInstnId/BICFI", self.their_bic)


def _sides(action: Action, parties: Parties) -> tuple[Party, Party]:
    """Our customer, and whoever is to be paid."""
    return (parties.payee, parties.payer) if action == "refund" else (parties.payer, parties.payee)


def _end_to_end_id(instruction: Instruction) -> str:
    return instruction.parties.references.get("end_to_end_id") or instruction.reference


def _name(name: str | None) -> str | None:
    latin = transliterate(name or "")
    if len(latin) > _LINE:
        raise _refusal(f"a name has at most {_LINE} characters once it is in Latin letters")
    return latin or None


def _creditor(party: Party) -> str:
    name, account = _name(party.name), (party.account or "").strip()
    if name is None or not account:
        raise _refusal("it needs the name and account of whoever is paid")
    compact = _SPACING.sub("", account).upper()
    if _LIKE_AN_IBAN.fullmatch(compact) and (len(compact) >= 15 or not party.bank):
        id = leaf("IBAN", _iban(compact))
    elif not party.bank:
        raise _refusal("an account that is not an IBAN needs its `bank`")
    elif len(account) > 34 or transliterate(account) != account:
        raise _refusal("an account number has at most 34 Latin letters and digits")
    else:
        id = leaf("Othr/Id", account)
    agent = node("CdtrAgt/FinInstnId", _bank(party.bank))
    return agent + leaf("Cdtr/Nm", name) + node("CdtrAcct/Id", id)


def _iban(text: str) -> str:
    try:
        return str(IBAN(text))
    except SchwiftyException:
        raise _refusal("the IBAN has a wrong country, length or check digits") from None


def _bank(bank: str | None) -> str:
    if not bank:
        return leaf("Othr/Id", "NOTPROVIDED")
    compact = _SPACING.sub("", bank).upper()
    if _CLEARING_CODE.fullmatch(compact):
        return leaf("ClrSysMmbId/MmbId", compact)
    if _BIC.fullmatch(compact):
        return leaf("BICFI", compact)
    raise _refusal("`bank` is a BIC of 8 or 11 characters, or a clearing code of digits")


def _remittance(instruction: Instruction) -> str:
    text = transliterate(instruction.parties.remittance or "")
    if instruction.action == "refund":
        text = f"Refund {text}".strip()
    lines = (text[start : start + _LINE] for start in range(0, len(text), _LINE))
    return node("RmtInf", *(leaf("Ustrd", line) for line in lines))


def _refusal(cause: str) -> Problem:
    return Problem("invalid_request", f"the bank rail cannot carry this: {cause}")
