"""`counterfoil status`: whether the local stack is ready, and how to reach its parts."""

from typing import Any

from counterfoil.cli.stack import rails, services
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder


async def status(folder: Folder) -> dict[str, Any]:
    state = folder.state()
    addresses = Addresses(folder, state.port)
    pids: dict[str, int | None] = {}
    for name in (*services.serving(state), "postgres", "kafka", "supervisor"):
        shared = state.one_process and name in services.serving(state)
        process = state.process(services.ONE_PROCESS if shared else name)
        pids[name] = process.pid if process else None
    waiting = [n for n, pid in pids.items() if not pid and not (state.one_process and n == "kafka")]
    if not waiting:
        async with services.local_client() as http:
            waiting = await services.not_ready(http, addresses)
    return {
        "ready": not waiting,
        "waiting_for": waiting,
        "data": str(folder.path),
        "sandbox": rails.describe(addresses) if state.simulated else None,
        "urls": {service: addresses.url(service) for service in SERVICES},
        "pids": pids,
        "databases": {service: addresses.dsn(service) for service in SERVICES},
        "kafka": None if state.one_process else addresses.kafka_connection(),
    }
