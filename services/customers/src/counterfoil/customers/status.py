"""How the customers service is doing, for its status route and its gauges."""

from collections.abc import Iterator
from dataclasses import dataclass

from counterfoil.common.telemetry.status import Queues, Reading


@dataclass
class CustomersStatus:
    queues: Queues

    def readings(self) -> Iterator[Reading]:
        return self.queues.readings()
