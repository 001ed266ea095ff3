"""How the read model is doing, for its status route and its gauges."""

from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Pool, snapshot
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.status import Queues
from counterfoil.common.telemetry.statuses import ReadModelStatus
from counterfoil.readmodel import freshness, parts
from counterfoil.readmodel.book import store as books
from counterfoil.readmodel.rebuilds import store as rebuilds


async def read(
    pool: Pool, transport: Transport, queues: Queues, settings: Settings
) -> ReadModelStatus:
    fresh, rebuild = await freshness.read(pool), await rebuilds.under_way(pool)
    regions = await freshness.by_region(pool, settings.naming)
    async with snapshot(pool) as connection:
        ids = await parts.live(connection)
        among = {region: ids[region] for region in ("", *settings.naming.peers)}
        book = await books.book(connection, settings.reserve_ratio, among, settings.regions)
    covered = {currency: totals.covered for currency, totals in book.currencies.items()}
    return ReadModelStatus(
        queues, fresh.as_of, fresh.lag_ms, rebuild, await transport.lag(), regions, covered
    )
