"""Tells readers how far each outbox has been published, so that they can tell idle from stalled."""

import asyncio
import gc
import logging

from counterfoil.common.bus.transport import Publisher
from counterfoil.common.cancelling import rest
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Record, cloud_events
from counterfoil.common.messages.markers import PROGRESS, Progress

log = logging.getLogger(__name__)

_BUSY_INTERVAL, _IDLE_INTERVAL = 0.2, 0.5
_GATHER_SECONDS = 0.01


class Marks:
    """Shared by a process's relays: one request, and so one flush, carries all their marks."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._latest: dict[str, Progress] = {}
        self._moved = asyncio.Event()
        self._alarms: list[asyncio.Event] = []
        # The owners with a mark published since the last failure.
        self.heard: set[str] = set()

    def alarm(self) -> asyncio.Event:
        """It is set shortly before marks go out, for a relay to look at its outbox again."""
        self._alarms.append(asyncio.Event())
        return self._alarms[-1]

    def add(self, mark: Progress, moved: bool) -> None:
        self._latest[mark.owner] = mark
        if moved:
            self._moved.set()

    async def run(self) -> None:
        try:
            while True:
                await rest(_IDLE_INTERVAL - _BUSY_INTERVAL, self._moved)
                await asyncio.sleep(_BUSY_INTERVAL - _GATHER_SECONDS)
                self._moved.clear()
                for alarm in self._alarms:
                    alarm.set()
                await asyncio.sleep(_GATHER_SECONDS)
                if self._latest and not await self._publish():
                    gc.collect()  # as in `Relay.run`
        finally:
            await self._publisher.close()

    async def _publish(self) -> bool:
        marks, self._latest = self._latest, {}
        try:
            await self._publisher.publish(list(map(_record, marks.values())))
        except Exception as error:
            self.heard.clear()
            log.warning("could not publish progress", extra={"cause": repr(error)})
            return False
        self.heard.update(marks)
        return True


def _record(mark: Progress) -> Record:
    wrapped = PROGRESS.wrap(mark, f"{mark.owner}:{mark.as_of.isoformat()}", mark.owner, "")
    return cloud_events(topics.PROGRESS, mark.owner, mark.as_of, [wrapped])[0]
