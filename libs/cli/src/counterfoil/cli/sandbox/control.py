"""Tells the simulated counterparties how to behave, and reads their records."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

import iso4217
from fastapi import Query
from pydantic import Field, StringConstraints
from starlette.responses import Response

from counterfoil.cli.sandbox.acquirer import Acquirer
from counterfoil.cli.sandbox.acquirer.api import Timing
from counterfoil.cli.sandbox.bank import Bank
from counterfoil.cli.sandbox.bank.model import Decision, TransferKind
from counterfoil.cli.sandbox.script import Behaviour
from counterfoil.cli.sandbox.sftp import SftpServer
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Day, MustBe, Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.ids import Id
from counterfoil.common.money import Amount, Currency, SignedAmount, decimals_of, parse_amount
from counterfoil.payments.payments.requests import Line

Name = Literal["acquirer", "bank", "sftp"]

_DECIMALS = {iso.code: iso.exponent for iso in iso4217.Currency if iso.exponent is not None}


@dataclass
class Counterparties:
    acquirer: Acquirer
    bank: Bank
    sftp: SftpServer

    def named(self, name: Name) -> Acquirer | Bank | SftpServer:
        return self.bank if name == "bank" else self.acquirer if name == "acquirer" else self.sftp


class ScriptRequest(Strict):
    """Each new instruction takes the next of `coming`, or else `usual`. What is left out stays."""

    usual: Behaviour | None = None
    coming: Annotated[list[Behaviour], Field(max_length=10_000)] | None = None


class TimingRequest(Strict):
    timing: Timing = "after"
    late_by: Annotated[float, Field(ge=0, le=3600)] = 1


class PayInRequest(Strict):
    account: Annotated[
        str,
        StringConstraints(pattern=r"^[A-Z0-9]{5,34}$"),
        MustBe("an IBAN or account number, without spaces"),
    ]
    amount: Amount
    currency: Currency
    name: Line = "Sandbox payer"
    kind: TransferKind = "standard"
    settles_on: Day | None = Field(default=None, description="At once, if left out or past.")
    decision: Decision | None = Field(default=None, description="Sent with the transfer.")
    decision_first: bool = False


class DecisionRequest(Strict):
    key: Id = Field(description="What `pay-in` gave, or for a return the key of its payout.")
    decision: Decision


class SendBackRequest(Strict):
    key: Id = Field(description="The id of the payment's step `rail`.")
    amount: Amount | None = Field(default=None, description="All of it, if left out.")
    settles_on: Day | None = Field(default=None, description="Only for the bank.")


class StatementQuery(QueryModel):
    currency: Currency
    opening: SignedAmount = Field(default="0", description="Held before the bank's record began.")
    since: Day | None = None


@dataclass
class Record:
    items: Sequence[Any]


@dataclass
class Done:
    done: bool = True


@dataclass
class PaidIn:
    """`key` is the transfer's UETR."""

    key: str
    done: bool = True


def add_routes(api: Api, parties: Counterparties) -> None:
    @api.write("/v1/sandbox/{name}/script", ScriptRequest, [200], scope="admin")
    async def set_script(call: Call, name: Name, body: ScriptRequest) -> Response:
        script = parties.named(name).script
        script.usual = body.usual or script.usual
        if body.coming is not None:
            script.coming = deque(body.coming)
        return answer({"usual": script.usual, "coming": list(script.coming)})

    @api.read("/v1/sandbox/{name}/record", scope="admin")
    async def read_record(name: Name) -> Record:
        """What really happened there, oldest first."""
        return Record(parties.named(name).record)

    @api.read("/v1/sandbox/bank/statement", scope="admin", response_class=Response)
    async def read_bank_statement(query: Annotated[StatementQuery, Query()]) -> Response:
        """A camt.053 of the bank's record, up to now."""
        xml = parties.bank.statement(query.currency, query.opening, query.since or date.min)
        return Response(xml, media_type="application/xml")

    @api.write("/v1/sandbox/acquirer/callbacks", TimingRequest, [200], scope="admin")
    async def time_callbacks(call: Call, body: TimingRequest) -> Response:
        parties.acquirer.callbacks, parties.acquirer.late_by = body.timing, body.late_by
        return answer(body.model_dump())

    @api.write("/v1/sandbox/bank/pay-in", PaidIn, [202], scope="admin")
    async def pay_in(call: Call, body: PayInRequest) -> Response:
        # Payments would only send such a message to triage, and the two records would differ.
        parse_amount(body.amount, body.currency, decimals_of(body.currency, _DECIMALS))
        return answer(PaidIn(await parties.bank.pay_in(**dict(body))), 202)

    @api.write("/v1/sandbox/bank/decide", Done, [202], scope="admin")
    async def decide(call: Call, body: DecisionRequest) -> Response:
        """Confirm an instant offer or a cover, or reject money that has not settled."""
        await parties.bank.decide(body.key, body.decision)
        return answer(Done(), 202)

    @api.write("/v1/sandbox/{name}/send-back", Done, [202], scope="admin")
    async def send_back(
        call: Call, name: Literal["acquirer", "bank"], body: SendBackRequest
    ) -> Response:
        """Return a payout, or take back a charge."""
        if name == "acquirer" and body.settles_on:
            raise Problem("invalid_request", "only the bank takes `settles_on`")
        for entry in (parties.bank if name == "bank" else parties.acquirer).record:
            if body.amount and entry.key == body.key:
                parse_amount(body.amount, entry.currency, decimals_of(entry.currency, _DECIMALS))
        if name == "bank":
            await parties.bank.send_back(body.key, body.amount, body.settles_on)
        else:
            await parties.acquirer.send_back(body.key, body.amount)
        return answer(Done(), 202)
