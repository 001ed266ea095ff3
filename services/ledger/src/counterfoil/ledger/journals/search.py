"""Finds journals. Pages go by record number, within the settled horizon, so none is skipped."""

from fractions import Fraction
from math import ceil, floor
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Connection, Pool, planned_afresh
from counterfoil.common.fields import Day, Label
from counterfoil.common.filtering import Conditions
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.ids import Id
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.money import Amount, Currency
from counterfoil.ledger import horizon
from counterfoil.ledger.filters import MetadataFilter, Prefix, add_metadata
from counterfoil.ledger.journals import scanning
from counterfoil.ledger.journals.scanning import Found, Match, Span
from counterfoil.ledger.writing import reading

_NUMBER: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**62)])
# These bound the work of one request, however rare or large the matches are.
_NUMBERS_A_PAGE = 2_000_000
_ENTRIES_A_PAGE = 20_000
_ENTRIES_A_WALK = 500_000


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
    reverses: Id | None = Field(default=None, description="The journal that it reverses.")
    metadata: MetadataFilter = Field(default=[])
    order: Literal["oldest", "newest"] = "oldest"
    # An account's walk must be able to pass the longest journal.
    scan: Annotated[int, Field(ge=2000, le=_NUMBERS_A_PAGE)] | None = Field(
        default=None, description="Look at about this many records at most, for a quicker answer."
    )


async def search(pool: Pool, query: JournalQuery) -> Page[Journal]:
    rest = Span(1, await horizon.settled(pool), query.order == "newest").after(query.after(_NUMBER))
    async with planned_afresh(pool) as connection:
        matches, covered = await _matching(connection, query, rest)
    numbers, entries = [], 0
    for number, lines in matches[: query.limit]:
        if entries < _ENTRIES_A_PAGE:
            numbers.append(number)
            entries += lines
    edge = None if covered == rest else covered.end
    resume_at = numbers[-1] if len(numbers) < len(matches) else edge
    results = [outcome.result for outcome in (await reading.numbered(pool, numbers)).values()]
    journals = [result for result in results if isinstance(result, Journal)]
    return Page(
        journals if query.order == "oldest" else journals[::-1],
        None if resume_at is None else query.cursor_at(resume_at),
    )


async def _matching(connection: Connection, query: JournalQuery, rest: Span) -> Found:
    if query.operation_id or query.reverses:
        return await _within(connection, query, rest), rest
    span = covered = rest.first(_NUMBERS_A_PAGE)
    if query.first_day or query.last_day:
        days = query.first_day, query.last_day
        span = await scanning.narrow_to_days(connection, span, days, query.fetch)
    if query.account and not (query.kind or query.metadata):
        found, walked = await _along_account(connection, query, span)
        return found, covered if walked == span else walked
    if query.scan and span.first(query.scan) != span:
        span = covered = span.first(query.scan)
    return await _within(connection, query, span), covered


async def _within(connection: Connection, query: JournalQuery, span: Span) -> list[Match]:
    where = Conditions([span.low, span.high, query.fetch])
    _add_days(where, "j", query)
    where.add("j.kind = {}", query.kind)
    where.add("j.operation_id = {}", query.operation_id)
    where.add("j.reverses = {}", query.reverses)
    add_metadata(where, "j.metadata", query.metadata)
    if entry := await _on_an_entry(connection, query, Conditions(where.values)):
        within = "e.journal = j.number AND e.journal BETWEEN $1 AND $2"
        where.require(f"EXISTS (SELECT FROM entry e WHERE {within} AND {entry})")
    rows = await connection.fetch(
        f"""
        SELECT number, lines FROM journal j WHERE number BETWEEN $1 AND $2 AND {where}
        ORDER BY number {span.way} LIMIT $3
        """,
        *where.values,
    )
    return [(number, lines) for number, lines in rows]


async def _along_account(connection: Connection, query: JournalQuery, span: Span) -> Found:
    entry = await _on_an_entry(connection, query, Conditions())
    _add_days(entry, "e", query)
    account = await _id_of(connection, query.account)
    most = query.scan or _ENTRIES_A_WALK
    return await scanning.walk_account(connection, account, span, entry, (most, query.fetch))


def _add_days(where: Conditions, table: str, query: JournalQuery) -> None:
    where.add(f"{table}.effective_date >= {{}}", query.first_day)
    where.add(f"{table}.effective_date <= {{}}", query.last_day)


async def _id_of(connection: Connection, code: str | None) -> int:
    return await connection.fetchval("SELECT id FROM account WHERE code = $1", code) or 0


async def _on_an_entry(
    connection: Connection, query: JournalQuery, entry: Conditions
) -> Conditions:
    """Ids and minor units are worked out first, so that the planner can tell rare from common."""
    entry.add("e.currency = {}", query.currency)
    if query.account:
        entry.add("e.account = {}", await _id_of(connection, query.account))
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
