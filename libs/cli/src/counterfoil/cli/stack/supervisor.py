"""Keeps child processes running, and leaves none behind."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil
from anyio import to_thread

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import Folder, State

_STOP_PATIENCE = 20
_LOG_LIMIT = 20 * 1024 * 1024


@dataclass
class Child:
    name: str
    # Starts the process in a session of its own, so that Ctrl-C reaches only the supervisor.
    spawn: Callable[[IO[bytes]], "subprocess.Popen[bytes]"]
    # Runs after every start, and returns once the process can be used.
    prepare: Callable[[], Awaitable[None]] | None = None


class Supervisor:
    def __init__(self, folder: Folder, state: State, say: Callable[[str], None]) -> None:
        self._folder = folder
        self._state = state
        self._say = say
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    async def take_over(self) -> None:
        """Stop what a killed supervisor left running, last started first."""
        for name in reversed(self._state.processes):
            if name != "supervisor" and (process := self._state.process(name)):
                self._say(f"Stopping {name}, left over from the last run")
                await _terminate(name, process)
        self._state.processes.clear()
        self._record("supervisor", os.getpid())

    async def start(self, child: Child) -> None:
        """Return once it can be used. From then on it is started again whenever it dies."""
        await self._launch(child)
        self._keepers[child.name] = asyncio.create_task(self._keep(child))

    async def stop(self, names: Iterable[str]) -> None:
        await asyncio.gather(*(self._stop(name) for name in list(names)))

    async def stop_all(self) -> None:
        await self.stop(name for name in self._running if name not in ("postgres", "kafka"))
        await self.stop(self._running)
        self._state.processes.clear()
        self._folder.save(self._state)

    async def _launch(self, child: Child) -> None:
        log = self._folder.log(child.name)
        if log.exists() and log.stat().st_size > _LOG_LIMIT:
            log.replace(log.with_suffix(".old.log"))
        with log.open("ab") as output:
            process = self._running[child.name] = child.spawn(output)
        self._record(child.name, process.pid)
        if child.prepare is None:
            return
        preparing = asyncio.ensure_future(child.prepare())
        try:
            while not preparing.done():
                await asyncio.wait([preparing], timeout=0.1)
                if process.poll() is not None:
                    raise Failure(
                        f"{child.name} stopped as it started; see {log}: {last_line(log)}"
                    )
            preparing.result()
        finally:
            preparing.cancel()

    async def _keep(self, child: Child) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            # A thread waits for each child, so that an idle supervisor never wakes.
            code = await to_thread.run_sync(self._running[child.name].wait, abandon_on_cancel=True)
            self._say(f"{child.name} died (exit {code}); starting it again")
            await asyncio.sleep(pause)
            # One that keeps dying at once is tried less and less often.
            pause = min(pause * 2 + 0.2, 5) if time.monotonic() - began < 1 else 0
            try:
                await self._launch(child)
            except Exception as error:
                self._say(str(error))
                self._running[child.name].kill()

    async def _stop(self, name: str) -> None:
        if keeper := self._keepers.pop(name, None):
            keeper.cancel()
        process = self._running.pop(name, None)
        if process and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                await _terminate(name, psutil.Process(process.pid))
            process.wait()

    def _record(self, name: str, pid: int) -> None:
        self._state.processes[name] = (pid, psutil.Process(pid).create_time())
        self._folder.save(self._state)


async def _terminate(name: str, process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        # On SIGTERM PostgreSQL would wait for its clients to leave.
        process.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)
        process.resume()
        if not await _all_gone(family, _STOP_PATIENCE):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            await _all_gone(family, _STOP_PATIENCE)


async def _all_gone(processes: list[psutil.Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True


def is_alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended is a zombie while the others still hold its ports.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


def last_line(log: Path) -> str:
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    lines = [line for line in lines if not line.startswith("\t")]  # Java's stack frames
    return lines[-1][:300] if lines else "it is empty"
