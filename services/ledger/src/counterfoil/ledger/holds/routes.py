from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call
from counterfoil.common.http.paging import VERSION, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages import commands
from counterfoil.common.messages.ledger import HoldChange, Journal
from counterfoil.common.money import Amount
from counterfoil.ledger.holds import store
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.door import Door, respond


@dataclass
class Hold:
    """`ended_by` is the id of the capture's journal, or of the release or expiry."""

    id: Id
    account: AccountCode
    amount: Amount
    status: Literal["held", "captured", "released", "expired"]
    expires_at: datetime | None
    kind: str
    operation_id: Id | None
    metadata: dict[str, str]
    owner: str | None
    recorded_at: datetime
    ended_by: Id | None


def add_routes(api: Api, pool: Pool, door: Door) -> None:
    async def placed(ids: list[str]) -> list[HoldChange]:
        results = (outcome.result for outcome in (await reading.outcomes(pool, ids)).values())
        return [hold for hold in results if isinstance(hold, HoldChange) and hold.status == "held"]

    @api.write("/v1/holds", HoldChange, dry_run=True)
    async def place_hold(call: Call, body: commands.HoldRequest) -> Response:
        """Lower what the account has available. No other account is touched."""
        return respond(await door.command(call, commands.PlaceHold, body))

    @api.write("/v1/holds/{id}/capture", Journal, dry_run=True)
    async def capture_hold(call: Call, id: Id, body: commands.CaptureRequest) -> Response:
        """Post some or all of the hold as a journal, and release the rest."""
        return respond(await door.command(call, commands.CaptureHold, body, hold=id))

    @api.write("/v1/holds/{id}/release", HoldChange, dry_run=True)
    async def release_hold(call: Call, id: Id, body: commands.ReleaseRequest) -> Response:
        return respond(await door.command(call, commands.ReleaseHold, body, hold=id))

    @api.read("/v1/holds/{id}")
    async def get_hold(id: Id) -> Hold:
        hold = _as_placed(found(next(iter(await placed([id])), None), f"hold {id}"))
        if ending := (await store.endings(pool, [id])).get(id):
            hold.status, hold.ended_by = ending
        elif hold.expires_at and hold.expires_at <= await pool.fetchval("SELECT now()"):
            hold.status = "expired"
        return hold

    @api.read("/v1/accounts/{code}/holds")
    async def list_holds(code: AccountCode, query: Annotated[PageQuery, Query()]) -> Page[Hold]:
        """Those that are still held, oldest first."""
        ids = await store.still_held(pool, code, query.after(VERSION) or 0, query.fetch)
        page = query.page(await placed(found(ids, f"account {code}")), lambda hold: hold.version)
        return Page(list(map(_as_placed, page.items)), page.next)


def _as_placed(hold: HoldChange) -> Hold:
    return Hold(
        id=hold.id,
        account=hold.account,
        amount=hold.amount,
        status="held",
        expires_at=hold.expires_at,
        kind=hold.kind,
        operation_id=hold.operation_id,
        metadata=hold.metadata,
        owner=hold.owner,
        recorded_at=hold.recorded_at,
        ended_by=None,
    )
