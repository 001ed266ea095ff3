"""Manual journals, and how the ledger asks payments about one that corrects a break.

The events are on `ledger.events`. The command comes on payments' command topic.
"""

from dataclasses import dataclass
from datetime import date, datetime

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.fields import Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import CommandType, MessageType
from counterfoil.common.money import Amount
from counterfoil.common.vocabulary import ProposalStatus

# A journal corrects a break if its `reference` metadata matches this. The group is the number.
# Python and PostgreSQL read the pattern alike. A reference that is pasted may bring spaces.
BREAK_REFERENCE = r"^\s*[Bb][Rr][Kk]-([0-9]{1,18})\s*$"


@dataclass(slots=True)
class ProposedEntry:
    account: AccountCode
    direction: Direction
    amount: Amount
    expected_version: int | None


@dataclass(slots=True)
class ProposalRefusal:
    code: str
    detail: str


@dataclass(slots=True)
class Proposal:
    """`approved` lasts only until it is `posted`, as `journal`, or `refused`, for `refusal`."""

    id: Id
    reason: str
    entries: list[ProposedEntry]
    reverses: Id | None
    effective_date: date | None
    metadata: dict[str, str]
    proposed_by: str
    proposed_at: datetime
    status: ProposalStatus = "pending"
    decided_by: str | None = None
    decided_at: datetime | None = None
    note: str | None = None
    journal: Id | None = None
    refusal: ProposalRefusal | None = None


@dataclass(slots=True)
class ProposalChanged:
    """The whole proposal as it now stands.

    `fingerprint` is the digest of the request, in hex, by which a repeat is recognised.
    """

    proposal: Proposal
    fingerprint: str
    region: str
    epoch: int


@dataclass(slots=True)
class BreakCheckRequested:
    """An approved proposal names a break, and posts as `journal` only if payments allows it.

    The ledger asks about one proposal of a break at a time, and asks again until it is answered.
    """

    id: Id
    proposal: Id
    break_number: int
    journal: Id
    reverses: Id | None
    entries: list[ProposedEntry]
    region: str
    epoch: int


class AnswerBreakCheck(Strict):
    """`id` is the question's. Without a `code` the journal is posted; with one it is refused."""

    id: Id
    code: str | None = None
    detail: str = ""


PROPOSAL_CHANGED = MessageType(
    "ledger.proposal_changed.v1", ProposalChanged, "A manual journal was proposed or decided."
)
BREAK_CHECK_REQUESTED = MessageType(
    "ledger.break_check_requested.v1", BreakCheckRequested, "May this proposal correct its break?"
)
ANSWER_BREAK_CHECK = CommandType(
    "ledger.answer_break_check.v1", AnswerBreakCheck, "Allow or refuse a correction. Payments only."
)
