import asyncio
from typing import cast

from counterfoil.client import errors
from counterfoil.common.messages.payments import Payment
from counterfoil.common.vocabulary import Resolution
from counterfoil.readmodel.console.accounts.holders import code_for
from counterfoil.readmodel.console.payments import story
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.templates import counted
from counterfoil.readmodel.console.visit import Done, View, Visit, attempt

# Each row carries its own dialogs.
_PAGE_SIZE = 25
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.5)


def add_pages(site: Site) -> None:
    @site.page("/parked")
    async def parked(visit: Visit) -> View:
        listing = visit.bank.payments.search(
            status="needs_attention", code=visit.fields.get("cause"), page_size=_PAGE_SIZE
        )
        payments = await attempt(listing.page(visit.fields.get("cursor")))
        return View("parked/page.html", {"payments": payments})

    @site.action("/parked/replay")
    async def replay_all(visit: Visit) -> Done:
        fields = visit.fields
        done = await visit.bank.payments.replay(
            code=fields.get("cause"), reason=fields.get("reason")
        )
        if not done.replayed:
            raise errors.Refused("none was replayed; any that is still parked needs its own button")
        said = f"Replayed {counted(done.replayed, 'payment')}."
        return Done(f"{said} Any that gets stuck again will come back to this list.")

    @site.action("/parked/{id}/replay")
    async def replay(visit: Visit, id: str) -> Done:
        done = await visit.bank.payments.replay([id], reason=visit.fields.get("reason"))
        payment = await _outcome(visit, id)
        if payment.status != "needs_attention":
            what = "was replayed" if done.replayed else "was no longer parked"
            return Done(f"{payment.reference} {what}. {_standing(payment)}")
        if not done.replayed:
            raise errors.Refused(f"{payment.reference} has no step to try again; resolve it")
        raise errors.Refused(f"it was tried again, and is still stuck: {payment.detail}")

    @site.action("/parked/{id}/resolve")
    async def resolve(visit: Visit, id: str) -> Done:
        fields = visit.fields
        outcome = cast(Resolution, fields["outcome"])
        account = await code_for(visit.bank, fields["account"]) if outcome == "move" else None
        payment = await visit.bank.payments.resolve(
            id, outcome, reason=fields["reason"], account=account, id=fields["id"], wait=3
        )
        if payment.status == "needs_attention":
            raise errors.Refused(f"that was recorded, but it is still stuck: {payment.detail}")
        return Done(f"Resolved {payment.reference}. {_standing(payment)}")


async def _outcome(visit: Visit, id: str) -> Payment:
    """The ledger answers in moments. A rail may not, and is not waited for."""
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        payment = await visit.bank.payments.get(id)
        if payment.status != "pending":
            break
    return payment


def _standing(payment: Payment) -> str:
    if payment.status == "pending":
        return "It is under way again."
    return story.standing(payment) or "It has completed."
