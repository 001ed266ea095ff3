from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, DirectoryPath, Field

BIC = r"[A-Z0-9]{4}[A-Z]{2}[A-Z0-9]{2}([A-Z0-9]{3})?"

Seconds = Annotated[float, Field(ge=0, le=30 * 86_400)]


class Options(BaseModel):
    """`COUNTERFOIL_RAILS__BANK__*`."""

    model_config = ConfigDict(extra="forbid")

    # The BIC of the bank that we send to.
    bic: Annotated[str, Field(pattern=f"^{BIC}$")]
    # A little over three days in all, which outlasts a weekend.
    pauses: Annotated[list[Seconds], Field(min_length=1)] = [300, 900, 3600, 14_400, *[86_400] * 3]
    # For how long we may send a copy. The bank must remember a transfer for far longer.
    duplicate_window: Seconds = 3600
    # The bank's own codes for a duplicate, beside ISO's.
    duplicate_codes: list[str] = []
    # For how long an instant offer, or a transfer that needs a cover, waits before it parks.
    instant_deadline: Seconds = 900
    cover_deadline: Seconds = 3 * 86_400
    schemas: DirectoryPath | None = None


@dataclass(slots=True)
class Sent:
    """An instruction of ours, and how many copies of it have been left for the bank."""

    key: str
    copies: int
