"""Finds accounts, and adds them up."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, TypeAdapter

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool, planned_afresh
from counterfoil.common.fields import Day
from counterfoil.common.filtering import Conditions
from counterfoil.common.http.paging import Page, PageQuery, QueryModel
from counterfoil.common.messages.ledger import AccountStatus
from counterfoil.common.money import Amount, Currency, SignedAmount, format_balances
from counterfoil.ledger.accounts.model import Account
from counterfoil.ledger.accounts.store import ACCOUNTS, read_account
from counterfoil.ledger.filters import (
    MetadataFilter,
    Prefix,
    add_amounts,
    add_metadata,
    in_minor_units,
)
from counterfoil.ledger.holds.store import HELD_NOW

_CODE: TypeAdapter[str] = TypeAdapter(AccountCode)
_ONCE_GIVEN = "SELECT account FROM account_change WHERE cause = 'control' AND status = {}"
_ORDERS = {
    "code": ("a.code", "a.code > {}"),
    "newest": ("a.number DESC", "a.number < (SELECT number FROM account WHERE code = {})"),
}


class TotalsQuery(QueryModel):
    prefix: Prefix | None = None
    currency: Currency | None = None


class AccountQuery(PageQuery, TotalsQuery):
    code: list[AccountCode] = Field(default=[], max_length=100, description="Any of these.")
    status: AccountStatus | None = None
    min_balance: SignedAmount | None = None
    max_balance: SignedAmount | None = None
    opened_from: Day | None = None
    opened_to: Day | None = None
    metadata: MetadataFilter = Field(default=[])
    order: Literal["code", "newest"] = "code"


@dataclass
class Total:
    type: str
    currency: Currency
    accounts: int
    posted: SignedAmount
    held: Amount
    available: SignedAmount


@dataclass
class Totals:
    totals: list[Total]


async def search(pool: Pool, query: AccountQuery) -> Page[Account]:
    where = _under(query)
    order, beyond = _ORDERS[query.order]
    where.add(beyond, query.after(_CODE))
    where.add("a.code = ANY({})", query.code or None)
    where.add("p.status = {}", query.status)
    if query.status != "open":
        where.add(f"a.id IN ({_ONCE_GIVEN})", query.status)
    where.add("a.opened_at >= {}::date", query.opened_from)
    where.add("a.opened_at < {}::date + 1", query.opened_to)
    add_metadata(where, "a.metadata", query.metadata)
    async with planned_afresh(pool) as connection:
        balances = await in_minor_units(connection, query.min_balance, query.max_balance)
        add_amounts(where, "p", "balance", balances)
        rows = await connection.fetch(
            f"{ACCOUNTS} WHERE {where} ORDER BY {order} LIMIT ${len(where.values) + 1}",
            *where.values,
            query.fetch,
        )
    return query.page(list(map(read_account, rows)), lambda account: account.code)


async def totals(pool: Pool, query: TotalsQuery) -> Totals:
    where = _under(query)
    async with planned_afresh(pool) as connection:
        rows = await connection.fetch(
            f"""
            SELECT split_part(a.code, '.', 1), a.currency, count(*), sum(p.balance),
                   sum({HELD_NOW}), (SELECT decimals FROM asset WHERE code = a.currency),
                   coalesce(sum(f.deferred), 0)
            FROM account a JOIN position p ON p.account = a.id LEFT JOIN (
                SELECT account, sum(amount) AS deferred FROM future_credit GROUP BY account
            ) f ON f.account = a.id
            WHERE {where} GROUP BY 1, 2 ORDER BY 1, 2
            """,
            *where.values,
        )
    return Totals(
        [
            Total(type, currency, count, *format_balances(balance, held, decimals, deferred))
            for type, currency, count, balance, held, decimals, deferred in rows
        ]
    )


def _under(query: TotalsQuery) -> Conditions:
    where = Conditions()
    where.add_prefix("a.code", query.prefix)
    where.add("a.currency = {}", query.currency)
    return where
