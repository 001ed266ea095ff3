from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Query
from pydantic import Field, TypeAdapter
from starlette.responses import Response

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool, planned_afresh, snapshot
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Day, Sentence
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.vocabulary import BreakKind, BreakStatus, ItemStatus, MatchStatus, Side
from counterfoil.payments.rails.files.receiving import on_disk
from counterfoil.payments.reconciliation import (
    accounts,
    copying,
    deciding,
    matches,
    proof,
    rules,
    running,
    store,
)
from counterfoil.payments.reconciliation.loading import Arrival, Loader
from counterfoil.payments.reconciliation.model import (
    MAX_BYTES,
    AssignRequest,
    Break,
    BreakReference,
    Confirmed,
    ConfirmRequest,
    Counterparts,
    FloatCode,
    Item,
    Loaded,
    LoadedStatement,
    Match,
    MatchRequest,
    Number,
    Reconciliation,
    ResolveBreakRequest,
    Run,
    SettingsRequest,
    UndoRequest,
    Withdrawn,
    WithdrawRequest,
)

_ONE = "/v1/reconciliations/{account}"
_NUMBER: TypeAdapter[int] = TypeAdapter(Number)
_CODE: TypeAdapter[str] = TypeAdapter(AccountCode)


class StatementQuery(PageQuery):
    account: AccountCode | None = None
    adds_up: bool | None = None


class ItemQuery(PageQuery):
    side: Side | None = None
    status: ItemStatus | None = None
    match: Number | None = None


class MatchQuery(PageQuery):
    account: AccountCode | None = None
    status: MatchStatus | None = None
    date: Day | None = Field(default=None, description="Those with an item of this date.")
    match: Number | None = None
    newest_first: bool = False


class BreakQuery(PageQuery):
    account: AccountCode | None = None
    status: BreakStatus | None = None
    kind: BreakKind | None = None
    owner: Sentence | None = None
    assigned: bool | None = None
    min_age_days: Annotated[int, Field(ge=0, le=100_000)] | None = None
    reference: BreakReference | None = None
    newest_first: bool = False


def add_upload_routes(api: Api, pool: Pool, loader: Loader) -> None:
    async def load(call: Call, body: AsyncIterator[bytes], account: str | None) -> Response:
        if call.headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
            raise Problem("invalid_request", "send the file itself as the body, not in a form")
        async with on_disk(body) as path:
            ids, fresh = await loader.load(Arrival(path, call.actor, "upload", account))
        async with snapshot(pool) as tx:
            stored = {each.id: each for each in await store.statements(tx, ids=ids)}
            saved, codes = await accounts.every(tx), {each.account for each in stored.values()}
            gaps = [gap for code in sorted(codes) for gap in await proof.gaps(tx, saved[code])]
        return created(Loaded([stored[id] for id in ids], gaps), fresh)

    @api.write("/v1/statements", Loaded, limit=MAX_BYTES)
    async def upload_statement(call: Call, body: AsyncIterator[bytes]) -> Response:
        """The body is a camt.053, MT940 or CSV file. 200 if all of it has come before."""
        return await load(call, body, None)

    @api.write(_ONE + "/statements", Loaded, limit=MAX_BYTES)
    async def upload_account_statement(
        call: Call, account: FloatCode, body: AsyncIterator[bytes]
    ) -> Response:
        """For a file whose float account cannot be told from the file."""
        return await load(call, body, account)


def add_statement_routes(api: Api, pool: Pool) -> None:
    @api.read("/v1/statements")
    async def list_statements(query: Annotated[StatementQuery, Query()]) -> Page[LoadedStatement]:
        """Newest first."""
        async with planned_afresh(pool) as tx:
            them = await store.statements(
                tx,
                account=query.account,
                adds_up=query.adds_up,
                before=query.after(TIME_AND_ID),
                limit=query.fetch,
            )
        return query.page(them, lambda it: (it.received_at, it.id))

    @api.read("/v1/statements/{id}")
    async def get_loaded_statement(id: Id) -> LoadedStatement:
        async with snapshot(pool) as tx:
            return found(next(iter(await store.statements(tx, ids=[id])), None), f"statement {id}")

    @api.write("/v1/statements/{id}/withdraw", Withdrawn)
    async def withdraw_statement(call: Call, id: Id, body: WithdrawRequest) -> Response:
        """Take out a statement that was loaded by mistake. What its lines matched is open again."""
        fresh = await deciding.withdraw(pool, id, call.identify(body.id), body.reason, call.actor)
        return created(Withdrawn(id), fresh)


def add_account_routes(api: Api, pool: Pool, region: str) -> None:
    @api.write("/v1/reconciliations", Reconciliation)
    async def set_up_reconciliation(call: Call, body: SettingsRequest) -> Response:
        """Save an account's settings. 200 if it had some."""
        fresh = await accounts.save(pool, body, call.actor)
        return created(await get_reconciliation(body.account), fresh)

    @api.write("/v1/reconciliations/run", Run, [200])
    async def run_reconciliation(call: Call) -> Response:
        """Match every account now, against all that the ledger has posted so far."""
        return answer(await running.run(pool, region))

    @api.read("/v1/reconciliations")
    async def list_reconciliations(query: Annotated[PageQuery, Query()]) -> Page[Reconciliation]:
        after = query.after(_CODE) or ""
        async with snapshot(pool) as tx:
            later = [each for code, each in (await accounts.every(tx)).items() if code > after]
            proofs = [await proof.prove(tx, each) for each in later[: query.fetch]]
        return query.page(proofs, lambda it: it.account)

    async def get_reconciliation(account: AccountCode) -> Reconciliation:
        """The ledger's side is as of the last run."""
        async with snapshot(pool) as tx:
            return await proof.prove(tx, await accounts.get(tx, account))

    api.read(_ONE)(get_reconciliation)

    @api.read(_ONE + "/items")
    async def list_reconciliation_items(
        account: AccountCode, query: Annotated[ItemQuery, Query()]
    ) -> Page[Item]:
        """Both sides, in the order that they came."""
        async with planned_afresh(pool) as tx:
            them = await store.items(
                tx,
                account=(await accounts.get(tx, account)).number,
                ours=query.side == "ledger" if query.side else None,
                status=query.status,
                match=query.match,
                after=query.after(_NUMBER),
                limit=query.fetch,
            )
        return query.page(them, lambda it: it.number)


def add_match_routes(api: Api, pool: Pool) -> None:
    """Add these before the accounts' routes, whose `{account}` would hide the list."""

    @api.read("/v1/reconciliations/matches")
    async def list_matches(query: Annotated[MatchQuery, Query()]) -> Page[Match]:
        """Matches and suggestions in the order that they were made, unless `newest_first`."""
        async with planned_afresh(pool) as tx:
            them = await matches.search(
                tx,
                account=query.account,
                status=query.status,
                day=query.date,
                match=query.match,
                after=query.after(_NUMBER),
                limit=query.fetch,
                newest_first=query.newest_first,
            )
        return query.page(them, lambda it: it.match)

    @api.write(_ONE + "/matches/confirm", Confirmed)
    async def confirm_matches(call: Call, account: AccountCode, body: ConfirmRequest) -> Response:
        """Confirm suggestions. Name those that you have seen, as a run may have made more."""
        id = call.identify(body.id)
        return created(*await matches.confirm(pool, account, id, body, call.actor))

    @api.write(_ONE + "/matches/{match}/undo", Match)
    async def undo_match(
        call: Call, account: AccountCode, match: Number, body: UndoRequest
    ) -> Response:
        """Open its items and its break again. No run puts those items together a second time."""
        id = call.identify(body.id)
        return created(*await matches.undo(pool, account, match, id, body.reason, call.actor))

    @api.write(_ONE + "/matches", Match)
    async def match_items(call: Call, account: AccountCode, body: MatchRequest) -> Response:
        """Match open items by hand. The lines must add up to the entries."""
        id = call.identify(body.id)
        return created(*await deciding.match(pool, account, id, body, call.actor))


def add_break_routes(api: Api, pool: Pool, region: str) -> None:
    @api.read("/v1/breaks")
    async def list_breaks(query: Annotated[BreakQuery, Query()]) -> Page[Break]:
        """In the order that they were opened, unless `newest_first`."""
        conditions = {
            "account = {}": query.account,
            "status = {}": query.status,
            "kind = {}": query.kind,
            "owner = {}": query.owner,
            "(owner IS NOT NULL) = {}": query.assigned,
            "age_days >= {}": query.min_age_days,
            "number = {}": rules.break_number(query.reference) if query.reference else None,
            "number < {}" if query.newest_first else "number > {}": query.after(_NUMBER),
        }
        async with planned_afresh(pool) as tx:
            them = await store.breaks(tx, conditions, query.fetch, query.newest_first)
        return query.page(them, lambda it: it.number)

    @api.read("/v1/breaks/{id}")
    async def get_break(id: Id) -> Break:
        async with snapshot(pool) as tx:
            return await deciding.get(tx, id)

    @api.read("/v1/breaks/{id}/counterparts")
    async def suggest_counterparts(id: Id) -> Counterparts:
        """Open items that the break's own might be matched with by hand, nearest in date first."""
        async with snapshot(pool) as tx:
            return await store.counterparts(tx, await deciding.get(tx, id))

    @api.write("/v1/breaks/{id}/assign", Break, [200])
    async def assign_break(call: Call, id: Id, body: AssignRequest) -> Response:
        return answer(await deciding.assign(pool, id, body.owner, call.actor))

    @api.write("/v1/breaks/{id}/resolve", Break)
    async def resolve_break(call: Call, id: Id, body: ResolveBreakRequest) -> Response:
        """End it with a journal that has been posted for it, or accept the difference."""
        request = call.identify(body.id)
        if body.journal:
            await copying.catch_up(pool, region)
        return created(*await deciding.resolve(pool, id, request, body, call.actor))
