from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

from counterfoil.client.listing import Page
from counterfoil.common.auth import OPERATE
from counterfoil.common.messages.payments import Payment, PaymentKind, PaymentStatus
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import holders_of
from counterfoil.readmodel.console.payments import forms, story
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import PAGE_SIZE, View, Visit, attempt, together

_TRAIL_LINES = 200
_SOON = timedelta(hours=1)


def add_pages(site: Site) -> None:
    # Before /payments/{id}, which would hide them.
    forms.add_pages(site)
    site.page("/payments")(_list)
    site.page("/payments/{id}")(_payment)


async def _list(visit: Visit) -> View:
    return View("payments/list.html", {"found": await attempt(_search(visit))})


async def _search(visit: Visit) -> dict[str, object]:
    fields = visit.fields
    page = await visit.bank.payments.search(
        status=typed.choice_in(fields, "status", PaymentStatus),
        kind=typed.choice_in(fields, "kind", PaymentKind),
        rail=fields.get("rail"),
        parent=fields.get("parent"),
        known_as=fields.get("known_as"),
        page_size=PAGE_SIZE,
    ).page(fields.get("cursor"))
    codes = chain(*((payment.source, payment.destination) for payment in page.items))
    return {"page": page, "holders": await holders_of(visit.bank, codes)}


async def _payment(visit: Visit, id: str) -> View:
    bank = visit.bank
    # First, so that the rest is no older than the steps that it illustrates.
    payment = await bank.payments.get(id)
    parts = await together(
        journals=bank.journals.search(operation_id=id).page(),
        children=bank.payments.search(parent=id, page_size=PAGE_SIZE).page(),
        holders=holders_of(bank, [payment.source, payment.destination]),
        trail=_trail(visit, payment),
        parent=_parent(visit, payment),
        parties=_parties(visit, payment),
    )
    now = datetime.now(UTC)
    told = {
        "payment": payment,
        "standing": story.standing(payment),
        "events": story.timeline(payment, _items(parts["journals"]), _items(parts["trail"])),
        "unrounded": payment.price and story.unrounded(payment.price),
        "refundable": story.refundable(payment),
        "live": payment.status == "pending" and (payment.execute_at or now) < now + _SOON,
    }
    return View("payments/page.html", parts | told)


def _items(page: object) -> list[Any]:
    return page.items if isinstance(page, Page) else []


async def _trail(visit: Visit, payment: Payment) -> object:
    if not visit.person.may(OPERATE):
        return None
    return await visit.bank.payments.trail(payment.id, page_size=_TRAIL_LINES).page()


async def _parties(visit: Visit, payment: Payment) -> object:
    if not (payment.rail and visit.person.may(OPERATE)):
        return None
    return await visit.bank.payments.parties(payment.id)


async def _parent(visit: Visit, payment: Payment) -> Payment | None:
    return await visit.bank.payments.get(payment.parent) if payment.parent else None
