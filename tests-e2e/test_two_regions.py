"""Two regions as real processes, each on its own PostgreSQL server, and one killed under load."""

import asyncio
import json
import os
import random
import signal
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from playwright.async_api import expect

from counterfoil.cli import tokens
from counterfoil.cli.provisioning import provision_kafka
from counterfoil.cli.stack import ports, services
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.supervisor import Child, Supervisor
from counterfoil.client.events import AsyncSubscription
from counterfoil.common.messages.ledger import DAY_STARTED, JOURNAL_POSTED
from counterfoil.common.settings import Settings
from support.basics import eventually, every_item, new_id, ok
from support.books import Books
from support.console import sign_in
from support.days import Days
from support.paying import WAIT
from support.regions import REGIONS

pytestmark = pytest.mark.long

OPENING = 1000
SECOND_LEDGER = "ledger-2"


class Region:
    """The five services and a second ledger. The regions share only Kafka and a signing key."""

    def __init__(self, name, folder, shared):
        self.name, self.folder, self.keys = name, folder, shared.folder.path
        self.addresses = Addresses(folder, ports.free_span())
        self.supervisor = Supervisor(folder, folder.state(), print)
        self.own = {"region": name, "regions": REGIONS, "sandbox": True, **shared.kafka()}
        self.own["auth_jwks_file"] = str(self.keys / tokens.PUBLIC_KEYS)
        self.up = asyncio.Event()
        self.token = tokens.sign(self.keys)
        self.ports = {service: self.addresses.port(service) for service in services.EVERY}
        self.ports[SECOND_LEDGER] = self.addresses.first_port + 7
        self.http = {
            service: httpx.AsyncClient(
                base_url=f"http://{ports.HOST}:{port}",
                headers={"Authorization": f"Bearer {self.token}"},
                trust_env=False,
                timeout=90,
            )
            for service, port in self.ports.items()
        }

    async def start(self):
        postgres = Postgres(self.addresses)
        postgres.create_cluster()
        await self.supervisor.start(postgres.child())
        for name, port in self.ports.items():
            service = name.removesuffix("-2")
            settings = services.settings_of(service, self.addresses) | self.own
            variables = as_variables(settings | {"port": port, "instance": name})
            spawn = partial(services.spawn, ["serve", service], variables)
            await self.supervisor.start(Child(name, spawn))
        self.up.set()

    async def is_ready(self):
        with suppress(httpx.TransportError):
            answers = [await client.get("/health/ready") for client in self.http.values()]
            return all(answer.is_success and answer.json()["messaging"] for answer in answers)

    async def kill(self):
        self.up.clear()
        processes = self.folder.state().processes
        for pid, _ in processes.values():
            os.killpg(pid, signal.SIGKILL)
        await self.supervisor.stop(processes)
        Postgres(self.addresses).clear_away_processes()

    async def close(self):
        await self.supervisor.stop_all()
        for client in self.http.values():
            await client.aclose()

    async def add_customer(self):
        id, customers = new_id(), self.http["customers"]
        ok(await customers.post("/v1/customers", json={"id": id, "name": "A customer"}))
        body = {"id": new_id(), "currency": "EUR", "product": "saver"}
        opened = await customers.post(f"/v1/customers/{id}/accounts", json=body, headers=WAIT)
        await Books(self.http["ledger"]).fund(ok(opened)["code"], str(OPENING))
        return opened.json()["code"]

    async def book(self):
        return ok(await self.http["readmodel"].get("/v1/book"))

    def reached_by(self):
        return {
            "urls": {service: self.addresses.url(service) for service in SERVICES},
            "databases": {service: self.addresses.dsn(service) for service in SERVICES},
        }

    async def run(self, peer, *arguments):
        """An operator's command: its exit code, and what it said."""
        settings = self.reached_by() | {
            "token": self.token,
            "peers": {peer.name: peer.reached_by()},
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "counterfoil.cli", *arguments),
            env=os.environ | as_variables(settings),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said, _ = await process.communicate()
        return process.returncode, said.decode()


def as_variables(settings):
    return {
        f"COUNTERFOIL_{key.upper()}": value if isinstance(value, str) else json.dumps(value)
        for key, value in settings.items()
    }


@pytest.fixture
async def regions(servers, kafka, tmp_path):
    async with AsyncExitStack() as stack:
        both = []
        for name in REGIONS:
            folder = Folder(tmp_path / name)
            stack.enter_context(folder.claim(sandbox=True))
            both.append(region := Region(name, folder, servers.addresses))
            stack.push_async_callback(region.close)
            await provision_kafka(kafka, 3, 1, Settings(**region.own).naming)
            await region.start()
        for region in both:
            await eventually(region.is_ready, 240)
            books = Books(region.http["ledger"])
            await books.open("float")
            await Days(books).product("saver", "deposit", "0.0365", "daily")
            region.accounts = [await region.add_customer() for _ in range(3)]
        yield both


class Load:
    """Each region's customers pay everyone, and one account that does not exist."""

    def __init__(self, regions):
        self.regions, self.sent, self.stopping = regions, [], False
        self._random = random.Random(7)
        self._payees = [code for region in regions for code in region.accounts]
        self._payees += [f"liability.customer.{prefix}99999999.EUR" for prefix in ("EU", "US")]

    async def pay(self, region, to=None, **headers):
        source = self._random.choice(region.accounts[1:] if to else region.accounts)
        to = to or self._random.choice([code for code in self._payees if code != source])
        amount = str(self._random.randint(1, 9))
        body = {"id": new_id(), "source": source, "destination": to, "amount": amount}
        self.sent.append(body)
        while True:
            await region.up.wait()
            with suppress(httpx.TransportError):
                answer = await region.http["payments"].post(
                    "/v1/payments", json=body, headers=headers
                )
                if answer.status_code != 503:
                    return ok(answer)
            await asyncio.sleep(0.2)

    async def keep_paying(self, region):
        while not self.stopping:
            await self.pay(region)
            await asyncio.sleep(0.05)  # pacing: the regions share these cores

    async def ended(self):
        """Every payment by id, once none is pending."""
        found = [await every_item(r.http["payments"], "/v1/payments") for r in self.regions]
        payments = {payment["id"]: payment for each in found for payment in each}
        return all(p["status"] != "pending" for p in payments.values()) and payments


async def test_one_region_carries_on_while_the_other_is_dead_and_all_then_agrees(
    regions, kafka, page
):
    eu, us = regions
    load = Load(regions)
    async with asyncio.TaskGroup() as clients:
        for region in (eu, eu, us, us):
            clients.create_task(load.keep_paying(region))
        assert (await load.pay(eu, us.accounts[0], Prefer="wait=60"))["status"] == "completed"
        await eventually(lambda: len(load.sent) > 150, 120)
        await us.kill()

        waiting = await load.pay(eu, us.accounts[0], Prefer="wait=8")
        assert waiting["status"] == "pending"
        assert (await load.pay(eu, eu.accounts[0], Prefer="wait=60"))["status"] == "completed"
        await eventually(eu.is_ready)
        console = SimpleNamespace(data=eu.keys, status=eu.reached_by())
        await sign_in(page, console)
        await expect(page.locator("#freshness")).to_contain_text("Region us is late")
        await page.screenshot(path=eu.folder.path / "overview.png")
        await page.goto(f"{eu.addresses.url('readmodel')}/payments/{waiting['id']}")
        await expect(page.get_by_text("It is waiting for region us")).to_be_visible()
        await page.goto("about:blank")
        code, said = await eu.run(us, "verify")
        assert (code, "pass --alone" in said) == (1, True), said
        code, said = await eu.run(us, "verify", "--alone", "--wait", "60")
        assert code == 0, said

        await us.start()
        await eventually(us.is_ready, 240)
        assert (await load.pay(us, eu.accounts[0], Prefer="wait=60"))["status"] == "completed"
        code, said = await us.run(eu, "verify", "--wait", "120")
        assert code == 0, said
        load.stopping = True

    payments = await eventually(load.ended, 180)
    assert payments[waiting["id"]]["status"] == "completed"
    await check_balances(regions, load.sent, payments)
    await check_a_day_runs_once(regions, kafka)
    for command in (("rebuild", "readmodel"), ("verify", "--wait", "60")):
        code, said = await eu.run(us, *command)
        assert code == 0, said
    assert (await us.run(eu, "verify", "--wait", "60"))[0] == 0
    books = [await region.book() for region in regions]
    assert books[0]["currencies"] == books[1]["currencies"]
    assert books[0]["currencies"]["EUR"]["float"] == f"{6 * OPENING}.00"
    for region in regions:
        for service in SERVICES:
            assert await every_item(region.http[service], f"/v1/{service}/dead-letters") == []


async def check_balances(regions, sent, payments):
    expected = Counter({code: OPENING for region in regions for code in region.accounts})
    for body in sent:
        if (payment := payments[body["id"]])["status"] == "completed":
            expected[body["source"]] -= int(body["amount"])
            expected[body["destination"]] += int(body["amount"])
        else:
            assert payment["code"] in ("unknown_account", "insufficient_funds")
    actual, clearing = {}, []
    for region, peer in (regions, reversed(regions)):
        books = Books(region.http["ledger"])
        actual |= dict(zip(region.accounts, await books.balances(*region.accounts), strict=True))
        (owed,) = await books.balances(f"liability.clearing.{peer.name}.EUR")
        clearing.append(int(owed.replace(".", "")))
    assert actual == {code: f"{balance}.00" for code, balance in expected.items()}
    assert sum(clearing) == 0
    assert len({payment["reference"] for payment in payments.values()}) == len(payments)


async def check_a_day_runs_once(regions, kafka):
    """Both ledgers of each region are told to run it. A last journal marks the end."""
    for region in regions:
        days = [Days(Books(region.http[name])) for name in ("ledger", SECOND_LEDGER)]
        tomorrow = await days[0].today() + timedelta(1)
        await asyncio.gather(*(each.advance_to(tomorrow) for each in days))
        ok(await days[0].books.transfer(*region.accounts[:2], "0.01", kind="last"))
    seen = {}
    types = DAY_STARTED, JOURNAL_POSTED
    async with AsyncSubscription(kafka, new_id(), types, regions=REGIONS) as events:
        async for event in events:
            kind = "day" if event.type is DAY_STARTED else event.body.kind
            if kind in ("day", "interest", "last"):
                seen[event.body.region, event.id] = event.body.region, kind
            if sum(kind == "last" for _, kind in seen.values()) == len(regions):
                break
    each = {"day": 1, "interest": 3, "last": 1}
    assert Counter(seen.values()) == {(r, kind): n for r in REGIONS for kind, n in each.items()}
