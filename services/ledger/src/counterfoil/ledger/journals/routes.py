from dataclasses import dataclass
from typing import Literal, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id, refuse_derived
from counterfoil.common.messages.commands import (
    JournalRequest,
    ReversalRequest,
    ReverseJournal,
    TransferRequest,
    VoidId,
)
from counterfoil.common.messages.ledger import Journal, Refusal
from counterfoil.ledger.journals import reading
from counterfoil.ledger.journals.drafts import Request
from counterfoil.ledger.journals.model import Outcome
from counterfoil.ledger.journals.writer import JournalWriter
from counterfoil.ledger.model import Origin


class TransferBatch(Strict):
    transfers: Items[TransferRequest]


class TransferResult(TypedDict):
    id: str | None
    status: Literal["posted", "refused"]
    code: NotRequired[str]
    detail: NotRequired[str]


@dataclass
class IdOutcome:
    id: Id
    status: Literal["posted", "refused"]
    journal: Journal | None
    refusal: Refusal | None


def add_routes(api: Api, pool: Pool, writer: JournalWriter) -> None:
    async def submit(call: Call, id: str, request: Request) -> Outcome:
        (result,) = await writer.submit([(id, request, Origin(call.actor, call.traceparent))])
        return or_raise(result)

    @api.write("/v1/transfers", Journal)
    async def post_transfer(call: Call, body: TransferRequest) -> Response:
        """A journal of two entries. Paying from a customer debits their account."""
        return _posted(await submit(call, call.identify(body.id), body))

    @api.write("/v1/journals", Journal)
    async def post_journal(call: Call, body: JournalRequest) -> Response:
        """Up to 1,000 entries, which must balance in each currency on its own."""
        return _posted(await submit(call, call.identify(body.id), body))

    @api.write("/v1/transfers/batch", Results[TransferResult], [200], limit=BATCH_BODY_LIMIT)
    async def post_transfers(call: Call, body: TransferBatch) -> Response:
        """Decided in order, each on its own: one refusal does not stop the rest."""
        origin = Origin(call.actor, call.traceparent)
        submissions = check_each(
            body.transfers, TransferRequest, lambda t, at: (call.identify(t.id, at), t, origin)
        )
        outcomes = await apply_to_valid(submissions, writer.submit)
        return answer(Results(list(map(_result, body.transfers, outcomes))))

    @api.write("/v1/journals/{id}/reversal", Journal)
    async def reverse_journal(call: Call, id: Id, body: ReversalRequest) -> Response:
        """Post the opposite entries. A journal is reversed once at most, and floors still hold."""
        command = ReverseJournal(
            id=call.identify(body.id),
            journal=id,
            effective_date=body.effective_date,
            metadata=body.metadata,
        )
        return _posted(await submit(call, command.id, command))

    @api.read("/v1/journals/{id}")
    async def get_journal(id: Id) -> Journal:
        outcome = (await reading.outcomes(pool, [id])).get(id)
        return found(_id_outcome(outcome).journal if outcome else None, f"journal {id}")

    @api.read("/v1/outcomes/{id}")
    async def get_outcome(id: Id) -> IdOutcome:
        """What became of an id. 404 is not final: a request may still be on its way."""
        outcome = (await reading.outcomes(pool, [id])).get(id)
        return _id_outcome(found(outcome, f"outcome for {id}"))

    @api.write("/v1/outcomes/{id}/void", IdOutcome)
    async def void_id(call: Call, id: Id) -> Response:
        """Settle an id for good: refuse it if it is unused, else return its outcome."""
        outcome = await submit(call, refuse_derived(id), VoidId(id=id))
        return created(_id_outcome(outcome), outcome.fresh)


def _posted(outcome: Outcome) -> Response:
    if isinstance(outcome.result, Refusal):
        raise Problem(outcome.result.code, outcome.result.detail)
    return created(outcome.result, outcome.fresh)


def _result(item: object, outcome: Outcome | Problem) -> TransferResult:
    result = outcome if isinstance(outcome, Problem) else outcome.result
    if isinstance(result, Journal):
        return {"id": result.id, "status": "posted"}
    id = result.id if isinstance(result, Refusal) else label_of(item, "id")
    return {"id": id, "status": "refused", "code": result.code, "detail": result.detail}


def _id_outcome(outcome: Outcome) -> IdOutcome:
    if isinstance(outcome.result, Journal):
        return IdOutcome(outcome.result.id, "posted", outcome.result, None)
    return IdOutcome(outcome.result.id, "refused", None, outcome.result)
