"""How the relay is doing, for its status route and its gauges."""

from collections.abc import Iterator
from dataclasses import dataclass

from counterfoil.common.telemetry.status import GroupLag, Reading, lag_readings


@dataclass
class RelayStatus:
    """`stalled` names the outboxes that it cannot publish.

    The read model reports `consumers` too, so that lag is seen while either of the two lives.
    """

    stalled: list[str]
    consumers: list[GroupLag] | None

    def readings(self) -> Iterator[Reading]:
        yield Reading("stalled_outboxes", "Outboxes that it cannot publish.", len(self.stalled))
        yield from lag_readings(self.consumers)
