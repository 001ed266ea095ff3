from typing import Annotated

from fastapi import Query
from pydantic import Field

from counterfoil.common.database import Pool, snapshot
from counterfoil.common.http.api import Api
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.money import Currency
from counterfoil.common.settings import Settings
from counterfoil.common.vocabulary import Span
from counterfoil.readmodel import freshness
from counterfoil.readmodel.trends import rules, store
from counterfoil.readmodel.trends.model import FINEST, SCALES, Activity, Interval, Scale, Trend


class ActivityQuery(QueryModel):
    minutes: Annotated[int, Field(ge=1, le=1440)] = 5


class TrendQuery(QueryModel):
    span: Span | None = None
    currency: Currency | None = None


def add_routes(api: Api, pool: Pool, settings: Settings) -> None:
    ratio, regions = settings.reserve_ratio, ("", *settings.naming.peers)

    @api.read("/v1/activity")
    async def get_activity(query: Annotated[ActivityQuery, Query()]) -> Activity:
        """Journals recorded in each interval of the last few minutes."""
        scale = Scale(FINEST, FINEST, query.minutes * 60 // FINEST)
        async with snapshot(pool) as connection:
            fresh = await freshness.read(connection, regions)
            changes = await store.changes(connection, scale, None)
        intervals = [Interval(start, each.get("journals", 0)) for start, each in changes]
        return Activity(FINEST, intervals, fresh.as_of, fresh.lag_ms)

    @api.read("/v1/trend")
    async def get_trend(query: Annotated[TrendQuery, Query()]) -> Trend:
        """Journals, payments and one currency's totals, by when they were recorded.

        Without `span`, it is the shortest that shows the book's whole life, up to a month.
        """
        async with snapshot(pool) as connection:
            fresh = await freshness.read(connection, regions)
            span = query.span or rules.span_covering(await store.age_of_book(connection))
            changes = await store.changes(connection, SCALES[span], query.currency)
            totals, decimals = await store.totals(connection, query.currency)
        points = rules.points_backwards(
            changes, query.currency, totals, decimals, ratio, settings.regions
        )
        return Trend(span, SCALES[span].step, list(points)[::-1], fresh.as_of, fresh.lag_ms)
