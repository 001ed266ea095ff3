import time

from markupsafe import Markup

from counterfoil.client import errors
from counterfoil.common.messages.asyncapi import asyncapi
from counterfoil.readmodel.console.owners import Owners
from counterfoil.readmodel.console.reference import reading, schemas
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import View, Visit

PARTS = {
    "ledger": ("Ledger", "Accounts, journals, holds, approvals, interest and reports."),
    "payments": ("Payments", "Payments, quotes, files, reconciliation and webhooks."),
    "customers": ("Customers", "Customers, their accounts and their loans."),
    "readmodel": ("Read model", "Balances and totals, a little late."),
    "messages": ("Messages", "The commands and events on Kafka, by topic."),
}
# A document changes only when its service is upgraded.
_KEPT_SECONDS = 600


def add_pages(site: Site, owners: Owners) -> None:
    kept: dict[str, tuple[float, Markup]] = {}

    async def render(part: str) -> Markup:
        document = asyncapi() if part == "messages" else await owners.document(part)
        values = {"document": document, "models": reading.models_in(document)}
        values |= {"prose": reading.prose, "type_of": schemas.type_of}
        if part == "messages":
            return site.fragment("reference/messages.html", values)
        return site.fragment(
            "reference/routes.html", values | {"groups": reading.routes_in(document)}
        )

    @site.page("/reference")
    async def conventions(visit: Visit) -> View:
        return View("reference/page.html", {"parts": PARTS, "part": None})

    @site.page("/reference/{part}")
    async def one_part(visit: Visit, part: str) -> View:
        if part not in PARTS:
            raise errors.NotFound("the reference has no such part", status=404)
        if part not in kept or kept[part][0] < time.monotonic():
            kept[part] = time.monotonic() + _KEPT_SECONDS, await render(part)
        return View("reference/page.html", {"parts": PARTS, "part": part, "body": kept[part][1]})
