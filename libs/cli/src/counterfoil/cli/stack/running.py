"""Brings the whole local stack up, and takes it down again in an order that leaves it drained."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from counterfoil.cli import tokens
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack import ports, services
from counterfoil.cli.stack.folder import RAIL_PREFIX, RELAY, Addresses, Folder
from counterfoil.cli.stack.kafka import Kafka
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.supervisor import Child, Supervisor
from counterfoil.common.bus.kafka.offsets import OffsetWatcher
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics

_READY_PATIENCE = 120
_DRAIN_PATIENCE = 5


class Stack:
    def __init__(self, addresses: Addresses, one_process: bool, say: Callable[[str], None]) -> None:
        self.addresses = addresses
        self.postgres = Postgres(addresses)
        self.kafka = None if one_process else Kafka(addresses)
        self._say = say
        self._state = addresses.folder.state()
        self._was_ready = False
        self.supervisor = Supervisor(addresses.folder, self._state, say)

    async def start(self, simulate: bool, rails_apart: bool) -> None:
        await self.supervisor.take_over()
        folder, state = self.addresses.folder, self._state
        if not self.kafka and not state.drained:
            raise Failure(
                "Kafka may still hold messages for these books. Run `counterfoil up` without "
                "--one-process, stop it with Ctrl-C, then try again."
            )
        state.simulated = simulate
        state.rails_apart = _rail_processes() if rails_apart else []
        folder.save(state)
        needed = [*services.serving(state), "postgres"]
        needed += ["kafka", "kafka-controller"] if self.kafka else []
        needed += [ports.SFTP] if simulate else []
        ports.require_free({name: self.addresses.port(name) for name in needed})
        if self.kafka:
            await self.kafka.obtain(self._say)
        tokens.ensure_keys(folder.path, folder.path)
        state.port, state.one_process = self.addresses.first_port, not self.kafka
        folder.save(state)
        await _together(
            self._start_postgres(), *([self._start(self.kafka.child())] if self.kafka else [])
        )
        if self.kafka:
            state.drained = False
            names = (*services.EVERY, *state.rails_apart)
            children = [services.child(name, self.addresses) for name in names]
            children += [services.simulators(self.addresses)] if simulate else []
        else:
            children = [services.one_process(self.addresses)]
        await _together(*map(self._start, children))
        await self.until_ready()
        self._was_ready = True

    async def until_ready(self) -> None:
        deadline = asyncio.get_running_loop().time() + _READY_PATIENCE
        async with services.local_client() as http:
            while waiting := await services.not_ready(http, self.addresses):
                if asyncio.get_running_loop().time() > deadline:
                    logs = self.addresses.folder.path / "logs"
                    raise Failure(f"Not ready: {', '.join(waiting)}. The logs are in {logs}")
                await asyncio.sleep(0.1)

    async def stop(self) -> None:
        try:
            if self.kafka and self._was_ready:
                await self.supervisor.stop(["demo", RELAY])
                self._state.drained = await _drains(self.kafka)
        finally:
            await self.supervisor.stop_all()
            self.postgres.clear_away_processes()

    async def _start_postgres(self) -> None:
        await asyncio.to_thread(self.postgres.create_cluster)
        await self._start(self.postgres.child())

    async def _start(self, child: Child) -> None:
        await self.supervisor.start(child)
        self._say(f"Started {child.name}")


@asynccontextmanager
async def running(
    folder: Folder,
    port: int,
    *,
    sandbox: bool,
    one_process: bool,
    say: Callable[[str], None],
    simulate: bool = False,
    rails_apart: bool = False,
) -> AsyncIterator[Stack]:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with folder.claim(sandbox):
        stack = Stack(Addresses(folder, port), one_process, say)
        try:
            await stack.start(simulate, rails_apart)
            yield stack
        finally:
            await stack.stop()


def _rail_processes() -> list[str]:
    from counterfoil.payments.rails.hosting import NAMES

    return [RAIL_PREFIX + name for name in NAMES]


async def _together(*work: Awaitable[None]) -> None:
    """The first failure cancels the rest, and is raised as itself."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _drains(kafka: Kafka) -> bool:
    """With the relay stopped, wait for the consumers. What is left is then all in the outboxes."""
    watcher = OffsetWatcher(kafka.connection)
    try:
        with suppress(TimeoutError, Problem):
            async with asyncio.timeout(_DRAIN_PATIENCE):
                for subscription in topics.WITH_EFFECTS:
                    await watcher.caught_up(subscription)
                return True
        return False
    finally:
        await watcher.close()
