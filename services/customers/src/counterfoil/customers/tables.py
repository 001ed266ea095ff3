"""The SQL that accounts and loans share. Each is a customer's, and waits for the ledger."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from counterfoil.common.bus.sweeping import postpone
from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages.envelope import Envelope

Item = TypeVar("Item")


@dataclass(frozen=True)
class Table(Generic[Item]):
    """`columns` are `item`'s arguments, of a row `t`. The column `code` has the ledger's code."""

    name: str
    columns: str
    code: str
    item: Callable[..., Item]
    event: Callable[[Item, str], Envelope]

    async def find(self, pool: Pool, ids: list[str]) -> dict[str, Item]:
        rows = await pool.fetch(f"{self._select} WHERE id = ANY($1)", ids)
        return {row["id"]: self.item(*row) for row in rows}

    async def page(
        self, pool: Pool, customer: str, after: tuple[datetime, str] | None, limit: int
    ) -> list[Item]:
        rows = await pool.fetch(
            f"""
            {self._select} WHERE customer = $1
              AND (created_at, id) > (coalesce($2::timestamptz, '-infinity'), $3::uuid)
            ORDER BY created_at, t.id LIMIT $4
            """,
            *(customer, *(after or (None, None)), limit),
        )
        return [self.item(*row) for row in rows]

    async def postpone_overdue(self, tx: Connection, limit: int) -> list[tuple[Item, str]]:
        rows = await postpone(tx, f"{self.name} t", f"{self.columns}, t.traceparent", limit)
        return [(self.item(*row[:-1]), row["traceparent"]) for row in rows]

    async def history(self, pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
        query, after = f"{self._select} WHERE {self.code} > $1 ORDER BY {self.code} LIMIT 1000", ""
        while rows := await pool.fetch(query, after):
            yield [self.event(self.item(*row), traceparent) for row in rows]
            after = rows[-1][self.code]

    @property
    def _select(self) -> str:
        return f"SELECT {self.columns} FROM {self.name} t"


async def any_overdue(pool: Pool) -> bool:
    due = "status = 'pending' AND resend_at <= now()"
    found: bool = await pool.fetchval(
        f"SELECT EXISTS (SELECT FROM account WHERE {due}) OR EXISTS (SELECT FROM loan WHERE {due})"
    )
    return found
