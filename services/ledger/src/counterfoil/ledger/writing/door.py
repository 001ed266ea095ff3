"""HTTP's way into the writer, shared by the routes of every feature."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.http.batches import Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.messages.commands import JournalFields
from counterfoil.common.messages.ledger import Refusal
from counterfoil.common.telemetry import metrics
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Outcome
from counterfoil.ledger.writing.writer import Writer


class ItemResult(TypedDict):
    id: str | None
    status: Literal["posted", "refused"]
    code: NotRequired[str]
    detail: NotRequired[str]


class Door:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    async def outcome(self, call: Call, id: str, request: Strict) -> Outcome:
        origin = Origin(call.actor, call.traceparent)
        (result,) = await self._writer.submit([(id, request, origin)], call.dry_run)
        return or_raise(result)

    async def command(self, call: Call, kind: type[Strict], body: Any, **from_path: str) -> Outcome:
        """Submit the Kafka command that this body and path amount to."""
        id = call.identify(body.id)
        return await self.outcome(
            call, id, kind.model_construct(None, **dict(body, id=id, **from_path))
        )

    async def each(self, call: Call, items: Sequence[Any], model: type[JournalFields]) -> Response:
        origin = Origin(call.actor, call.traceparent)
        valid = check_each(
            items, model, lambda item, at: (call.identify(item.id, at), item, origin)
        )
        outcomes = await apply_to_valid(valid, lambda some: self._writer.submit(some, call.dry_run))
        results = list(map(_result, items, outcomes))
        metrics.count_refusals("ledger", "batch", [r["code"] for r in results if "code" in r])
        return answer(Results(results))


def respond(outcome: Outcome, body: Callable[[Outcome], object] | None = None) -> Response:
    if isinstance(outcome.result, Refusal):
        raise Problem(outcome.result.code, outcome.result.detail)
    return created(body(outcome) if body else outcome.result, outcome.fresh)


def _result(item: object, outcome: Outcome | Problem) -> ItemResult:
    result = outcome if isinstance(outcome, Problem) else outcome.result
    if not isinstance(result, (Refusal, Problem)):
        return {"id": result.id, "status": "posted"}
    id = result.id if isinstance(result, Refusal) else label_of(item, "id")
    return {"id": id, "status": "refused", "code": result.code, "detail": result.detail}
