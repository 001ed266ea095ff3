from datetime import date
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field, TypeAdapter
from starlette.responses import Response, StreamingResponse
from typing_extensions import TypedDict

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Day, Moment
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import answer
from counterfoil.common.http.paging import VERSION, Page, PageQuery, Version
from counterfoil.common.http.problems import found
from counterfoil.common.money import SignedAmount, format_amount
from counterfoil.ledger.history import statement_camt, statement_csv, store
from counterfoil.ledger.history.model import AccountEntry, Period
from counterfoil.ledger.history.reader import Reader, place_of

# The version that the first page was read at, and the place of the last entry given.
_STATEMENT_KEY = TypeAdapter(tuple[Version, tuple[Day, Version, SignedAmount]])

Statement = TypedDict(
    "Statement",
    {
        "account": str,
        "currency": str,
        "from": date | None,
        "to": date | None,
        "opening": SignedAmount,
        "closing": SignedAmount,
        "version": int,
        "items": list[AccountEntry],
        "next": str | None,
    },
)


class StatementQuery(PageQuery):
    first_day: Day | None = Field(default=None, alias="from", description="An effective date.")
    last_day: Day | None = Field(default=None, alias="to", description="An effective date.")
    known_at: Moment | None = Field(default=None, description="Leave out what was recorded later.")
    format: Literal["json", "csv", "camt053"] = "json"
    order: Literal["oldest", "newest"] = Field(default="oldest", description="For JSON only.")


def add_routes(api: Api, pool: Pool, reader: Reader) -> None:
    @api.read("/v1/accounts/{code}/entries")
    async def list_entries(
        code: AccountCode, query: Annotated[PageQuery, Query()]
    ) -> Page[AccountEntry]:
        """In the order that they were recorded."""
        past = found(await store.past(pool, code, None), f"account {code}")
        entries = await store.by_version(pool, past, query.after(VERSION) or 0, query.fetch)
        return query.page(entries, lambda entry: entry.version)

    files: dict[str, object] = {"content": {"text/csv": {}, "application/xml": {}}}

    @api.read("/v1/accounts/{code}/statement", response_model=Statement, responses={200: files})
    async def get_statement(
        code: AccountCode, query: Annotated[StatementQuery, Query()]
    ) -> Response:
        """By effective date. JSON comes in pages, all as of the first; a file is the whole."""
        version, after = query.after(_STATEMENT_KEY) or (None, None)
        days = (query.first_day, query.last_day)
        if query.format == "camt053" and None in days:
            raise Problem("invalid_request", "a camt.053 statement needs both from and to")
        if query.format != "json" and query.order == "newest":
            raise Problem("invalid_request", "a statement as a file is always oldest first")
        period = await reader.period(code, days, query.known_at, version)
        if query.format != "json":
            return _file(query, period, reader)
        past = period.past
        entries = await reader.entries(period, after, query.fetch, query.order == "newest")
        page = query.page(entries, lambda entry: (past.version, place_of(entry)))
        statement: Statement = {
            "account": code,
            "currency": past.currency,
            "from": query.first_day,
            "to": query.last_day,
            "opening": format_amount(period.opening, past.decimals),
            "closing": format_amount(period.closing, past.decimals),
            "version": past.version,
            "items": page.items,
            "next": page.next,
        }
        return answer(statement)


def _file(query: StatementQuery, period: Period, reader: Reader) -> Response:
    entries = reader.every_entry(period)
    if query.format == "csv":
        text = statement_csv.render(period, (query.first_day, query.last_day), entries)
        media_type, ending = "text/csv", "csv"
    else:
        statement_camt.check(period)
        text = statement_camt.render(period, entries, reader.zone)
        media_type, ending = "application/xml", "xml"
    disposition = f'attachment; filename="{period.past.code}.{ending}"'
    return StreamingResponse(text, 200, {"Content-Disposition": disposition}, media_type)
