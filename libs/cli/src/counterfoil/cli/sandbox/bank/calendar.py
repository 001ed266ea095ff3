"""The simulated bank's date, which follows the business day when a sandbox moves that ahead."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.ledger import DAY_STARTED


class Calendar:
    subscription = topics.Subscription(
        "counterfoil.sandbox.bank.days", f"^{topics.events('ledger')}$", pace=0.1
    )

    def __init__(self, time_zone: str, on_new_day: Callable[[], None]) -> None:
        self._zone = ZoneInfo(time_zone)
        self._on_new_day = on_new_day
        self.business_day = date.min

    def today(self) -> date:
        return max(datetime.now(self._zone).date(), self.business_day)

    def ignores(self, type: bytes, bodies: bytes) -> bool:
        return type != DAY_STARTED.name.encode()

    async def deliver(self, records: Sequence[Record]) -> None:
        for record in records:
            if not self.ignores(dict(record.headers).get("ce_type") or b"", b""):
                started = DAY_STARTED.decode(record.value or b"")
                self.business_day = max(self.business_day, started.date)
                self._on_new_day()

    async def park(self, record: Record, cause: str) -> None:
        """The bank needs nothing from an event that cannot be read."""
