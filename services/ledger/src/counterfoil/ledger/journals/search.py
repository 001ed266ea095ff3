"""Finds journals. Pages go by record number, within the settled horizon, so none is skipped."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Connection, Pool, literal, planned_afresh
from counterfoil.common.fields import Day, Label
from counterfoil.common.filtering import Conditions
from counterfoil.common.http.paging import Page, PageQuery
from counterfoil.common.ids import Id
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.money import Amount, Currency
from counterfoil.ledger import horizon
from counterfoil.ledger.filters import (
    Bounds,
    MetadataFilter,
    Prefix,
    add_amounts,
    add_metadata,
    in_minor_units,
)
from counterfoil.ledger.journals import blocks, scanning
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
    amounts = await in_minor_units(connection, query.min_amount, query.max_amount)
    account, version = await _account(connection, query.account)
    entry = _on_an_entry(query, account, amounts)
    if query.operation_id or query.reverses:
        return await _within(connection, query, entry, [rest]), rest
    covered, days = rest.first(_NUMBERS_A_PAGE), (query.first_day, query.last_day)
    if not (parts := await blocks.sift(connection, covered, days, query.currency, amounts)):
        return [], covered
    shorter = len(parts) == 1 or version <= sum(part.size for part in parts)
    if query.account and shorter and not (query.kind or query.metadata):
        span, limits = _hull(parts), (query.scan or _ENTRIES_A_WALK, query.fetch)
        _add_days(entry, "e", query)
        found, walked = await scanning.walk_account(connection, account, span, entry, limits)
        return found, covered if walked == span else walked
    if query.metadata or query.prefix:  # their indexes cannot be read a part at a time
        parts = [_hull(parts)]
    if query.scan and (first := _first(parts, query.scan)) != parts:
        parts, covered = first, first[-1]
    return await _within(connection, query, entry, parts), covered


def _hull(parts: list[Span]) -> Span:
    ends = parts[0], parts[-1]
    return Span(min(end.low for end in ends), max(end.high for end in ends), ends[0].newest_first)


def _first(parts: list[Span], records: int) -> list[Span]:
    taken = []
    for part in parts:
        if records > 0:
            taken.append(part.first(records))
        records -= part.size
    return taken


async def _within(
    connection: Connection, query: JournalQuery, entry: Conditions, parts: list[Span]
) -> list[Match]:
    where, way = Conditions(entry.values), parts[0].way
    _add_days(where, "j", query)
    where.add("j.kind = {}", query.kind)
    where.add("j.operation_id = {}", query.operation_id)
    where.add("j.reverses = {}", query.reverses)
    add_metadata(where, "j.metadata", query.metadata)
    if entry:
        within = "e.journal = j.number AND e.journal BETWEEN low AND high"
        where.require(f"EXISTS (SELECT FROM entry e WHERE {within} AND {entry})")
    lows, highs = literal([part.low for part in parts]), literal([part.high for part in parts])
    # The planner can see the size of a single part, and choose among the indexes by it.
    source = (
        f"(VALUES ({parts[0].low}::bigint, {parts[0].high}::bigint, 1))"
        if len(parts) == 1
        else f"unnest('{lows}'::bigint[], '{highs}'::bigint[]) WITH ORDINALITY"
    )
    rows = await connection.fetch(
        f"""
        SELECT found.* FROM {source} AS part (low, high, place), LATERAL (
            SELECT number, lines FROM journal j WHERE number BETWEEN low AND high AND {where}
            ORDER BY number {way} LIMIT {query.fetch}
        ) found
        ORDER BY place, number {way} LIMIT {query.fetch}
        """,
        *where.values,
    )
    return [(number, lines) for number, lines in rows]


def _add_days(where: Conditions, table: str, query: JournalQuery) -> None:
    where.add(f"{table}.effective_date >= {{}}", query.first_day)
    where.add(f"{table}.effective_date <= {{}}", query.last_day)


async def _account(connection: Connection, code: str | None) -> tuple[int, int]:
    """Its id and version, or zeros. Given the id, the planner can tell rare from common."""
    query = "SELECT id, version FROM account JOIN position ON account = id WHERE code = $1"
    row = await connection.fetchrow(query, code) if code else None
    return (row[0], row[1]) if row else (0, 0)


def _on_an_entry(query: JournalQuery, account: int, amounts: list[Bounds]) -> Conditions:
    entry = Conditions()
    entry.add("e.currency = {}", query.currency)
    entry.add("e.account = {}", account if query.account else None)
    if query.prefix:
        under = Conditions(entry.values)
        under.add_prefix("code", query.prefix)
        entry.require(f"e.account IN (SELECT id FROM account WHERE {under})")
    add_amounts(entry, "e", "amount", amounts)
    return entry
