from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger.proof import sealing, store


def add_routes(api: Api, pool: Pool) -> None:
    @api.read("/v1/seals/head")
    async def get_head() -> Head:
        """The newest link of the hash chain. Keep a copy away from the database."""
        return await store.head(pool)

    @api.write("/v1/seals", Head, [200])
    async def seal_now(call: Call) -> Response:
        """Seal all that has been written, and give the head."""
        return answer(await sealing.seal(pool))
