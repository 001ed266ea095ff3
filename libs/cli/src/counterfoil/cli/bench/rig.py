"""The stack under test, what it has been sent, and the steps that every part takes with it."""

import asyncio
import statistics
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import inf
from typing import Any

import psutil
from msgspec.json import encode

from counterfoil.cli.bench import baseline, processes
from counterfoil.cli.bench.load import Load
from counterfoil.cli.bench.plan import Plan
from counterfoil.cli.bench.results import Results, Samples
from counterfoil.cli.bench.workloads import BATCH, FLOAT, Workload, new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack import services
from counterfoil.cli.stack.folder import RELAY
from counterfoil.cli.stack.running import Stack
from counterfoil.cli.target import Target
from counterfoil.client.session import Request, Session
from counterfoil.common.database import connected
from counterfoil.common.vocabulary import Service

# Seconds without progress.
PATIENCE = 600

# Items a second, above what a stack is likely to reach. A faster one's figures come out too low.
_MOST_SINGLY, MOST_IN_BATCHES = 15_000, 50_000
_MOST_PREPARED = 1_000_000
_OPENED_TOGETHER = 50_000


@dataclass
class Driven:
    items: int
    seconds: float
    latencies: list[float]


class Rig:
    def __init__(
        self,
        stack: Stack,
        target: Target,
        api: Session,
        plan: Plan,
        results: Results,
        say: Callable[[str], None],
    ) -> None:
        self.stack = stack
        self.addresses = stack.addresses
        self.folder = stack.addresses.folder.path
        self.target = target
        self.plan = plan
        self.results = results
        self.say = say
        # What has been acknowledged, and so must reach the dashboard.
        self.journals = self.payments = 0
        self._api = api
        self._relaying = True
        self._every_b: list[float] = []
        self._prepared: dict[Workload, deque[bytes]] = defaultdict(deque)

    def rounds(self) -> Iterator[int]:
        for number in range(1, self.plan.rounds + 1):
            self.say(f"Round {number} of {self.plan.rounds}")
            yield number

    def process(self, name: str) -> psutil.Process:
        if (process := self.addresses.folder.state().process(name)) is None:
            raise Failure(f"{name} has stopped.")
        return process

    async def ask(
        self, service: Service, method: str, path: str, body: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        return await self._api.call(Request(service, method, path, body, unhurried=True), dict)

    async def baseline(self, samples: Samples) -> None:
        """PostgreSQL goes on vacuuming after a load, which would lower B and flatter a ratio."""
        await self.rest()
        await processes.until_quiet(self.process("postgres"))
        b = await baseline.rate(self.stack, self.plan.seconds)
        self.say(f"  B: {b:,.0f} a second")
        samples.b.append(b)
        self._every_b.append(b)
        self.results.b = round(statistics.median(self._every_b))

    @asynccontextmanager
    async def ledger_alone(self) -> AsyncIterator[None]:
        """The relay is stopped, so the other services idle. They catch up afterwards."""
        await self.stack.supervisor.stop([RELAY])
        self._relaying = False
        yield
        await self.stack.supervisor.start(services.child(RELAY, self.addresses))
        self._relaying = True
        await self.rest()

    def load(
        self,
        service: str,
        path: str,
        bodies: Iterator[bytes],
        succeeded: Callable[[int, bytes], bool],
        headers: str = "",
        method: str = "POST",
    ) -> Load:
        url, token = self.target.urls[service], self.target.token or ""
        return Load(url, path, token, bodies, succeeded, headers, method)

    def prepare(self, workload: Workload, seconds: float, pace: float = inf) -> Iterator[bytes]:
        """Bodies without end. So many are made now that none should be made on the clock."""
        most = _MOST_SINGLY if workload.items == 1 else MOST_IN_BATCHES
        items = (most if pace == inf else pace) * seconds
        wanted = int(min(items, _MOST_PREPARED)) // workload.items
        stock = self._prepared[workload]
        stock.extend([workload.request() for _ in range(wanted - len(stock))])
        return iter(lambda: stock.popleft() if stock else workload.request(), None)

    async def drive(self, workload: Workload, seconds: float = 0, pace: float = inf) -> Driven:
        """For a round, unless told. `pace` is in transfers or payments a second."""
        seconds = seconds or self.plan.seconds
        return await self.send(workload, self.prepare(workload, seconds, pace), seconds, pace)

    async def send(
        self, workload: Workload, bodies: Iterator[bytes], seconds: float = inf, pace: float = inf
    ) -> Driven:
        return await self.run(workload, self.load_of(workload, bodies), seconds, pace)

    def load_of(self, workload: Workload, bodies: Iterator[bytes]) -> Load:
        return self.load(
            workload.service, workload.path, bodies, workload.succeeded, workload.headers
        )

    async def run(
        self, workload: Workload, load: Load, seconds: float, pace: float = inf
    ) -> Driven:
        began = time.perf_counter()
        await load.run(workload.connections, seconds, pace / workload.items)
        items = len(load.latencies) * workload.items
        self.journals += items
        self.payments += items if workload.service == "payments" else 0
        return Driven(items, time.perf_counter() - began, load.latencies)

    async def open_accounts(
        self, codes: Iterable[str], amount: Callable[[], str] = lambda: "1000000.00", **terms: str
    ) -> None:
        """Each is funded from the float."""
        unopened = iter(codes)
        while some := list(islice(unopened, _OPENED_TOGETHER)):
            opening = _batches("accounts", [{"code": code, **terms} for code in some])
            await self.load("ledger", "/v1/accounts/batch", opening, _none_refused).run(4)
            deposit = {"debit": FLOAT, "metadata": {"batch": "opening"}}
            await self.post(
                [{"id": new_id(), "credit": code, "amount": amount(), **deposit} for code in some]
            )

    async def post(self, transfers: Sequence[object]) -> None:
        batches = _batches("transfers", transfers)
        await self.load("ledger", "/v1/transfers/batch", batches, _none_refused).run(4)
        self.journals += len(transfers)

    async def today(self) -> date:
        return date.fromisoformat((await self.ask("ledger", "GET", "/v1/day"))["date"])

    async def recount(self) -> None:
        """For what was written other than by a workload, such as interest."""
        async with connected(self.target.dsn("ledger"), "ledger") as ledger:
            self.journals = await ledger.fetchval("SELECT count(*) FROM journal")
        async with connected(self.target.dsn("payments"), "payments") as payments:
            completed = "SELECT count(*) FROM payment WHERE status = 'completed'"
            self.payments = await payments.fetchval(completed)

    async def rest(self) -> None:
        """So that nothing is left over to run during the next figure."""
        if self._relaying:
            await self.until_shown()
        await self.do_chores()

    async def do_chores(self) -> float:
        """Seal, and have a report fold the daily totals. Gives the seconds that it took."""
        began = time.perf_counter()
        await asyncio.gather(
            self.ask("ledger", "POST", "/v1/seals"),
            self.ask("ledger", "GET", "/v1/reports/trial-balance"),
        )
        return time.perf_counter() - began

    async def until_shown(self) -> float:
        """The seconds until the dashboard shows exactly what was acknowledged."""
        began, sent = time.perf_counter(), (self.journals, self.payments)
        deadline, last = 0.0, None
        while True:
            book = await self.ask("readmodel", "GET", "/v1/book")
            shown = (book["journals"], book["payments"]["completed"])
            if shown == sent:
                return time.perf_counter() - began
            if shown != last:
                deadline, last = time.monotonic() + PATIENCE, shown
            if time.monotonic() > deadline or shown[0] > sent[0]:
                raise Failure(f"Journals and payments: {sent} were sent, and {shown} arrived.")
            # Each look costs the stack, so none is taken before the rest could have arrived.
            await asyncio.sleep(min(max((sent[0] - shown[0]) / MOST_IN_BATCHES, 0.025), 2))


def _batches(field: str, items: Sequence[object]) -> Iterator[bytes]:
    return (encode({field: items[at : at + BATCH]}) for at in range(0, len(items), BATCH))


def _none_refused(status: int, body: bytes) -> bool:
    return status == 200 and b'"status":"refused"' not in body
