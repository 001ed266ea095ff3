"""Finds journals. Pages go by record number, within the settled horizon, so none is skipped."""

from fractions import Fraction
from math import ceil, floor
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Connection, Pool, planned_afresh
from counterfoil.common.fields import Day, Label
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.ids import Id
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.money import Amount, Currency
from counterfoil.ledger import horizon
from counterfoil.ledger.filters import Conditions, MetadataFilter, Prefix
from counterfoil.ledger.writing import reading

_NUMBER: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**62)])
# These bound the work of one request, however rare or large the matches are.
_NUMBERS_A_PAGE = 2_000_000
_ENTRIES_A_PAGE = 20_000


class JournalQuery(PageQuery):
    """The first five filters must all hold for one of the journal's entries."""

    account: AccountCode | None = None
    prefix: Prefix | None = None
    currency: Currency | None = None
    min_amount: Amount | None = None
    max_amount: Amount | None = None
    first_day: Day | None = Field(default=None, alias="from", description="An effective date.")
    last_day: Day | None = Field(default=None, alias="to", description="An effective date.")
    kind: Label | None = None
    operation_id: Id | None = None
    metadata: MetadataFilter = Field(default=[])
    order: Literal["oldest", "newest"] = "oldest"


async def search(pool: Pool, query: JournalQuery) -> Page[Journal]:
    last_given, settled = query.after(_NUMBER), await horizon.settled(pool)
    if query.order == "oldest":
        low = (last_given or 0) + 1
        high = min(settled, low + _NUMBERS_A_PAGE)
        edge = high if high < settled else None
    else:
        high = settled if last_given is None else min(settled, last_given - 1)
        low = max(1, high - _NUMBERS_A_PAGE)
        edge = low if low > 1 else None
    matches = await _matching(pool, query, low, high)
    numbers, entries = [], 0
    for number, lines in matches[: query.limit]:
        if entries < _ENTRIES_A_PAGE:
            numbers.append(number)
            entries += lines
    resume_at = numbers[-1] if len(numbers) < len(matches) else edge
    results = [outcome.result for outcome in (await reading.numbered(pool, numbers)).values()]
    journals = [result for result in results if isinstance(result, Journal)]
    return Page(
        journals if query.order == "oldest" else journals[::-1],
        None if resume_at is None else query.cursor_at(resume_at),
    )


async def _matching(pool: Pool, query: JournalQuery, low: int, high: int) -> list[tuple[int, int]]:
    where = Conditions([low, high, query.fetch])
    where.add("j.effective_date >= {}", query.first_day)
    where.add("j.effective_date <= {}", query.last_day)
    where.add("j.kind = {}", query.kind)
    where.add("j.operation_id = {}", query.operation_id)
    where.add_metadata("j.metadata", query.metadata)
    async with planned_afresh(pool) as connection:
        if entry := await _on_an_entry(connection, query, Conditions(where.values)):
            within = "e.journal = j.number AND e.journal BETWEEN $1 AND $2"
            where.require(f"EXISTS (SELECT FROM entry e WHERE {within} AND {entry})")
        rows = await connection.fetch(
            f"""
            SELECT number, lines FROM journal j WHERE number BETWEEN $1 AND $2 AND {where}
            ORDER BY number {"DESC" if query.order == "newest" else ""} LIMIT $3
            """,
            *where.values,
        )
    return [(number, lines) for number, lines in rows]


async def _on_an_entry(
    connection: Connection, query: JournalQuery, entry: Conditions
) -> Conditions:
    """Ids and minor units are worked out first, so that the planner can tell rare from common."""
    entry.add("e.currency = {}", query.currency)
    if query.account:
        id = await connection.fetchval("SELECT id FROM account WHERE code = $1", query.account)
        entry.add("e.account = {}", id or 0)
    if query.prefix:
        account = Conditions(entry.values)
        account.add_prefix("code", query.prefix)
        entry.require(f"e.account IN (SELECT id FROM account WHERE {account})")
    if query.min_amount or query.max_amount:
        choices = []
        for unit, codes in await connection.fetch(
            "SELECT round(10::numeric ^ decimals), array_agg(code) FROM asset GROUP BY decimals"
        ):
            choice = Conditions(entry.values)
            choice.add(
                "e.amount >= {}", query.min_amount and ceil(Fraction(query.min_amount) * unit)
            )
            choice.add(
                "e.amount <= {}", query.max_amount and floor(Fraction(query.max_amount) * unit)
            )
            choice.add("e.currency = ANY({})", codes)
            choices.append(str(choice))
        entry.require(f"({' OR '.join(choices)})")
    return entry
