"""What became of an id."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.batches import MAX_ITEMS
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id, refuse_derived
from counterfoil.common.messages.commands import VoidId
from counterfoil.common.messages.ledger import (
    AccountChange,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing.door import Door
from counterfoil.ledger.writing.model import Result


@dataclass
class IdOutcome:
    """Exactly one of the last five is set. `applied` is for a hold or a change to an account."""

    id: Id
    status: Literal["posted", "applied", "refused"]
    journal: Journal | None = None
    batch: PostedBatch | None = None
    hold: HoldChange | None = None
    change: AccountChange | None = None
    refusal: Refusal | None = None


class IdList(Strict):
    ids: Annotated[list[Id], Field(max_length=MAX_ITEMS)]


@dataclass
class UsedIds:
    used: list[Id]


def add_routes(api: Api, pool: Pool, door: Door) -> None:
    @api.read("/v1/outcomes/{id}")
    async def get_outcome(id: Id) -> IdOutcome:
        """404 is not final: a request may still be on its way."""
        outcome = (await reading.outcomes(pool, [id])).get(id)
        return _described(found(outcome, f"outcome for {id}").result)

    @api.write("/v1/outcomes/used", UsedIds, [200], scope="ledger:read")
    async def find_used_ids(call: Call, body: IdList) -> Response:
        """Which of these ids have an outcome, in no order. It changes nothing."""
        return answer(UsedIds(await reading.used(pool, body.ids)))

    @api.write("/v1/outcomes/{id}/void", IdOutcome)
    async def void_id(call: Call, id: Id) -> Response:
        """Settle an id for good: refuse it if it is unused, else return its outcome."""
        outcome = await door.outcome(call, refuse_derived(id), VoidId(id=id))
        return created(_described(outcome.result), outcome.fresh)


def _described(result: Result) -> IdOutcome:
    match result:
        case Journal():
            return IdOutcome(result.id, "posted", journal=result)
        case PostedBatch():
            return IdOutcome(result.id, "posted", batch=result)
        case HoldChange():
            return IdOutcome(result.id, "applied", hold=result)
        case AccountChange():
            return IdOutcome(result.id, "applied", change=result)
        case Refusal():
            return IdOutcome(result.id, "refused", refusal=result)
