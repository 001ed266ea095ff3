"""The acquirer's callbacks. They may come twice, late or first, and `News` makes that harmless."""

from dataclasses import dataclass

from standardwebhooks import Webhook, WebhookVerificationError
from starlette.responses import Response

from counterfoil.common import restores
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.http.api import OPEN, Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.payments.rails.acquirer import rules
from counterfoil.payments.rails.acquirer.calling import MAX_ANSWER
from counterfoil.payments.rails.acquirer.model import Callback, Operation, Reversal
from counterfoil.payments.rails.model import Note
from counterfoil.payments.rails.news import News

PATH = "/v1/rails/acquirer/callbacks"


@dataclass(slots=True)
class Receipt:
    """`understood` is false for a type of callback that we have no use for."""

    understood: bool


def add_routes(api: Api, pool: Pool, news: News, signer: Webhook | None) -> None:
    @api.write(PATH, Receipt, [200], scope=OPEN, limit=MAX_ANSWER)
    async def take_acquirer_callback(call: Call, body: bytes) -> Response:
        """For the acquirer alone. It takes a Standard Webhooks signature in place of a token."""
        if signer is None:
            raise Problem("not_found", "the acquirer rail is not set up")
        _verify(signer, call, body)
        # Its payment may be missing or out of date. The acquirer calls again after a 503.
        await restores.refuse_while_restored(pool)
        callback = Callback.model_validate_json(body)
        if callback.type == "operation.updated":
            operation = Operation.model_validate(callback.data)
            note = Note(f"The acquirer called back: {operation.status}", rules.as_text(body))
            if await news.report([rules.report_of(operation, note)]):
                raise Problem("not_found", f"nothing was sent with the key {operation.key}")
        elif callback.type == "operation.reversed":
            reversal = Reversal.model_validate(callback.data)
            await news.take_back([rules.return_of(reversal, body)], call.traceparent)
        else:
            return answer(Receipt(understood=False))
        return answer(Receipt(understood=True))


def _verify(signer: Webhook, call: Call, body: bytes) -> None:
    headers = {
        name.decode("latin-1"): text.decode("latin-1") for name, text in call.headers.items()
    }
    try:
        signer.verify(body, headers, json_parse=False)
    except WebhookVerificationError as error:
        raise Problem("unauthorized", f"the callback's signature is not valid: {error}") from None
