"""What an operator does to endpoints."""

from dataclasses import replace

from counterfoil.common.audit import store as audit
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.http.problems import found
from counterfoil.common.ids import fingerprint, id_conflict
from counterfoil.common.vocabulary import EndpointStatus
from counterfoil.payments.webhooks import deliveries, endpoints, resolving, rules
from counterfoil.payments.webhooks.endpoints import Minted
from counterfoil.payments.webhooks.model import (
    Endpoint,
    EndpointRequest,
    RedeliveryRequest,
    RotationRequest,
)

MOST_ENABLED = 100


async def get(source: Connection | Pool, id: str) -> Endpoint:
    return found(await endpoints.find(source, id), f"webhook endpoint {id}")


async def create(
    pool: Pool, id: str, request: EndpointRequest, actor: str, sandbox: bool
) -> tuple[Endpoint, bool]:
    """The endpoint, and whether it is new."""
    meaning = fingerprint(request.url, sorted(set(request.types or ())), request.description)
    if await endpoints.minted(pool, id) is None:
        await resolving.check(request.url, sandbox)
    async with transaction(pool) as tx:
        await endpoints.hold_events(tx)
        earlier = await endpoints.minted(tx, id)
        minted = earlier or Minted(meaning, actor, rules.new_secret())
        if earlier is None:
            await _require_room(tx)
            await endpoints.insert(tx, id, request, actor)
            await endpoints.add_secret(tx, id, id, minted, 0)
        secret = _shown(id, minted, meaning, actor)
        return replace(await get(tx, id), secret=secret), earlier is None


async def rotate(
    pool: Pool, endpoint: str, id: str, request: RotationRequest, actor: str
) -> tuple[Endpoint, bool]:
    meaning = fingerprint("rotation", endpoint, request.overlap_seconds)
    async with transaction(pool) as tx:
        # Two rotations take turns, so that each sees the other's secret.
        await endpoints.lock(tx, endpoint)
        it = await get(tx, endpoint)
        earlier = await endpoints.minted(tx, id)
        minted = earlier or Minted(meaning, actor, rules.new_secret())
        if earlier is None:
            await endpoints.add_secret(tx, id, endpoint, minted, request.overlap_seconds)
        return replace(it, secret=_shown(id, minted, meaning, actor)), earlier is None


async def set_status(pool: Pool, id: str, status: EndpointStatus, actor: str) -> Endpoint:
    async with transaction(pool) as tx:
        if status == "enabled" and (await get(tx, id)).status != status:
            await endpoints.hold_events(tx)
            await _require_room(tx)
        await endpoints.set_status(tx, id, status, actor)
        return await get(tx, id)


async def replay(pool: Pool, id: str, which: RedeliveryRequest, actor: str) -> int:
    await get(pool, id)
    if unknown := await deliveries.first_unknown(pool, id, which.deliveries or []):
        raise Problem("not_found", f"this endpoint has no delivery {unknown}; none was replayed")
    # Without an end, it would chase new events for as long as they came.
    which = which.model_copy(update={"until": which.until or await deliveries.now(pool)})
    await endpoints.wake(pool, id)
    count, last = 0, None
    while True:
        async with transaction(pool) as tx:
            places = await deliveries.replay_some(tx, id, which, last)
            if places and not count:
                await audit.record(tx, "repairs", actor, "deliveries_replayed", id)
        if not places:
            return count
        count, last = count + len(places), max(places)


def _shown(id: str, minted: Minted, meaning: bytes, actor: str) -> str | None:
    """A retry gets the secret too, or a lost answer would lose it."""
    if minted.fingerprint != meaning:
        raise id_conflict(id)
    return minted.secret if minted.actor == actor else None


async def _require_room(tx: Connection) -> None:
    if await endpoints.count_enabled(tx) >= MOST_ENABLED:
        raise Problem("too_many_endpoints", f"{MOST_ENABLED} are enabled already; disable one")
