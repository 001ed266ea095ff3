from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from counterfoil.common.fields import Day, Reason, Strict
from counterfoil.common.ids import Id

Action = Literal["closed", "reopened"]


class ClosePeriodRequest(Strict):
    id: Id | None = None
    through: Day = Field(description="The last day to close. Every day before it closes too.")
    reason: Reason | None = None


class ReopenPeriodRequest(Strict):
    id: Id | None = None
    since: Day = Field(description="The first day to reopen. Every day after it reopens too.")
    reason: Reason


@dataclass(slots=True)
class PeriodChange:
    """`closed_through` is the last closed day after this change, and `was` the last before it."""

    id: Id
    action: Action
    closed_through: date | None
    was: date | None
    actor: str
    reason: str | None
    recorded_at: datetime
