"""Messages about the flow of messages."""

from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType


@dataclass(slots=True)
class Progress:
    """All that `owner` committed before `as_of` has been published.

    The relay has published nothing of that owner's that it read after `quiet_since`.
    """

    owner: str
    as_of: datetime
    quiet_since: datetime | None = None


@dataclass(slots=True)
class ReplayEnded:
    """All the history that `owner` had when replay `id` began is on this topic, before here."""

    id: Id
    owner: str


PROGRESS = MessageType("outbox.progress.v1", Progress, "How far an outbox has been published.")
REPLAY_ENDED = MessageType("outbox.replay_ended.v1", ReplayEnded, "The end of a replay.")
