from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from counterfoil.client import errors
from counterfoil.client.answers.audit import AuditPage
from counterfoil.common.audit.model import ROUTINE
from counterfoil.readmodel.console.audit import merging, wording
from counterfoil.readmodel.console.owners import SERVICES
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import PAGE_SIZE, Fields, View, Visit, together

_EVERYTHING = "all"


def add_pages(site: Site) -> None:
    zone = ZoneInfo(site.settings.time_zone)

    @site.page("/audit")
    async def trail(visit: Visit) -> View:
        place = merging.place_in(visit.fields.get("cursor"))
        first = _filter(visit.fields, zone)
        first["until"] = place.until or first["until"]
        calls = {}
        for service in SERVICES:
            if service not in place.cursors:
                calls[service] = visit.bank.audit.page(service, page_size=PAGE_SIZE, **first)
            elif cursor := place.cursors[service]:
                calls[service] = visit.bank.audit.page(service, page_size=PAGE_SIZE, cursor=cursor)
        answers = await together(**{str(name): call for name, call in calls.items()})
        if refusals := [it for it in answers.values() if isinstance(it, errors.Refused)]:
            raise refusals[0]
        pages = {name: it for name, it in answers.items() if isinstance(it, AuditPage)}
        merged = merging.merge(pages, place, PAGE_SIZE)
        values = {
            "merged": merged,
            "lines": list(map(wording.line, merged.deeds)),
            "away": [it for name, it in answers.items() if name not in pages],
            "kinds": [(kind, name, kind in ROUTINE) for kind, name in wording.KINDS.items()],
        }
        return View("audit/page.html", values)


def _filter(fields: Fields, zone: ZoneInfo) -> dict[str, Any]:
    def start(day: date | None, later: int = 0) -> datetime | None:
        if day and not 1900 < day.year < 2999:
            raise errors.InvalidRequest("a date must lie between the years 1901 and 2998")
        return datetime.combine(day + timedelta(later), time(), zone) if day else None

    kind = fields.get("kind")
    return {
        "actor": fields.get("actor"),
        "kind": None if kind == _EVERYTHING else kind,
        "routine": kind is not None,
        "since": start(fields.day("from")),
        "until": start(fields.day("to"), later=1),
    }
