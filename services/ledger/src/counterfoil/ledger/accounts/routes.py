from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field, TypeAdapter
from starlette.responses import Response

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.messages.commands import OpenAccount
from counterfoil.ledger.accounts import rules, store
from counterfoil.ledger.accounts.model import Account, AccountEntry
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.model import Origin

_CODE: TypeAdapter[str] = TypeAdapter(AccountCode)
_VERSION: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**63)])


class AccountBatch(Strict):
    accounts: Items[OpenAccount]


@dataclass(slots=True)
class AccountResult:
    """`code` says why the account was refused."""

    account: str | None
    status: Literal["open", "refused"]
    code: str | None = None
    detail: str | None = None


def add_routes(api: Api, pool: Pool, writer: AccountWriter) -> None:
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
        return answer(Results(results))

    @api.read("/v1/accounts")
    async def list_accounts(query: Annotated[PageQuery, Query()]) -> Page[Account]:
        """In order of code."""
        accounts = await store.page(pool, query.after(_CODE) or "", query.fetch)
        return query.page(accounts, lambda account: account.code)

    @api.read("/v1/accounts/{code}")
    async def get_account(code: AccountCode) -> Account:
        return found(await store.find(pool, code), f"account {code}")

    @api.read("/v1/accounts/{code}/entries")
    async def list_entries(
        code: AccountCode, query: Annotated[PageQuery, Query()]
    ) -> Page[AccountEntry]:
        """Oldest first."""
        entries = await store.entries(pool, code, query.after(_VERSION) or 0, query.fetch)
        return query.page(found(entries, f"account {code}"), lambda entry: entry.version)
