"""Finds customers by reference, or by part of a name."""

from typing import Annotated, Literal

from pydantic import Field

from counterfoil.common.database import Pool, planned_afresh
from counterfoil.common.filtering import Conditions
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.customers.customers import names, store
from counterfoil.customers.customers.model import Customer, Name

# A name that fills a page from this many customers is too common for the index to help.
_NEAREST = 5000


class CustomerQuery(PageQuery):
    name: Name | None = Field(
        default=None, description="Parts of it, in any order, case or script."
    )
    reference: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,40}$")] | None = None
    order: Literal["oldest", "newest"] = "oldest"


async def search(pool: Pool, query: CustomerQuery) -> Page[Customer]:
    ids = await _matching(pool, query)
    found = await store.find_many(pool, ids)
    return query.page([found[id] for id in ids], lambda one: (one.created_at, one.id))


async def _matching(pool: Pool, query: CustomerQuery) -> list[str]:
    beyond, way = ("<", "DESC") if query.order == "newest" else (">", "")
    order = f"ORDER BY created_at {way}, c.id {way}"
    where = Conditions([query.fetch])
    where.add("reference = {}", query.reference)
    if after := query.after(TIME_AND_ID):
        where.values += after
        last = len(where.values)
        where.require(f"(created_at, id) {beyond} (${last - 1}, ${last})")
    sources = [f"SELECT * FROM customer WHERE {where}"]
    named = Conditions(where.values)
    if query.name:
        if not (pieces := names.pieces(query.name)):
            return []
        for piece in pieces:
            named.add("strpos(folded, {}) > 0", piece)
        grams = " || ".join(f"trigrams(${len(named.values) - at})" for at in range(len(pieces)))
        sources = [
            f"SELECT id, created_at, folded FROM customer c WHERE {where} {order} LIMIT {_NEAREST}",
            # OFFSET keeps the planner from walking every customer in order for a rare name.
            f"{sources[0]} AND trigrams(folded) @> ({grams}) OFFSET 0",
        ]
    async with planned_afresh(pool) as connection:
        for source in sources:
            rows = await connection.fetch(
                f"SELECT id::text FROM ({source}) c WHERE {named} {order} LIMIT $1", *where.values
            )
            if len(rows) == query.fetch:
                break
    return [row[0] for row in rows]
