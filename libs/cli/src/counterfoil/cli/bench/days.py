"""Runs the days about a month's end, over accounts that all earn interest."""

import asyncio
import random
import time
from calendar import monthrange
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import psutil

from counterfoil.cli.bench.workloads import FLOAT, new_id
from counterfoil.cli.failure import Failure
from counterfoil.client.session import Request, Session

SMALL_ACCOUNTS = 1000

_A_BATCH = 1000
_PRODUCT = "bench_saver"


@dataclass
class Ran:
    """`peak_mb` is the ledger process's."""

    kind: str
    seconds: float
    peak_mb: int


class Days:
    def __init__(self, api: Session, ledger: psutil.Process) -> None:
        self._api = api
        self._ledger = ledger
        self.accounts = 0

    async def prepare(self, accounts: int, quiet_days: int) -> None:
        """Go to the right distance from a month's end, and open and fund this many in all."""
        day = await self._today()
        while monthrange(day.year, day.month)[1] - day.day != quiet_days + 1:
            day += timedelta(1)
        await self._post("/v1/day/advance", {"id": new_id(), "to": str(day)})
        if not self.accounts:
            terms = {"kind": "deposit", "annual_rate": "0.0365", "cycle": "monthly"}
            await self._post("/v1/products", {"id": new_id(), "code": _PRODUCT, **terms})
        for first in range(self.accounts, accounts, _A_BATCH):
            numbers = range(first, min(first + _A_BATCH, accounts))
            codes = [f"liability.customer.saver{number}.EUR" for number in numbers]
            opened = [{"code": code, "product": _PRODUCT} for code in codes]
            await self._post("/v1/accounts/batch", {"accounts": opened})
            await self._post("/v1/transfers/batch", {"transfers": list(map(_deposit, codes))})
        self.accounts = accounts

    async def run(self, quiet_days: int, say: Callable[[str], None]) -> list[Ran]:
        kinds = [
            "each with a new entry",
            *["accruing"] * quiet_days,
            "posting interest",
            "after posting",
        ]
        ran = []
        for kind in kinds:
            ran.append(await self._time(kind))
            say(f"A day over {self.accounts:,} accounts, {kind}: {ran[-1].seconds:.2f} s")
        return ran

    async def _time(self, kind: str) -> Ran:
        await self._post("/v1/seals", None)  # or the last day's would be timed with this one
        body = {"id": new_id(), "to": str(await self._today() + timedelta(1))}
        began, peak = time.perf_counter(), 0
        running = asyncio.ensure_future(self._post("/v1/day/advance", body))
        while not running.done():
            peak = max(peak, self._ledger.memory_info().rss)
            await asyncio.wait([running], timeout=0.05)
        running.result()
        return Ran(kind, time.perf_counter() - began, peak // 2**20)

    async def _today(self) -> date:
        return date.fromisoformat((await self._api.get("ledger", "/v1/day", dict))["date"])

    async def _post(self, path: str, body: Mapping[str, object] | None) -> None:
        said = await self._api.call(Request("ledger", "POST", path, body, unhurried=True), dict)
        if refused := [each for each in said.get("results", ()) if each.get("code")]:
            raise Failure(f"{path} refused an item: {refused[0]}")


def _deposit(code: str) -> dict[str, str]:
    """Enough to earn a cent a day."""
    amount = f"{random.randint(100, 99_999)}.{random.randint(0, 99):02}"
    return {"id": new_id(), "debit": FLOAT, "credit": code, "amount": amount}
