"""Finds payments."""

from contextlib import suppress
from typing import Annotated
from uuid import UUID

from pydantic import Field

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool, planned_afresh
from counterfoil.common.fields import Label
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import Payment, PaymentKind, PaymentStatus
from counterfoil.payments.payments import store
from counterfoil.payments.payments.requests import Line

_COLUMNS = {"status", "code", "kind", "rail", "parent", "reference"}


class PaymentQuery(PageQuery):
    status: PaymentStatus | None = None
    code: Label | None = None
    kind: PaymentKind | None = None
    rail: Label | None = None
    parent: Id | None = None
    reference: Annotated[str, Field(pattern=r"^[A-Z0-9-]{1,40}$")] | None = None
    id: list[Id] = Field(default=[], max_length=100, description="Any of these.")
    failed_for: AccountCode | None = Field(
        default=None,
        description="Failed payments from a customer's account, or to it from outside.",
    )
    known_as: Line | None = Field(
        default=None,
        description="An end-to-end id, a UETR, a bank's transaction id, or the key sent to a rail.",
    )


async def search(pool: Pool, query: PaymentQuery) -> Page[Payment]:
    among = query.id or None
    if query.known_as:
        among = [id for id in await _known_as(pool, query.known_as) if not among or id in among]
    equal = query.model_dump(include=_COLUMNS, exclude_none=True)
    before = query.after(TIME_AND_ID)
    payments = await store.page(pool, equal, before, query.fetch, among, query.failed_for)
    return query.page(payments, lambda payment: (payment.created_at, payment.id))


async def _known_as(pool: Pool, reference: str) -> list[str]:
    key = None
    with suppress(ValueError):
        key = str(UUID(reference))
    async with planned_afresh(pool) as connection:
        rows = await connection.fetch(
            """
            SELECT id::text FROM party WHERE known_as @> jsonb_build_array($1::text)
            UNION SELECT payment::text FROM dispatch
            WHERE key IN ($2, (SELECT key FROM bank_transfer WHERE uetr = $2))
            """,
            reference.upper(),
            key,
        )
    return [row[0] for row in rows]
