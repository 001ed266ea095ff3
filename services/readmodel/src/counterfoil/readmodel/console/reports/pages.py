from datetime import date, timedelta
from typing import Any

from starlette.responses import Response

from counterfoil.client import errors
from counterfoil.readmodel.console.reports.catalogue import (
    KINDS,
    Kind,
    caption,
    in_chart_order,
    kind_named,
)
from counterfoil.readmodel.console.site import Site, download
from counterfoil.readmodel.console.visit import Done, Fields, View, Visit, together

_CHANGES_A_PAGE = 20
_MARGIN_DAYS = timedelta(31)
_DAY = timedelta(1)
# More than this is for the download.
_MOST_LINES = 500


def add_pages(site: Site) -> None:
    site.page("/reports")(_index)
    site.page("/reports/{name}")(_show)
    site.page("/reports/{name}/csv")(_download)
    site.action("/reports/periods/close")(_close)
    site.action("/reports/periods/reopen")(_reopen)


async def _index(visit: Visit) -> View:
    changes = visit.bank.periods.all(page_size=_CHANGES_A_PAGE).page(visit.fields.get("cursor"))
    found = await together(calendar=visit.bank.days.get(), changes=changes)
    return View("reports/index.html", found | {"kinds": KINDS})


async def _show(visit: Visit, name: str) -> View:
    kind = kind_named(name)
    asked = await _asked(visit, kind)
    read = getattr(visit.bank.reports, kind.name.replace("-", "_"))
    found = await together(
        report=read(**asked), book=visit.bank.readmodel.book(), calendar=visit.bank.days.get()
    )
    calendar = found["calendar"]
    today = None if isinstance(calendar, errors.CounterfoilError) else calendar.date
    values = {"kind": kind, "shortcuts": _shortcuts(kind, today) if today else []}
    layout = {"caption": caption, "in_chart_order": in_chart_order, "most_lines": _MOST_LINES}
    return View(f"reports/{kind.name}.html", found | values | layout)


async def _download(visit: Visit, name: str) -> Response:
    kind = kind_named(name)
    asked = await _asked(visit, kind)
    about = (asked.get(each) for each in ("currency", "from_date", "to_date", "on"))
    file = "-".join([kind.name, *(str(part) for part in about if part)])
    pieces = visit.bank.reports.download(kind.name, **asked)
    return await download(pieces, f"{file}.csv", "text/csv")


async def _asked(visit: Visit, kind: Kind) -> dict[str, Any]:
    fields = visit.fields
    asked: dict[str, Any] = {"currency": fields.get("currency")}
    if kind.headings:
        asked |= {"depth": fields.number("depth"), "accrued": fields.get("basis") != "posted"}
    if not kind.over_period:
        return asked | {"on": fields.day("on")}
    first, last = fields.day("from"), fields.day("to")
    if kind.name == "interest-margin" and not first:
        # It has a row a day, so it does not start from the beginning.
        end = last or (await visit.bank.days.get()).date
        first = max(end, date.min + _MARGIN_DAYS) - _MARGIN_DAYS
    return asked | {"from_date": first, "to_date": last}


def _shortcuts(kind: Kind, today: date) -> list[tuple[str, dict[str, date]]]:
    month, year = today.replace(day=1), today.replace(month=1, day=1)
    if not kind.over_period:
        ends = (
            ("Today", today),
            ("Last month's end", month - _DAY),
            ("Last year's end", year - _DAY),
        )
        return [(label, {"on": day}) for label, day in ends]
    spans = (
        ("This month", month, today),
        ("Last month", (month - _DAY).replace(day=1), month - _DAY),
        ("This year", year, today),
        ("Last year", year.replace(year=year.year - 1), year - _DAY),
    )
    return [(label, {"from": first, "to": last}) for label, first, last in spans]


async def _close(visit: Visit) -> Done:
    fields = visit.fields
    through = _day(fields, "through")
    await visit.bank.periods.close(through, reason=fields.get("reason"), id=fields["id"])
    return Done(f"The books are closed through {through}.")


async def _reopen(visit: Visit) -> Done:
    fields = visit.fields
    since = _day(fields, "since")
    await visit.bank.periods.reopen(since, reason=fields["reason"], id=fields["id"])
    return Done(f"The books are open again from {since}.")


def _day(fields: Fields, name: str) -> date:
    if day := fields.day(name):
        return day
    raise errors.InvalidRequest("choose a day")
