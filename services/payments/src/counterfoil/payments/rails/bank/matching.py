"""Which announced transfer a status or a cover is about. No I/O."""

from collections.abc import Collection
from dataclasses import astuple, dataclass
from hashlib import sha256

from counterfoil.payments.iso20022.pacs import Entry
from counterfoil.payments.iso20022.pain001 import given
from counterfoil.payments.rails.model import Notice


@dataclass(slots=True, frozen=True)
class Ids:
    """The ids that a transfer has, or by which a later message names it."""

    uetr: str | None = None
    transaction: str | None = None
    instruction: str | None = None
    # A digest, because the payer chooses this text and these ids go into events.
    end_to_end: str | None = None
    message: str | None = None
    # The first eight characters of the BIC of the payer's bank, or its clearing code.
    agent: str | None = None

    def index_keys(self) -> list[str]:
        """Everything that an announcement can be found by."""
        return [f"{kind}:{id}" for kind, id in zip("utiem", astuple(self), strict=False) if id]

    def search_keys(self) -> list[str]:
        """A message's id finds all of its transfers, so it is used only if there is no other."""
        keys = self.index_keys()
        return [key for key in keys if key[0] in "uti"] or keys[:1]

    @property
    def is_whole_message(self) -> bool:
        return not (self.uetr or self.transaction or self.instruction or self.end_to_end)

    def names(self, transfer: "Ids") -> bool:
        """A UETR decides. Other ids are unique only to their sender, so all of them must agree."""
        if self.uetr and transfer.uetr:
            return self.uetr == transfer.uetr
        pairs = zip(astuple(self), astuple(transfer), strict=True)
        if any(ours and theirs and ours != theirs for ours, theirs in pairs):
            return False
        if self.is_whole_message:
            return self.message is not None
        return bool(
            (self.transaction and transfer.transaction)
            or (self.instruction and transfer.instruction)
            or (self.end_to_end and transfer.end_to_end and self.message)
        )


@dataclass(slots=True)
class Announcement:
    payment: str
    ids: Ids
    is_waiting: bool = True


@dataclass(slots=True)
class AddressedNotice:
    """`digest` and `position` say which part of which message it is."""

    ids: Ids
    notice: Notice
    digest: bytes
    position: int
    # Whether its message goes to triage for as long as it names nothing that we know.
    must_match: bool = True


def of_announcement(entry: Entry) -> Ids:
    part, message = entry.part, entry.header.text("MsgId")
    if part.name != "CdtTrfTxInf":
        return Ids(uetr(part.text("OrgnlUETR")), given(part.text("RtrId")), message=message)
    own = (given(part.text(f"PmtId/{name}")) for name in ("TxId", "InstrId", "EndToEndId"))
    transaction, instruction, end_to_end = own
    end_to_end, agent = _digest(end_to_end), _short(part.agent("DbtrAgt"))
    return Ids(uetr(part.text("PmtId/UETR")), transaction, instruction, end_to_end, message, agent)


def of_status(entry: Entry) -> Ids:
    part = entry.part
    own = (given(part.text(f"Orgnl{name}")) for name in ("TxId", "InstrId", "EndToEndId"))
    transaction, instruction, end_to_end = own
    end_to_end = _digest(end_to_end)
    message, agent = given(entry.original_message), _short(part.agent("OrgnlTxRef/DbtrAgt"))
    return Ids(uetr(part.text("OrgnlUETR")), transaction, instruction, end_to_end, message, agent)


def uetr(text: str | None) -> str | None:
    return given(text) and (text or "").lower()


def payments_named(ids: Ids, candidates: Collection[Announcement]) -> list[str]:
    """Senders use ids again, so a transfer that still waits comes before one that has ended.

    A notice about one transfer names none if it could be about two.
    """
    named = [each for each in candidates if ids.names(each.ids)]
    waiting = [each for each in named if each.is_waiting]
    payments = list(dict.fromkeys(each.payment for each in waiting or named))
    return payments if ids.is_whole_message or len(payments) == 1 else []


def _digest(text: str | None) -> str | None:
    return text and sha256(text.encode()).hexdigest()[:32]


def _short(agent: str | None) -> str | None:
    return agent[:8] if agent and agent[:4].isalpha() else agent
