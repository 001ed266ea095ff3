"""The simulation of tests-e2e/simulation, on Kafka and separate processes, while faults strike."""

import asyncio
import json
import random
import shutil
from collections import Counter
from contextlib import suppress

from chaos.faults import Faults
from chaos.outsider import Outsider
from chaos.world import PATIENCE, SERVICES, WRITERS, Finding, world_in
from counterfoil.cli import tokens
from counterfoil.cli.backups import archive, loading
from counterfoil.cli.sandbox import sftp_home
from counterfoil.cli.stack import ports, rails
from counterfoil.cli.target import Target
from simulation.run import Run

_FAULTS = {
    **{f"kill {name}": 2 for name in SERVICES},
    **{f"pause {name}": 2 for name in (*SERVICES, "postgres", "kafka")},
    "cut_database": 12,
    "cut_client": 12,
    "repeat_records": 12,
    "rebalance": 2,
    "kill postgres": 2,
    "kill kafka": 1,
}
# A cut waits for the next commit or answer, and the simulation may be sending none.
_LONGEST_FAULT = 20


class FaultyStack:
    """Faults strike throughout, except while an operator's command runs."""

    def __init__(self, world, outsider, seed):
        self._world, self._faults = world, Faults(world, None, outsider)
        self._dice, self._calm = random.Random(f"{seed} faults"), asyncio.Lock()
        self._backup = world.home / "backup"
        listening = world.ports | {name: cutter.port for name, cutter in world.to_door.items()}
        self.urls = {name: f"http://{ports.HOST}:{port}" for name, port in listening.items()}
        self.sftp_home = sftp_home.home(rails.sftp_root(world.folder))
        self.struck = Counter()

    def token(self, subject):
        return tokens.sign(self._world.folder.path, subject=subject)

    async def strike_for_ever(self):
        while True:
            (fault,) = self._dice.choices([*_FAULTS], [*_FAULTS.values()])
            method, *target = fault.split()
            async with self._calm:
                self._world.note(fault)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_FAULT):
                        await getattr(self._faults, method)(self._dice, *target)
                    self.struck[fault] += 1
                await self._world.until_ready()
            await asyncio.sleep(self._dice.uniform(0, 1))

    async def back_up(self):
        async with self._calm:
            shutil.rmtree(self._backup, ignore_errors=True)
            await self._must("backup", self._backup)

    async def restore_and_recover(self):
        async with self._calm:
            # This waits until the relay has published everything.
            await self._must("verify", "--wait", str(PATIENCE))
            async with self._world.services_stopped():
                # The command would stop this stack's PostgreSQL and Kafka too.
                target, manifest = Target.local(self._world.addresses), archive.check(self._backup)
                await loading.restore(
                    target, self._backup, manifest, WRITERS, True, self._world.note
                )
            _, output = await self._world.command("recover", "--wait", str(PATIENCE), "--json")
        return json.JSONDecoder().raw_decode(output, output.index("{"))[0]

    async def verify(self):
        async with self._calm:
            code, output = await self._world.command("verify", "--wait", str(PATIENCE))
        return [output] if code else []

    async def _must(self, *arguments):
        code, output = await self._world.command(*arguments)
        if code:
            raise Finding(f"{arguments[0]}: {output}")


async def run_under_faults(seed, home):
    """Gives a line for the report, or raises what the simulation found."""
    home.mkdir()
    async with world_in(home, fillable=False) as world:
        outsider = Outsider(world.kafka.connection)
        stack = FaultyStack(world, outsider, seed)
        run = Run(stack, seed, disaster=True)
        await outsider.start()
        try:
            async with asyncio.TaskGroup() as group:
                striking = group.create_task(stack.strike_for_ever())
                await run.through()
                striking.cancel()
        finally:
            run.save(home / "history.json")
            await outsider.stop()
    actions, faults = run.taken.total(), stack.struck.total()
    return f"The simulation with seed {seed} is clean: {actions} actions under {faults} faults"
