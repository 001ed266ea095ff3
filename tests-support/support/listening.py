"""Serves an ASGI application on a loopback port of its own."""

import asyncio
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

from counterfoil.common.running import http_server


@asynccontextmanager
async def listening(app):
    """Gives its URL."""
    server = http_server(SimpleNamespace(api=app))
    server.config.timeout_graceful_shutdown = 0.1
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
