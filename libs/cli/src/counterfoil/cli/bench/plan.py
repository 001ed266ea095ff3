"""What a run is to measure, and at what sizes."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum, auto


class Part(StrEnum):
    """In the order that they run."""

    RATES = auto()
    KAFKA = auto()
    LATENCY = auto()
    SUSTAINED = auto()
    REBUILD = auto()
    IDLE = auto()
    COSTS = auto()
    FILES = auto()
    HISTORY = auto()
    CUSTOMERS = auto()
    WEBHOOKS = auto()
    STATEMENTS = auto()
    DAYS = auto()
    FEATURES = auto()
    CLIENTS = auto()
    PAGES = auto()
    SCALE = auto()


_ON_REQUEST = {Part.COSTS, Part.SCALE}
# Each reads what these have written.
_FILLING = (Part.FILES, Part.HISTORY, Part.STATEMENTS, Part.DAYS)
_NEEDS = {
    Part.FEATURES: _FILLING,
    Part.CLIENTS: (*_FILLING, Part.FEATURES),
    Part.PAGES: (Part.HISTORY, Part.CUSTOMERS),
}


def parts_for(named: Collection[Part]) -> list[Part]:
    wanted = set(named) or set(Part) - _ON_REQUEST
    needed = wanted.union(*(_NEEDS.get(part, ()) for part in wanted))
    return [part for part in Part if part in needed]


@dataclass(frozen=True)
class Plan:
    parts: list[Part]
    rounds: int
    seconds: int
    steady_seconds: int
    journals: int
    file_lines: int
    day_accounts: int
    statement_lines: int
    crowd: int
    scale_journals: int
    scale_accounts: int
