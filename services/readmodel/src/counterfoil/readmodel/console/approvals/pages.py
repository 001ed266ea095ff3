from counterfoil.client import errors
from counterfoil.common.messages.commands import MAX_ENTRIES
from counterfoil.readmodel.console.approvals import lines
from counterfoil.readmodel.console.journals.sums import totals
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import PAGE_SIZE, Done, View, Visit, attempt


def add_pages(site: Site) -> None:
    @site.page("/approvals")
    async def approvals(visit: Visit) -> View:
        past = visit.fields.get("show") == "decided"
        listing = visit.bank.proposals.search(
            status=None if past else "pending",
            decided=past or None,
            newest_first=past or None,
            page_size=PAGE_SIZE,
        )
        proposals = await attempt(listing.page(visit.fields.get("cursor")))
        values = {"proposals": proposals, "past": past, "totals": totals}
        return View("approvals/list.html", values)

    @site.page("/approvals/new")
    async def new(visit: Visit) -> View:
        return View("approvals/new.html", {"most_lines": MAX_ENTRIES})

    @site.page("/approvals/{id}")
    async def one(visit: Visit, id: str) -> View:
        proposal = await visit.bank.proposals.get(id)
        values = {"proposal": proposal, "totals": totals(proposal)}
        return View("approvals/page.html", values)

    site.action("/approvals")(_propose)
    _add_decisions(site)


async def _propose(visit: Visit) -> Done:
    fields = visit.fields
    reverses, reference = fields.get("reverses"), fields.get("reference")
    entries = {} if reverses else lines.read(fields)
    try:
        proposal = await visit.bank.proposals.propose(
            entries.values() or None,
            reason=fields["reason"],
            reverses=reverses,
            effective_date=fields.day("effective_date"),
            metadata={"reference": reference} if reference else None,
            id=fields["id"],
        )
    except errors.InvalidRequest as error:
        raise errors.InvalidRequest(lines.renumbered(error.detail, list(entries))) from None
    said = "Proposed. Nothing is posted until somebody else approves it."
    return Done(said, f"/approvals/{proposal.id}")


def _add_decisions(site: Site) -> None:
    @site.action("/approvals/{id}/approve")
    async def approve(visit: Visit, id: str) -> Done:
        await visit.bank.proposals.approve(id, note=visit.fields.get("note"))
        return Done("Approved. The journal is posted.")

    @site.action("/approvals/{id}/reject")
    async def reject(visit: Visit, id: str) -> Done:
        await visit.bank.proposals.reject(id, note=visit.fields.get("note"))
        return Done("Rejected. Nothing was posted.")

    @site.action("/approvals/{id}/withdraw")
    async def withdraw(visit: Visit, id: str) -> Done:
        await visit.bank.proposals.withdraw(id, note=visit.fields.get("note"))
        return Done("Withdrawn. Nothing was posted.")
