"""The transport for one process: the relay hands its records straight to the inboxes."""

from collections.abc import Sequence
from itertools import groupby

from counterfoil.common.bus.inbox import ForeignInbox, Receiver
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import Subscription
from counterfoil.common.telemetry.status import GroupLag


class DirectTransport:
    connected = True

    def __init__(self) -> None:
        self._inboxes: list[Receiver] = []

    def attach(self, inbox: Receiver) -> None:
        if isinstance(inbox, ForeignInbox) and not inbox.simulated:
            cause = "talks to its counterparty over Kafka, so it cannot run in one process"
            raise Problem("misconfigured", f"{inbox.subscription.group} {cause}")
        self._inboxes.append(inbox)

    def publisher(self) -> "DirectTransport":
        return self

    async def publish(self, records: Sequence[Record]) -> None:
        for topic, run in groupby(records, key=lambda record: record.topic):
            batch = list(run)
            for inbox in self._inboxes:
                if inbox.subscription.covers(topic):
                    await inbox.deliver(batch)

    async def run(self) -> None:
        """`publish` does the feeding."""

    async def caught_up(self, subscription: Subscription) -> None:
        """A record has taken effect by the time that `publish` returns."""

    async def latest(self, topic: str, count: int) -> list[Record]:
        """Nothing is kept."""
        return []

    async def lag(self) -> list[GroupLag]:
        """There are no groups: what has yet to take effect is still in an outbox."""
        return []

    async def close(self) -> None:
        """There is no connection."""
