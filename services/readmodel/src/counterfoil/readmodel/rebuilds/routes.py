from collections.abc import Sequence

from starlette.responses import Response

from counterfoil.common.database import Pool, transaction
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.telemetry.statuses import Rebuild
from counterfoil.readmodel.rebuilds import store


class RebuildRequest(Strict):
    # No Idempotency-Key here: the caller passes this same id to each service.
    id: Id


def add_routes(api: Api, pool: Pool, peers: Sequence[str]) -> None:
    @api.write("/v1/rebuilds", Rebuild, [202, 200], scope="admin")
    async def begin_rebuild(call: Call, body: RebuildRequest) -> Response:
        """Begin empty projections. Then POST the same id to each `/v1/{service}/replays`."""
        async with transaction(pool) as tx:
            fresh = await store.begin(tx, call.identify(body.id), call.actor, peers)
            rebuild = await store.find(tx, body.id)
        return created(rebuild, fresh, pending=True)

    @api.read("/v1/rebuilds/{id}", "admin")
    async def get_rebuild(id: Id) -> Rebuild:
        return found(await store.find(pool, id), f"rebuild {id}")
