"""How payments tells the ledger that a payment is under way on an account, and that it has ended.

The ledger does not close such an account. These move no money, so their ids have no outcome, and
each is safe to repeat in any order. Only the producer `payments` may send them.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import CommandType, MessageType


class BeginOperation(Strict):
    id: Id
    operation_id: Id
    account: AccountCode
    check: bool = Field(
        default=False,
        description="Refuse unless the account can be credited. Only a check is answered.",
    )


class EndOperation(Strict):
    id: Id
    operation_id: Id


@dataclass(slots=True)
class OperationNoted:
    """The answer to the command `id`. It has a `code` if the account failed the check."""

    id: Id
    operation_id: Id
    code: str | None
    detail: str | None
    region: str
    epoch: int


BEGIN = CommandType("ledger.begin_operation.v1", BeginOperation, "Keep an account from closing.")
END = CommandType("ledger.end_operation.v1", EndOperation, "Let its account be closed again.")
NOTED = MessageType("ledger.operation_noted.v1", OperationNoted, "An answer for payments.")

COMMANDS: list[MessageType[Any]] = [BEGIN, END]
