from typing import Annotated, Literal

from pydantic import Field

from counterfoil.common.fields import Day, MetadataKey, Reason, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.commands import MAX_ENTRIES, EntryRequest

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
