from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from counterfoil.common.auth import Verifier
from counterfoil.common.database import Pool
from counterfoil.common.settings import Settings
from counterfoil.readmodel.console.signin.sessions import Sessions


@asynccontextmanager
async def open_sessions(
    pool: Pool, verifier: Verifier, settings: Settings
) -> AsyncIterator[Sessions]:
    if settings.console_client_id is None:
        yield Sessions(pool, verifier, settings, None)
        return
    from counterfoil.readmodel.console.signin.provider import Provider

    # Calls are rare, and one that met a stale connection could not safely be sent again.
    async with httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=0)) as http:
        yield Sessions(pool, verifier, settings, Provider(settings, verifier, http))
