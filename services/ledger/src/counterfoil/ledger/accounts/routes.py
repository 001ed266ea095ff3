from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from counterfoil.common.auth import FREEZE
from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Day, Moment, Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import VERSION, Page, PageQuery, QueryModel
from counterfoil.common.http.problems import found
from counterfoil.common.messages import commands
from counterfoil.common.messages.commands import OpenAccount
from counterfoil.common.messages.ledger import AccountChange
from counterfoil.common.telemetry import metrics
from counterfoil.ledger.accounts import control_store, rules, search, store
from counterfoil.ledger.accounts.model import Account, Freeze
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.history.reader import Reader
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.door import Door, respond


class PastQuery(QueryModel):
    on: Day | None = Field(
        default=None, description="The balance at the end of this effective date."
    )
    known_at: Moment | None = Field(default=None, description="Leave out what was recorded later.")


class AccountBatch(Strict):
    accounts: Items[OpenAccount]


@dataclass(slots=True)
class AccountResult:
    """`code` says why the account was refused."""

    account: str | None
    status: Literal["open", "refused"]
    code: str | None = None
    detail: str | None = None


def add_routes(api: Api, pool: Pool, writer: AccountWriter, door: Door, reader: Reader) -> None:
    @api.write("/v1/accounts", Account)
    async def open_account(call: Call, body: OpenAccount) -> Response:
        """The code is the account's identity, so the same request again is a replay."""
        (result,) = await writer.open([(body, Origin(call.actor, call.traceparent))])
        opened = or_raise(result)
        return created(rules.as_opened(opened.account), opened.fresh)

    @api.write("/v1/accounts/batch", Results[AccountResult], [200], limit=BATCH_BODY_LIMIT)
    async def open_accounts(call: Call, body: AccountBatch) -> Response:
        origin = Origin(call.actor, call.traceparent)
        requests = check_each(body.accounts, OpenAccount, lambda request, _: (request, origin))
        outcomes = await apply_to_valid(requests, writer.open)
        results = [
            AccountResult(label_of(item, "code"), "refused", outcome.code, outcome.detail)
            if isinstance(outcome, Problem)
            else AccountResult(outcome.account.code, "open")
            for item, outcome in zip(body.accounts, outcomes, strict=True)
        ]
        metrics.count_refusals(
            "ledger", "batch", [r.code for r in outcomes if isinstance(r, Problem)]
        )
        return answer(Results(results))

    @api.write("/v1/accounts/{code}/freeze", AccountChange, scope=FREEZE, dry_run=True)
    async def freeze_account(
        call: Call, code: AccountCode, body: commands.FreezeRequest
    ) -> Response:
        """Refuse debits, or all entries. Holds can still be released, and still expire."""
        return respond(await door.command(call, commands.FreezeAccount, body, account=code))

    @api.write("/v1/accounts/{code}/unfreeze", AccountChange, scope=FREEZE, dry_run=True)
    async def unfreeze_account(
        call: Call, code: AccountCode, body: commands.UnfreezeRequest
    ) -> Response:
        """Lift one freeze. Any others stay in force."""
        return respond(await door.command(call, commands.UnfreezeAccount, body, account=code))

    @api.write("/v1/accounts/{code}/close", AccountChange, dry_run=True)
    async def close_account(call: Call, code: AccountCode, body: commands.CloseRequest) -> Response:
        """Post its interest, pay its balance to `pay_to` and close it for ever, all or nothing."""
        return respond(await door.command(call, commands.CloseAccount, body, account=code))

    @api.write("/v1/accounts/{code}/floor", AccountChange, dry_run=True)
    async def set_floor(call: Call, code: AccountCode, body: commands.FloorRequest) -> Response:
        return respond(await door.command(call, commands.SetFloor, body, account=code))

    @api.read("/v1/accounts/{code}/freezes")
    async def list_freezes(code: AccountCode, query: Annotated[PageQuery, Query()]) -> Page[Freeze]:
        """Those that are in force, oldest first."""
        freezes = await control_store.freezes(pool, code, query.after(VERSION) or 0, query.fetch)
        return query.page(found(freezes, f"account {code}"), lambda freeze: freeze.version)

    @api.read("/v1/accounts")
    async def search_accounts(query: Annotated[search.AccountQuery, Query()]) -> Page[Account]:
        """In order of code, unless `order` says otherwise."""
        return await search.search(pool, query)

    @api.read("/v1/totals")
    async def get_totals(query: Annotated[search.TotalsQuery, Query()]) -> search.Totals:
        """Exact sums of the accounts under a prefix, for each type and currency."""
        return await search.totals(pool, query)

    @api.read("/v1/accounts/{code}")
    async def get_account(code: AccountCode, query: Annotated[PastQuery, Query()]) -> Account:
        account = found(await store.find(pool, code), f"account {code}")
        if query.on or query.known_at:
            return await reader.account(account, query.on, query.known_at)
        return account
