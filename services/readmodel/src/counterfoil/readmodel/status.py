"""How the read model is doing, for its status route and its gauges."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Pool
from counterfoil.common.messages.topics import Naming
from counterfoil.common.telemetry.status import GroupLag, Queues, Reading, lag_readings
from counterfoil.readmodel import freshness
from counterfoil.readmodel.book.model import RegionLag
from counterfoil.readmodel.rebuilds import store as rebuilds
from counterfoil.readmodel.rebuilds.store import Rebuild


@dataclass
class ReadModelStatus:
    """`consumers` has every service's groups. It is null if Kafka did not answer, and empty
    where there is no Kafka. `rebuild` is the one under way. The lag is this region's."""

    queues: Queues
    as_of: datetime | None
    lag_ms: int | None
    rebuild: Rebuild | None
    consumers: list[GroupLag] | None
    regions: list[RegionLag]

    def readings(self) -> Iterator[Reading]:
        yield from self.queues.readings()
        yield from lag_readings(self.consumers)
        for each in self.regions:
            lag, labels = _seconds(each.lag_ms), {"region": each.region}
            yield Reading("region_lag_seconds", "How long since a region was heard.", lag, labels)
        lag = _seconds(self.lag_ms)
        yield Reading("readmodel_lag_seconds", "How far behind the read model may be.", lag)
        yield Reading("readmodel_rebuilding", "Whether a rebuild is under way.", bool(self.rebuild))


def _seconds(lag_ms: int | None) -> float:
    return float("inf") if lag_ms is None else lag_ms / 1000


async def read(pool: Pool, transport: Transport, queues: Queues, naming: Naming) -> ReadModelStatus:
    fresh, rebuild = await freshness.read(pool), await rebuilds.under_way(pool)
    regions = await freshness.by_region(pool, naming)
    return ReadModelStatus(
        queues, fresh.as_of, fresh.lag_ms, rebuild, await transport.lag(), regions
    )
