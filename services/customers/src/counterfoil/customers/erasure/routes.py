from pydantic import Field
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.ids import Id
from counterfoil.customers.customers.model import Customer
from counterfoil.customers.erasure import erasing
from counterfoil.customers.neighbours import Http


class ErasureRequest(Strict):
    close_accounts: bool = Field(
        default=False, description="Close their accounts if all are empty. Needs `ledger:write`."
    )


def add_routes(api: Api, pool: Pool, http: Http, ledger_url: str | None) -> None:
    @api.write("/v1/customers/{id}/erasure", Customer, [200], scope="admin")
    async def erase_customer(call: Call, id: Id, body: ErasureRequest) -> Response:
        """Erase their name and email for good. Their accounts and loans must all be closed.

        The ledger is asked with the caller's token, which therefore needs `ledger:read` too.
        """
        return answer(await erasing.erase(pool, http, ledger_url, id, body.close_accounts, call))
