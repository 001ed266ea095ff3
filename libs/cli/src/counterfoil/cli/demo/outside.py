"""The demo's money that crosses a rail. Its rate is made up."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from counterfoil.client import AsyncClient, NewFee, Outsider, errors, id_for, new_id
from counterfoil.client.answers import CustomerAccount
from counterfoil.common.money import format_amount

log = logging.getLogger(__name__)

_FLOATS = {"acquirer.EUR": "20000.00", "bank.KES": "500000000.00"}
_CARD = Outsider("acquirer", "tok_demo_card")
_IN_KENYA = Outsider("bank", "0123456789", "Demo payee", bank="DEMOKEN0")
_FEES = (
    NewFee("revenue.fee.corridor.EUR", fixed="0.50"),
    NewFee("revenue.fee.exchange.EUR", percent="1.5"),
)


@dataclass
class Outside:
    client: AsyncClient
    sandbox: httpx.AsyncClient
    sftp_folder: Path
    euros: list[CustomerAccount]

    async def run(self) -> None:
        await self._set_up()
        await self._set_rate()
        await asyncio.gather(
            _every(30, self._set_rate),
            _every(3, self._charge),
            _every(2, self._remit),
            _every(3, self._pay_in),
            _every(60, self._make_trouble),
            _every(60, self._drop_salaries),
        )

    async def _set_up(self) -> None:
        for name, amount in _FLOATS.items():
            ends = f"asset.float.{name}", f"equity.capital.{name.partition('.')[2]}"
            for code in ends:
                await self.client.accounts.open(code)
            await self.client.journals.transfer(*ends, amount, id=id_for(f"demo/float/{name}"))
        id = id_for("demo/corridor")
        await self.client.corridors.set("EUR", "KES", rail="bank", fees=_FEES, id=id)

    async def _set_rate(self) -> None:
        rate = format_amount(139_80 + random.randint(-50, 50), 2)
        until = datetime.now(UTC) + timedelta(minutes=5)
        await self.client.rates.set("EUR", "KES", rate, valid_until=until, spread_percent="0.5")

    async def _charge(self) -> None:
        charge = await self.client.payments.pay(_CARD, self._anyone().code, _euros())
        if charge.status == "completed" and random.random() < 0.1:
            await self.client.payments.refund(charge.id, wait=0)

    async def _remit(self) -> None:
        source = self._anyone().code
        quote = await self.client.quotes.create(source, _IN_KENYA, _euros(), currency="KES")
        if quote.status == "open":
            await self.client.payments.execute(quote.id, wait=0)

    async def _pay_in(self) -> None:
        money = {"account": self._anyone().account_number, "amount": _euros(), "currency": "EUR"}
        await self._tell("bank/pay-in", money)

    async def _make_trouble(self) -> None:
        for name in ("acquirer", "bank"):
            coming = random.sample(["refuse", "return", "accept", "accept"], 4)
            await self._tell(f"{name}/script", {"coming": coming})

    async def _drop_salaries(self) -> None:
        employer, *staff = random.sample(self.euros, 6)
        message = f"salaries-{new_id()[-12:]}"
        rows = ["source,destination,amount,currency,remittance,message id"]
        rows += [f"{employer.code},{each.code},{_euros()},EUR,Salary,{message}" for each in staff]
        rows.append(f"Count,{len(staff)}")
        (self.sftp_folder / "inbox" / f"{message}.csv").write_text("\n".join(rows) + "\n")

    async def _tell(self, path: str, body: object) -> None:
        (await self.sandbox.post(f"/v1/sandbox/{path}", json=body)).raise_for_status()

    def _anyone(self) -> CustomerAccount:
        return random.choice(self.euros)


def _euros() -> str:
    return format_amount(random.randint(10_00, 80_00), 2)


async def _every(seconds: float, act: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await act()
        except (errors.CounterfoilError, httpx.HTTPError) as error:
            # Someone trying the demo may have killed a process, or changed the corridor.
            log.warning("The demo could not %s: %r", act.__name__.replace("_", " ").strip(), error)
        await asyncio.sleep(seconds * random.uniform(0.5, 1.5))
