"""The list of breaks, and working one."""

from typing import cast

from counterfoil.client import errors
from counterfoil.client.answers import Account
from counterfoil.client.listing import Page
from counterfoil.common.chart import FLOAT_PREFIX
from counterfoil.common.vocabulary import BreakKind, BreakStatus
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import PAGE_SIZE, Done, View, Visit, require, together

_BREAKS = "/reconciliation/breaks"
_MOST_CHOICES = 200


def add_pages(site: Site) -> None:
    site.page(_BREAKS)(_list)
    site.page(_BREAKS + "/{id}")(_show)
    site.action(_BREAKS + "/{id}/assign")(_assign)
    site.action(_BREAKS + "/{id}/match")(_match)
    site.action(_BREAKS + "/{id}/resolve")(_resolve)


async def float_accounts(visit: Visit) -> Page[Account]:
    """For a form's choices."""
    return await visit.bank.accounts.search(prefix=FLOAT_PREFIX, page_size=_MOST_CHOICES).page()


async def _list(visit: Visit) -> View:
    bank, fields = visit.bank, visit.fields
    reference, owner = fields.get("reference"), fields.get("owner")
    status = fields.get("status") or "open"
    listing = bank.breaks.search(
        reference=reference,
        # Somebody who has a reference wants that break, whatever has become of it.
        status=None if reference else cast(BreakStatus, status),
        account=fields.get("account"),
        kind=cast(BreakKind | None, fields.get("kind")),
        owner=visit.person.subject if owner == "me" else None,
        assigned={"nobody": False, "somebody": True}.get(owner or ""),
        min_age_days=fields.number("age"),
        newest_first=status != "open",
        page_size=PAGE_SIZE,
    )
    found = await together(
        breaks=listing.page(fields.get("cursor")),
        floats=float_accounts(visit),
    )
    return View("reconciliation/breaks.html", found | {"status": status})


async def _show(visit: Visit, id: str) -> View:
    breaks = visit.bank.breaks
    found = await together(case=breaks.get(id), counterparts=breaks.counterparts(id))
    require(found, "case")
    return View("reconciliation/break.html", found)


async def _assign(visit: Visit, id: str) -> Done:
    case = await visit.bank.breaks.assign(id, visit.fields.get("owner"))
    return Done(f"{case.reference} is {'assigned' if case.owner else 'unassigned'}.")


async def _match(visit: Visit, id: str) -> Done:
    fields = visit.fields
    offered = fields["offered"].split()
    chosen = [number for each in offered if (number := fields.number(f"item_{each}"))]
    if not chosen:
        raise errors.InvalidRequest("choose what to match it with")
    case = await visit.bank.breaks.get(id)
    own = [item.number for item in (case.line, case.entry) if item]
    await visit.bank.reconciliations.match(
        case.account, own + chosen, reason=fields["reason"], id=fields["id"]
    )
    return Done(f"Matched. {case.reference} is resolved.")


async def _resolve(visit: Visit, id: str) -> Done:
    fields = visit.fields
    journal = fields["journal"] if fields["how"] == "journal" else None
    case = await visit.bank.breaks.resolve(
        id, reason=fields["reason"], journal=journal, id=fields["id"]
    )
    return Done(f"{case.reference} is resolved.")
