from starlette.responses import Response

from counterfoil.common.auth import OPERATE
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.vocabulary import FileStatus
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.accounts.holders import holders_of
from counterfoil.readmodel.console.site import Site, download
from counterfoil.readmodel.console.visit import PAGE_SIZE, View, Visit, attempt


def add_pages(site: Site) -> None:
    site.page("/files")(_list)
    site.page("/files/{id}")(_file)
    site.page("/files/{id}/report")(_report)


async def _list(visit: Visit) -> View:
    status = typed.choice_in(visit.fields, "status", FileStatus)
    listing = visit.bank.files.search(status=status, page_size=PAGE_SIZE)
    page = await attempt(listing.page(visit.fields.get("cursor")))
    return View("files/list.html", {"page": page})


async def _file(visit: Visit, id: str) -> View:
    bank, fields = visit.bank, visit.fields
    status = typed.choice_in(fields, "status", PaymentStatus)
    file = await bank.files.get(id)
    lines = await bank.files.lines(id, status=status, page_size=PAGE_SIZE).page(
        fields.get("cursor")
    )
    codes = (code for line in lines.items for code in (line.source, line.destination) if code)
    shown = {"file": file, "lines": lines, "holders": await holders_of(bank, codes)}
    return View("files/page.html", shown | {"named": visit.person.may(OPERATE)})


async def _report(visit: Visit, id: str) -> Response:
    return await download(visit.bank.files.report(id), f"pain.002_{id}.xml", "application/xml")
