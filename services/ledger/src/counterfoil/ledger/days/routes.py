import asyncio

from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Day, Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.ids import Id, id_conflict
from counterfoil.common.settings import Settings
from counterfoil.ledger.days import store
from counterfoil.ledger.days.runner import Runner
from counterfoil.ledger.days.store import Calendar

_MOST_DAYS = 3660
_STALL_SECONDS = 600


class AdvanceRequest(Strict):
    id: Id | None = None
    to: Day


def add_routes(api: Api, pool: Pool, settings: Settings, runner: Runner) -> None:
    @api.read("/v1/day")
    async def get_day() -> Calendar:
        """The business day, which a journal with no effective date belongs to."""
        return await store.read(pool)

    @api.write("/v1/day/advance", Calendar, [200])
    async def advance_day(call: Call, body: AdvanceRequest) -> Response:
        """In the sandbox only. It answers when the days before `to` have run."""
        if not settings.sandbox:
            raise Problem("not_sandbox", "the business day can be moved only in a sandbox")
        id = call.identify(body.id)
        day = (await store.read(pool)).date
        if await store.earlier_move(pool, id) is None:
            if not 0 <= (body.to - day).days <= _MOST_DAYS:
                detail = f"to: must be from {day}, the business day, to {_MOST_DAYS:,} days later"
                raise Problem("invalid_request", detail)
            ahead = (body.to - await store.today(pool, settings)).days
            await store.move_clock(pool, id, body.to, ahead, call.actor)
        if await store.earlier_move(pool, id) != body.to:
            raise id_conflict(id)
        runner.poke.set()
        await _until_run(runner)
        return answer(await store.read(pool))


async def _until_run(runner: Runner) -> None:
    """The runner may be in another process, so this watches the record."""
    loop = asyncio.get_running_loop()
    last, progressed = None, loop.time()
    while behind := await runner.days_behind():
        if behind != last:
            last, progressed = behind, loop.time()
        waited = loop.time() - progressed
        if waited > _STALL_SECONDS:
            raise Problem("unavailable", f"{behind} days are still to run; see the ledger's log")
        await asyncio.sleep(min(0.01 + waited / 10, 0.2))
