"""What can go wrong. Each returns once its cause is gone, and leaves recovery to the product."""

import asyncio
import shutil
import time
from contextlib import ExitStack, suppress

import psutil

from chaos.clients import command_record
from chaos.outsider import COMMANDS, KAFKA_FAULTS, TOPICS, NotUtf8
from chaos.world import DOORS, LEDGERS, RELAYS, SERVICES, WRITERS, Finding
from counterfoil.common.cancelling import stray_cancellation_as_fault
from counterfoil.common.messages import topics

OUTAGE_SECONDS = 120
MEMORY_GROWTH = 64 << 20
_GROUPS = (topics.LEDGER, topics.PAYMENTS, topics.CUSTOMERS, topics.READMODEL, topics.BANK_RAIL)
_TYPES = {
    COMMANDS: b"counterfoil.ledger.post_transfer.v1",
    "ledger.events": b"counterfoil.ledger.journal_posted.v1",
    "payments.events": b"counterfoil.payments.payment_completed.v1",
    "bank.inbound": b"pacs.008",
}
_RELAY_LEADER = """
    SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted
      AND usename = 'counterfoil_relay' AND application_name = 'counterfoil-ledger'
"""
_DAY_LEASE = "SELECT epoch FROM lease WHERE name = 'day' AND expires_at > clock_timestamp()"


class Faults:
    def __init__(self, world, clients, outsider):
        self._world, self._clients, self._outsider = world, clients, outsider
        # The marks in garbage that Kafka holds, and that must therefore be parked.
        self.garbage = []
        # By service, the most bytes that it held, and grew by, while the broker was down.
        self.memory = {}

    async def kill(self, dice, name):
        await self._world.until_alive(name)
        self._world.kill(name)

    async def pause(self, dice, name):
        await self._world.until_alive(name)
        # Now and then for longer than a consumer's session and a transaction's idle time.
        with self._world.paused(name):
            await asyncio.sleep(17 if dice.random() < 0.015 else dice.uniform(0.2, 2))

    async def cut_database(self, dice):
        service = dice.choice([name for name in WRITERS if name != "customers"])
        await self._world.to_database[service].cut()

    async def cut_client(self, dice):
        await self._world.to_door[dice.choice([d for d in DOORS if d != "customers"])].cut()

    async def repeat_records(self, dice):
        while not (recent := [*self._outsider.recent[dice.choice(TOPICS)]]):
            await asyncio.sleep(0.05)
        first, *rest = recent[dice.randrange(len(recent)) :][:40]
        run = [first, *(record for record in rest if record.partition == first.partition)]
        await self._insist(first.topic, first.partition, [(r.key, r.value, r.headers) for r in run])

    async def garbage_records(self, dice):
        topic, mark = dice.choice([*_TYPES]), f"garbage-{dice.getrandbits(48):012x}"
        value = dice.choice([b"%b\xff\x00", b'{"id": "%b"}', b'{"%b": ' + b"[" * 5000, b"<%b"])
        typed = [("ce_type", _TYPES[topic])]
        headers = dice.choice([[], typed, [*typed, ("null", None)], [*typed, (NotUtf8("x"), b"")]])
        records = [(b"\xff", value % mark.encode(), headers)]
        # A good command that shares the producer's batch must still be decided.
        neighbours = [self._clients.some_transfer(dice)] if topic == COMMANDS else []
        await self._insist(topic, 0, [*records, *map(command_record, neighbours)])
        self.garbage.append(mark)
        for transfer in neighbours:
            transfer["answers"].append("queued")

    async def _insist(self, topic, partition, records):
        while not await self._outsider.send(topic, partition, records):
            await asyncio.sleep(0.5)

    async def rebalance(self, dice):
        """A member joins a service's group, is given partitions, handles nothing and leaves."""
        group = dice.choice(_GROUPS)
        while True:
            with suppress(*KAFKA_FAULTS), stray_cancellation_as_fault():
                async with self._outsider.consumer(group_id=group.group) as consumer:
                    consumer.subscribe(pattern=group.pattern)
                    await consumer.start()
                    await consumer.getmany(timeout_ms=300)
                    return
            await asyncio.sleep(0.5)

    async def stale_relay(self, dice):
        """The leader is paused with records unacknowledged, and wakes after its successor's."""
        async with self._world.superuser() as database:
            while not (leader := await self._relay_leader(database)):
                await asyncio.sleep(0.1)
            with ExitStack() as pause:
                with self._world.paused("kafka"):
                    await self._clients.transfer(dice)
                    await asyncio.sleep(0.2)
                    pause.enter_context(self._world.paused(leader))
                while await self._relay_leader(database) in (leader, None):
                    await asyncio.sleep(0.2)
                await self._clients.until_a_payment_completes()

    async def _relay_leader(self, database):
        port = await database.fetchval(_RELAY_LEADER)
        for name in RELAYS:
            for process in self._world.family(name):
                if any(socket.laddr.port == port for socket in process.net_connections()):
                    return name
        return None

    async def stale_day_runner(self, dice):
        """The lease's holder is paused in mid-run, and wakes when another has taken the lease."""
        async with self._world.superuser() as database:
            while not await self._pause_in_mid_run(database, dice, *dice.sample(LEDGERS, 2)):
                pass

    async def _pause_in_mid_run(self, database, dice, runner, successor):
        while await database.fetchval(_DAY_LEASE):
            await asyncio.sleep(0.05)
        with ExitStack() as pause:
            with self._world.paused(successor):
                asking = asyncio.create_task(self._clients.next_day(dice, 10, runner))
                while not (epoch := await database.fetchval(_DAY_LEASE)) and not asking.done():
                    await asyncio.sleep(0.01)
                await asyncio.sleep(dice.uniform(0, 0.1))
                pause.enter_context(self._world.paused(runner))
            await asking
            if epoch is None or await database.fetchval(_DAY_LEASE) != epoch:
                return False
            await self._clients.next_day(dice, 1, successor)
            while await database.fetchval("SELECT epoch FROM lease WHERE name = 'day'") == epoch:
                await asyncio.sleep(0.02)
            await asyncio.sleep(dice.uniform(0, 0.5))
            return True

    async def full_disk(self, dice):
        """Until PostgreSQL has said so, and a little longer."""
        log = self._world.folder.log("postgres")
        with log.open("rb") as lines, self._world.disk.full(self._servers):
            lines.seek(0, 2)
            with suppress(TimeoutError):  # under a limit on files it cannot write its log either
                async with asyncio.timeout(10):
                    while b"No space left" not in lines.read():
                        await self._clients.batch(dice, 20)
                        await asyncio.sleep(0.2)
            await asyncio.sleep(dice.uniform(1, 4))

    def _servers(self):
        return self._world.family("postgres", "kafka")

    async def lose_kafka(self, dice):
        """With records in it that have had no effect yet. Then what docs/failures.md says to do."""
        world = self._world
        with world.paused("readmodel"), world.paused(dice.choice([*LEDGERS, "payments"])):
            await asyncio.sleep(1)
            await world.take_down("kafka")
        await self._outsider.stop()
        shutil.rmtree(world.folder.path / "kafka")
        self._outsider.forget_offsets(time.time())
        self._clients.forget_queued()
        self.garbage.clear()
        await world.supervisor.start(world.kafka.child())
        await self._outsider.start()
        world.kill("sandbox")  # its bank sends its latest messages again as it starts
        code, output = await world.command("republish")
        if code:
            raise Finding(f"republish failed: {output}")

    async def broker_outage(self, dice):
        before = self._resident()
        await self._world.take_down("kafka")
        ends = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < ends:
            await asyncio.gather(self._clients.batch(dice, 30), asyncio.sleep(1))
            self._bound_memory(before)
        await self._world.supervisor.start(self._world.kafka.child())

    def _resident(self):
        sizes = {}
        for name in SERVICES:
            for process in self._world.family(name)[:1]:
                with suppress(psutil.NoSuchProcess):
                    sizes[name, process.pid] = process.memory_info().rss
        return sizes

    def _bound_memory(self, before):
        for (name, pid), size in self._resident().items():
            if (name, pid) not in before:
                raise Finding(f"{name} died while the broker was down")
            growth, (most, most_growth) = size - before[name, pid], self.memory.get(name, (0, 0))
            self.memory[name] = max(most, size), max(most_growth, growth)
            if growth > MEMORY_GROWTH:
                raise Finding(f"{name} grew by {growth >> 20} MiB while the broker was down")
