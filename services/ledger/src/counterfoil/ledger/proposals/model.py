from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.fields import Day, MetadataKey, Reason, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.commands import MAX_ENTRIES, EntryRequest
from counterfoil.common.money import Amount
from counterfoil.common.vocabulary import ProposalStatus

Verdict = Literal["approved", "rejected", "withdrawn"]


class ProposalRequest(Strict):
    """Give one of `entries` and `reverses`."""

    id: Id | None = None
    reason: Reason
    entries: Annotated[list[EntryRequest], Field(max_length=MAX_ENTRIES)] | None = None
    reverses: Id | None = Field(default=None, description="A journal to post the opposite of.")
    effective_date: Day | None = Field(
        default=None, description="The business day on which it is posted, if left out."
    )
    # Four of a journal's 50 keys say where it came from.
    metadata: Annotated[dict[MetadataKey, Sentence], Field(max_length=46)] | None = None


class DecisionRequest(Strict):
    note: Reason | None = None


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
