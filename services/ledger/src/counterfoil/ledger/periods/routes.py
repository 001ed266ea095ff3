from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common import restores
from counterfoil.common.database import Pool, transaction
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import VERSION, Page, PageQuery
from counterfoil.common.ids import fingerprint
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.periods import rules, store
from counterfoil.ledger.periods.model import ClosePeriodRequest, PeriodChange, ReopenPeriodRequest


def add_routes(api: Api, pool: Pool) -> None:
    @api.write("/v1/periods/close", PeriodChange, scope="ledger:approve")
    async def close_period(call: Call, body: ClosePeriodRequest) -> Response:
        """Once this has answered, no journal dated on or before `through` can commit."""
        id, meaning = call.identify(body.id), fingerprint("close", body.through, body.reason)
        async with transaction(pool) as tx:
            now = await calendar.hold_alone(tx)
            if earlier := await store.earlier(tx, id, meaning):
                return created(earlier, False)
            await restores.refuse_while_open(tx)  # it would shut out journals of the lost time
            was, unfinished = now.closed_through, await calendar.unfinished(tx) or now.date
            days = was, rules.close(body.through, was, unfinished)
            change = await store.insert(tx, id, meaning, "closed", days, call.actor, body.reason)
        return created(change, True)

    @api.write("/v1/periods/reopen", PeriodChange, scope="admin")
    async def reopen_period(call: Call, body: ReopenPeriodRequest) -> Response:
        """An id that was refused while the period was closed stays refused."""
        id, meaning = call.identify(body.id), fingerprint("reopen", body.since, body.reason)
        async with transaction(pool) as tx:
            was = (await calendar.hold_alone(tx)).closed_through
            if earlier := await store.earlier(tx, id, meaning):
                return created(earlier, False)
            days = was, rules.reopen(body.since, was)
            change = await store.insert(tx, id, meaning, "reopened", days, call.actor, body.reason)
        return created(change, True)

    @api.read("/v1/periods")
    async def list_period_changes(query: Annotated[PageQuery, Query()]) -> Page[PeriodChange]:
        """Every closing and reopening, newest first."""
        numbered = await store.newest(pool, query.after(VERSION), query.fetch)
        page = query.page(numbered, lambda each: each[0])
        return Page([change for _, change in page.items], page.next)
