"""Closes several accounts in one transaction, as the erasure of their holder needs."""

from dataclasses import dataclass
from typing import Annotated, cast
from uuid import uuid4

from pydantic import Field
from starlette.responses import Response

from counterfoil.common.chart import AccountCode
from counterfoil.common.errors import or_raise
from counterfoil.common.fields import Sentence, Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.messages.commands import CloseAccount
from counterfoil.common.messages.ledger import AccountChange
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.writer import Writer


class JointClosingRequest(Strict):
    accounts: Annotated[list[AccountCode], Field(min_length=1, max_length=1000)]
    reason: Sentence | None = None


@dataclass(slots=True)
class JointClosing:
    closings: list[AccountChange]


def add_routes(api: Api, writer: Writer) -> None:
    @api.write("/v1/accounts/close", JointClosing, [200])
    async def close_accounts(call: Call, body: JointClosingRequest) -> Response:
        """Close all of these empty accounts, or none. A repeat is refused as `account_closed`."""
        origin = Origin(call.actor, call.traceparent)
        requests = [
            CloseAccount(id=str(uuid4()), account=code, reason=body.reason)
            for code in dict.fromkeys(body.accounts)
        ]
        outcomes = await writer.submit_together([(each.id, each, origin) for each in requests])
        return answer(JointClosing([cast(AccountChange, or_raise(o).result) for o in outcomes]))
