from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import Field

from counterfoil.common.chart import AccountCode, customer_account, loan_account
from counterfoil.common.database import Pool
from counterfoil.common.directory import Directory
from counterfoil.common.http.api import Api
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.ids import Id
from counterfoil.common.settings import Settings
from counterfoil.customers.customers import store as customers
from counterfoil.customers.customers.model import Customer
from counterfoil.customers.holders import store


class HolderQuery(QueryModel):
    account: list[AccountCode] = Field(default=[], max_length=100, description="Repeat it.")
    id: Id | None = Field(default=None, description="A customer's account's, or a loan's.")
    number: Annotated[str, Field(max_length=200)] | None = Field(
        default=None, description="An account number, with or without the sort code, or an IBAN."
    )


@dataclass(slots=True)
class Holder:
    """A loan has no sort code, number or IBAN."""

    account: AccountCode
    customer: Customer
    sort_code: str | None
    account_number: str | None
    iban: str | None


@dataclass(slots=True)
class Holders:
    holders: list[Holder]


def add_routes(api: Api, pool: Pool, settings: Settings) -> None:
    directory = Directory(settings)

    @api.read("/v1/customers/holders")
    async def find_holders(query: Annotated[HolderQuery, Query()]) -> Holders:
        """The accounts and loans that match any of these, in order of code, and whose they are."""
        number = directory.number(query.number or "")
        kinds = (customer_account, loan_account)
        starts = [kind(settings.reference_prefix, number, "") for kind in kinds] if number else []
        held = await store.find(pool, query.account, query.id, starts)
        people = await customers.find_many(pool, [each.customer for each in held])
        return Holders(
            [
                Holder(
                    *(each.code, people[each.customer], each.sort_code, each.account_number),
                    iban=directory.iban(each.code),
                )
                for each in held
            ]
        )
