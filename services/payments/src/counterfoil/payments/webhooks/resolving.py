"""Looks a webhook's host up. Outside the sandbox, all of its addresses must be public."""

import asyncio
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

from counterfoil.common.cancelling import within
from counterfoil.payments.webhooks import targets

_CHECK_SECONDS = 5


class Resolver:
    def __init__(self, sandbox: bool) -> None:
        self._sandbox = sandbox
        # In a shared pool, a name whose server hangs would hold up every other look-up.
        self._thread = ThreadPoolExecutor(1, "webhook-resolver")

    async def addresses(self, host: str, port: int) -> Mapping[str, socket.AddressFamily]:
        look_up = partial(socket.getaddrinfo, host.encode(), port, type=socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(self._thread, look_up)
        addresses = {str(place[0]): family for family, *_, place in found}
        if not self._sandbox:
            targets.require_public(host, addresses)
        return addresses

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


async def check(url: str, sandbox: bool) -> None:
    """For a new endpoint. A name that does not resolve yet passes: each connection checks too."""
    target = targets.parse(url)
    if not sandbox:
        targets.require_allowed(target)
        with closing(Resolver(sandbox)) as resolver, suppress(OSError):
            await within(resolver.addresses(target.host, target.port), _CHECK_SECONDS)
