"""Strikes in rounds. After each the stack heals, and the whole history so far is judged."""

import asyncio
import json
import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from statistics import median

from chaos import model, plan
from chaos.clients import Clients
from chaos.faults import OUTAGE_SECONDS, Faults
from chaos.outsider import Outsider
from chaos.settling import read_history, settle
from chaos.world import PATIENCE, Finding, stalls_as, world_in
from support.traffic import insist

# Faults that strike together begin within this many seconds.
_SPREAD = 1.5
# What is derived may lag. A history is wrong if it is still wrong after this many seconds.
_SETTLING = 60


class Run:
    def __init__(self, seed, say=print):
        self.seed, self._say = seed, say
        self.struck = Counter()
        # By kind: the seconds until a new payment completed, and until all was ready and current.
        self.recoveries = defaultdict(list)
        self.history = self.faults = None

    async def through(self, rounds, home):
        """Raises a `Finding`, and leaves the history, timeline and logs in `home`."""
        fillable = any("full_disk" in burst for bursts in rounds for burst in bursts)
        async with world_in(home, fillable) as world:
            self._world, self._outsider = world, Outsider(world.kafka.connection)
            self._clients = Clients(world, self._outsider, self.seed)
            self.faults = Faults(world, self._clients, self._outsider)
            await self._outsider.start()
            try:
                await self._clients.open_accounts()
                for number, bursts in enumerate(rounds, 1):
                    await self._round(bursts)
                    self._say(
                        f"Round {number} of {len(rounds)} is clean: {self.struck.total():,} faults"
                        f" and {len(self._clients.requests):,} requests so far"
                    )
            finally:
                kept = (self.history or {}) | {"requests": self._clients.requests}
                (home / "history.json").write_text(json.dumps(kept))
                await self._outsider.stop()

    async def _round(self, bursts):
        async with self._clients.working():
            for burst in bursts:
                await self._strike(burst)
                await self._recover(plan.timed_as(burst))
        self._world.note("settling")
        await settle(self._world, self._clients)
        await self._judge()
        code, output = await self._world.command("verify", "--wait", str(PATIENCE))
        if code:
            raise Finding(f"verify: {output}")

    async def _strike(self, burst):
        async def strike(fault, dice, delay):
            await asyncio.sleep(delay)
            self._world.note(f"{fault}: strikes")
            method, *target = fault.split()
            async with stalls_as(f"{fault} has not ended", PATIENCE + OUTAGE_SECONDS):
                await getattr(self.faults, method)(dice, *target)
            self._world.note(f"{fault}: ends")

        async with asyncio.TaskGroup() as group:
            for place, fault in enumerate(burst):
                self.struck[fault] += 1
                dice = random.Random(f"{self.seed} fault {self.struck.total()}")
                group.create_task(strike(fault, dice, dice.uniform(0, _SPREAD) if place else 0))

    async def _recover(self, kind):
        began, healed_at = time.monotonic(), datetime.now(UTC)
        async with stalls_as(f"no payment has completed since {kind}"):
            await self._clients.until_a_payment_completes()
        flowing = time.monotonic() - began
        await self._world.until_ready()
        async with stalls_as(f"the read model has not caught up since {kind}"):
            while True:
                as_of = (await insist(self._world.http["readmodel"], "GET", "/v1/book"))["as_of"]
                if as_of and datetime.fromisoformat(as_of) >= healed_at:
                    break
                await asyncio.sleep(0.1)
        self.recoveries[kind].append((flowing, whole := time.monotonic() - began))
        self._world.note(
            f"recovered from {kind}: payments in {flowing:.1f} s, all in {whole:.1f} s"
        )

    async def _judge(self):
        deadline = None
        while True:
            self.history = await read_history(
                self._world, self._clients, self._outsider, self.faults
            )
            if not (wrong := model.judge(self.history)):
                return
            self._world.note(f"not yet: {', '.join(wrong)}")
            deadline = deadline or time.monotonic() + _SETTLING
            if time.monotonic() > deadline:
                raise Finding(json.dumps(wrong, indent=2))
            await asyncio.sleep(1)

    def report(self):
        lines = [f"{'Seconds to recover':<24}{'':>7}{'payments flow':>20}{'all is current':>20}"]
        lines += [f"{'':<24}{'struck':>7}" + f"{'median':>12}{'worst':>8}" * 2]
        for kind in (*plan.KINDS, "several at once"):
            times = zip(*self.recoveries[kind], strict=True)
            cells = "".join(f"{median(some):>12.1f}{max(some):>8.1f}" for some in times)
            if cells or self.struck[kind]:
                lines += [f"{kind:<24}{self.struck[kind] or '':>7}{cells}"]
        if self.struck["full_disk"]:
            lines += ["", f"A full disk was {self._world.disk.means}."]
        for name, (most, growth) in (self.faults.memory if self.faults else {}).items():
            lines += [f"With no broker, {name} held {most >> 20} MiB and grew by {growth >> 20}."]
        if self.history:
            requests = self.history["requests"].values()
            firsts = Counter(r["answers"][0].split()[0] for r in requests if r["answers"])
            ends = Counter(payment["status"] for payment in self.history["payments"])
            lines += ["", f"First answers: {dict(firsts)}", f"Payments: {dict(ends)}"]
        return "\n".join(lines)
