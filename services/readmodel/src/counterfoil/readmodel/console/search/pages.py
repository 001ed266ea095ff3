from starlette.responses import RedirectResponse, Response

from counterfoil.readmodel.console.search.finding import KINDS, Findings, find, tidy
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import View, Visit


def add_pages(site: Site) -> None:
    @site.page("/search")
    async def search(visit: Visit) -> View | Response:
        text = tidy(visit.fields.get("q") or "")
        findings = await find(visit.bank, text) if text else Findings()
        if hit := findings.only():
            return RedirectResponse(hit.address, 303)
        return View("search/page.html", {"text": text, "findings": findings, "kinds": KINDS})
