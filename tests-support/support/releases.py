"""Runs other releases on one local stack, and drives them only through what is public."""

import io
import shutil
import subprocess
import tarfile
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date, timedelta
from pathlib import Path

from counterfoil.cli.stack.services import EVERY
from counterfoil.common.database import connected
from support.basics import eventually, every_item, new_id, ok
from support.paying import WAIT, soon

RELEASED = "6574eccb35943b9a7d10b35a523c7f8fd5202e2a"
ROOT = Path(__file__).parents[2]
FLOAT = "asset.float.bank.EUR"
PAYEE = {"rail": "bank", "account": "DE89370400440532013000", "name": "Würth"}


def source_of(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit, "libs", "services"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def copy_of_today(folder):
    for part in ("libs", "services"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("tests"))
    return folder


class Bank:
    """What the releases have written so far, and so what the next one has to show."""

    def __init__(self, stack, *flags):
        self.stack, self.flags = stack, flags
        self.answers, self.records, self.unfinished = [], {}, []

    def use(self, source):
        self.stack.variables["PYTHONPATH"] = ":".join(map(str, source.glob("*/*/src")))
        where = "import counterfoil.ledger as it; print(it.__file__)"
        python = self.stack.program.with_name("python")
        loaded = subprocess.check_output([python, "-c", where], env=self.stack.variables, text=True)
        assert loaded.startswith(str(source))

    @asynccontextmanager
    async def run_by(self, source):
        self.use(source)
        self.stack.up("--sandbox", *self.flags)
        async with AsyncExitStack() as clients:
            self.http = {
                name: await clients.enter_async_context(self.stack.client(name))
                for name in ("ledger", "payments", "customers")
            }
            yield

    async def post(self, service, path, wait=True, **body):
        body = body if path == "accounts" else {"id": new_id()} | body
        response = await self.http[service].post(
            f"/v1/{path}", json=body, headers=WAIT if wait else {}
        )
        assert response.status_code < 500, f"{path}: {response.text}"
        self.answers.append((service, path, body, response.json()))
        return response.json()

    async def write(self):
        own = new_id()[:8]
        saver, personal = f"saver-{own}", f"personal-{own}"
        for code, kind in ((saver, "deposit"), (personal, "loan")):
            await self.post(
                "ledger", "products", code=code, kind=kind, annual_rate="0.365", cycle="daily"
            )
        await self.post("ledger", "accounts", code=FLOAT)
        who = (await self.post("customers", "customers", name="Zoë", email="zoe@example.com"))["id"]
        mina, omar, yen = [
            (await self.post("customers", f"customers/{who}/accounts", **terms))["code"]
            for terms in (
                {"currency": "EUR", "product": saver},
                {"currency": "EUR"},
                {"currency": "JPY"},
            )
        ]
        await self._write_books(mina, omar)
        await self._write_payments(mina, omar, yen)
        loan = {"destination": omar, "product": personal, "amount": "5.00"}
        self.stack.verify()  # which also waits for the read model, on whose figures it is lent
        assert (await self.post("customers", f"customers/{who}/loans", **loan))[
            "status"
        ] == "paid_out"
        today = date.fromisoformat(ok(await self.http["ledger"].get("/v1/day"))["date"])
        await self.post("ledger", "day/advance", to=str(today + timedelta(days=1)))
        self.ends = {"source": mina, "destination": omar}

    async def _write_books(self, mina, omar):
        refused = await self.post("ledger", "transfers", debit=mina, credit=omar, amount="1.00")
        assert refused["code"] == "insufficient_funds"
        await self.post("ledger", "transfers", debit=FLOAT, credit=mina, amount="1000.00")
        moved = {"debit": mina, "credit": omar, "amount": "2.00", "metadata": {"why": "rent"}}
        await self.post(
            "ledger", f"journals/{(await self.post('ledger', 'transfers', **moved))['id']}/reversal"
        )
        await self.post("ledger", "batches", journals=[moved, moved])
        holds = [await self.post("ledger", "holds", account=mina, amount="3.00") for _ in range(3)]
        await self.post("ledger", f"holds/{holds[0]['id']}/capture", credit=omar)
        await self.post("ledger", f"holds/{holds[1]['id']}/release")
        await self.post("ledger", f"accounts/{omar}/floor", floor="-1.00")

    async def _write_payments(self, mina, omar, yen):
        pair = {"source_currency": "EUR", "destination_currency": "JPY"}
        await self.post("payments", "corridors", **pair, fees=[])
        await self.post("payments", "rates", **pair, rate="160.5", valid_until=soon(hours=1))
        quote = await self.post("payments", "quotes", source=mina, destination=yen, amount="7.00")
        made = [
            await self.post("payments", "payments", **request)
            for request in (
                {"source": mina, "destination": omar, "amount": "10.00"},
                {"source": mina, "payee": PAYEE, "amount": "20.00"},
                {"quote": quote["id"]},
                {"source": omar, "destination": mina, "amount": "9999.00"},
            )
        ]
        made.append(await self.post("payments", f"payments/{made[0]['id']}/refunds", amount="4.00"))
        assert [p["status"] for p in made] == [*["completed"] * 3, "failed", "completed"]

    async def die_with_work_undone(self):
        """The relay is kept from payments' outbox, and then every process is killed."""
        self.records = await self._read()
        async with connected(self.stack.status["databases"]["payments"], "payments") as payments:
            await payments.execute("REVOKE SELECT ON outbox FROM counterfoil_relay")
            self.unfinished = [
                await self.post("payments", "payments", wait=False, **request, amount="1.00")
                for request in (self.ends, {"source": self.ends["source"], "payee": PAYEE})
            ]
            services = [name for name in ("services", *EVERY, "sandbox") if self.stack.live(name)]
            self.stack.down(9)
            for name in services:
                self.stack.live(name).kill()
            await eventually(lambda: not any(map(self.stack.live, services)))
            await payments.execute("GRANT SELECT ON outbox TO counterfoil_relay")
            assert await payments.fetch("SELECT FROM outbox")
            assert len(await payments.fetch("SELECT FROM payment WHERE status = 'pending'")) == 2

    async def check(self):
        now = await self._read()
        assert len(self.records) > 15
        for id, record in self.records.items():
            assert _holds(now[id], record), (now[id], record)
        for service, path, body, first in self.answers:
            again = await self.http[service].post(f"/v1/{path}", json=body)
            if "title" in first:
                assert again.json()["code"] == first["code"]
            else:
                assert again.status_code == 200, f"{path}: {again.text}"
        for payment in self.unfinished:

            async def completed(id=payment["id"]):
                return (
                    ok(await self.http["payments"].get(f"/v1/payments/{id}"))["status"]
                    == "completed"
                )

            await eventually(completed)
        self.stack.verify()

    async def _read(self):
        lists = {"ledger": "journals", "payments": "payments", "customers": "customers"}
        return {
            item["id"]: item
            for service, name in lists.items()
            for item in await every_item(self.http[service], f"/v1/{name}")
        }


def _holds(now, before):
    """A later release may add fields, and must keep every field that was there."""
    if isinstance(before, dict):
        return all(name in now and _holds(now[name], value) for name, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(_holds, now, before))
    return now == before
