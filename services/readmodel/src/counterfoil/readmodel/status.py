"""How the read model is doing, for its status route and its gauges."""

from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Pool
from counterfoil.common.messages.topics import Naming
from counterfoil.common.telemetry.status import Queues
from counterfoil.common.telemetry.statuses import ReadModelStatus
from counterfoil.readmodel import freshness
from counterfoil.readmodel.rebuilds import store as rebuilds


async def read(pool: Pool, transport: Transport, queues: Queues, naming: Naming) -> ReadModelStatus:
    fresh, rebuild = await freshness.read(pool), await rebuilds.under_way(pool)
    regions = await freshness.by_region(pool, naming)
    return ReadModelStatus(
        queues, fresh.as_of, fresh.lag_ms, rebuild, await transport.lag(), regions
    )
