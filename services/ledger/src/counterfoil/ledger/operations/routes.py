from dataclasses import dataclass

from counterfoil.common.chart import AccountCode
from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.ledger.operations import store

_MOST_LISTED = 100


@dataclass(slots=True)
class PaymentsUnderWay:
    payments: list[Id]


def add_routes(api: Api, pool: Pool) -> None:
    @api.read("/v1/accounts/{code}/payments-under-way")
    async def get_payments_under_way(code: AccountCode) -> PaymentsUnderWay:
        """Up to 100 of the payments that must end before it is closed, or its holder is erased."""
        payments = await store.under_way(pool, [code], _MOST_LISTED)
        return PaymentsUnderWay(found(payments.get(code), f"account {code}"))
