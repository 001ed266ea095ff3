from datetime import timedelta
from typing import cast

from counterfoil.client import AsyncClient
from counterfoil.client.answers import Book
from counterfoil.client.answers.trends import Trend
from counterfoil.common.money import format_amount, parse_written
from counterfoil.common.vocabulary import Span
from counterfoil.readmodel.console.overview import charts
from counterfoil.readmodel.console.queues import waiting
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import View, Visit, attempt

_MARGIN_DAYS = 30
_STATUSES = ("completed", "pending", "returned", "needs_attention", "failed")
_LEVELS = {
    "cover": {"Float": "float", "Owed": "liabilities"},
    "lending": {"Deposits": "deposits", "Loans": "loans", "Headroom": "headroom"},
    "exposure": {"Position": "fx_position"},
}


def add_pages(site: Site) -> None:
    @site.page("/")
    async def overview(visit: Visit) -> View:
        """From projections alone, so it is there whatever else is down."""
        book = await visit.bank.readmodel.book()
        currency = visit.fields.get("currency")
        if currency not in book.currencies:
            currency = _usual_currency(book)
        span = cast(Span | None, visit.fields.get("span"))
        trend = await visit.bank.readmodel.trend(span=span, currency=currency)
        tabs = [(code, code) for code in book.currencies]
        values = {"book": book, "currency": currency, "tabs": tabs, "span": trend.span}
        return View("overview/page.html", values | {"charts": _charts(trend)})

    @site.page("/overview/waiting")
    async def work_waiting(visit: Visit) -> View:
        return View("overview/waiting.html", {"queues": await waiting(visit)})

    @site.page("/overview/margin/{currency}")
    async def margin(visit: Visit, currency: str) -> View:
        drawn = await attempt(_margin_chart(visit.bank, currency))
        return View("overview/margin.html", {"drawn": drawn, "currency": currency})


def _usual_currency(book: Book) -> str | None:
    """The first in which customers hold money."""
    held = [code for code, each in book.currencies.items() if parse_written(each.deposits)[0]]
    return next(iter(held or book.currencies), None)


def _charts(trend: Trend) -> dict[str, charts.Chart]:
    points, times = trend.intervals, [point.start for point in trend.intervals]
    by_status = {status: [p.payments[status] for p in points] for status in _STATUSES}
    drawn = {
        "payments": charts.bars(times, by_status),
        "journals": charts.bars(times, {"Journals": [point.journals for point in points]}),
    }
    if points[0].totals:
        for chart, fields in _LEVELS.items():
            amounts = {name: [getattr(p.totals, f) for p in points] for name, f in fields.items()}
            drawn[chart] = charts.lines(times, amounts)
    return drawn


async def _margin_chart(bank: AsyncClient, currency: str) -> charts.Chart | None:
    since = (await bank.days.get()).date - timedelta(days=_MARGIN_DAYS)
    report = await bank.reports.interest_margin(from_date=since, currency=currency)
    ratios = {item.day: parse_written(item.margin) for item in report.items if item.margin}
    percents = [format_amount(units, decimals - 2) for units, decimals in ratios.values()]
    return charts.lines(list(ratios), {"Percent": percents}) if ratios else None
