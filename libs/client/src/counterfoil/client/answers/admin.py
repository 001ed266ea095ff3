"""Dead letters, replays and rebuilds."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.telemetry.statuses import Rebuild as Rebuild
from counterfoil.common.vocabulary import LetterStatus


class DeadLetter(Struct):
    id: str
    consumer: str
    topic: str
    partition: int | None
    offset: int | None
    preview: str
    cause: str
    status: LetterStatus
    parked_at: datetime
    closed_by: str | None
    closed_at: datetime | None


class Replayed(Struct):
    id: str
    events: int
