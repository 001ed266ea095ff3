import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from counterfoil.client import AsyncClient, errors
from counterfoil.common.vocabulary import LetterStatus, Service
from counterfoil.readmodel.console.owners import SERVICES
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.templates import counted, explain
from counterfoil.readmodel.console.visit import Done, View, Visit, together

_OF_EACH, _OF_ONE = 10, 25
# Within the minute after which a proxy usually gives up on an answer.
_REPLAY_SECONDS = 20


@dataclass
class _Tally:
    worked: int = 0
    failed: int = 0
    out_of_time: bool = False
    faults: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        still = "still fails" if self.failed == 1 else "still fail"
        said = [f"{counted(self.worked, 'dead letter')} replayed, and {self.failed:,} {still}."]
        if self.out_of_time:
            said.append(
                f"The rest were not tried in the {_REPLAY_SECONDS} seconds allowed: replay all "
                "again, or have `counterfoil dead-letters replay --all` go through every one."
            )
        return " ".join(said + self.faults)


def add_pages(site: Site) -> None:
    @site.page("/dead-letters")
    async def dead_letters(visit: Visit) -> View:
        services = _chosen(visit)
        status = cast(LetterStatus, visit.fields.get("status") or "parked")
        size, cursor = _OF_EACH, None
        if len(services) == 1:
            size, cursor = _OF_ONE, visit.fields.get("cursor")
        listed = partial(visit.bank.admin.dead_letters, status=status, page_size=size)
        pages = await together(**{str(each): listed(each).page(cursor) for each in services})
        if all(isinstance(page, errors.Forbidden) for page in pages.values()):
            raise pages[services[0]]
        return View("dead_letters/page.html", {"pages": pages, "status": status})

    @site.action("/dead-letters/replay")
    async def replay_all(visit: Visit) -> Done:
        tally, until = _Tally(), time.monotonic() + _REPLAY_SECONDS
        await asyncio.gather(*(_replay(visit.bank, each, until, tally) for each in _chosen(visit)))
        if not tally.worked and (tally.failed or tally.faults):
            raise errors.Refused(str(tally))
        return Done(str(tally))

    @site.action("/dead-letters/{service}/{id}/replay")
    async def replay(visit: Visit, service: str, id: str) -> Done:
        try:
            await visit.bank.admin.replay_dead_letter(_service(service), id)
        except errors.ReplayFailed as error:
            raise errors.Refused(f"it still fails: {error.detail}") from None
        return Done("The dead letter was replayed, and has been handled.")

    @site.action("/dead-letters/{service}/{id}/discard")
    async def discard(visit: Visit, service: str, id: str) -> Done:
        letter = await visit.bank.admin.discard_dead_letter(_service(service), id)
        if letter.status == "replayed":
            return Done("Somebody had replayed that dead letter already.")
        return Done("The dead letter was discarded. It is kept under Discarded.")


async def _replay(bank: AsyncClient, service: Service, until: float, tally: _Tally) -> None:
    """Oldest first, and each once. The time limit ends it even while more are being parked."""
    try:
        async for letter in bank.admin.dead_letters(service):
            if time.monotonic() > until:
                tally.out_of_time = True
                return
            try:
                await bank.admin.replay_dead_letter(service, letter.id)
                tally.worked += 1
            except errors.ReplayFailed:
                tally.failed += 1
    except errors.CounterfoilError as error:
        if explain(error) not in tally.faults:
            tally.faults.append(explain(error))


def _chosen(visit: Visit) -> tuple[Service, ...]:
    name = visit.fields.get("service")
    return (_service(name),) if name else SERVICES


def _service(name: str) -> Service:
    for service in SERVICES:
        if service == name:
            return service
    raise errors.InvalidRequest(f"the service must be one of {', '.join(SERVICES)}")
