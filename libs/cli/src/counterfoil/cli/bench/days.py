"""Runs the days about a month's end, over accounts that all earn interest."""

import random
from calendar import monthrange
from datetime import date, timedelta

from counterfoil.cli.bench import usage
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import new_id
from counterfoil.cli.failure import Failure

_SMALL_ACCOUNTS = 1000
_PRODUCT = "bench_saver"


async def measure(rig: Rig) -> None:
    """The relay is stopped while days run. Memory is the ledger process's."""
    samples, opened = Samples(rig.say), 0
    accruing = ["accruing"] * min(rig.plan.rounds, 20)
    kinds = ["each with a new entry", *accruing, "posting interest", "after posting"]
    terms = {"code": _PRODUCT, "kind": "deposit", "annual_rate": "0.0365", "cycle": "monthly"}
    await rig.ask("ledger", "POST", "/v1/products", {"id": new_id(), **terms})
    for accounts in (_SMALL_ACCOUNTS, rig.plan.day_accounts):
        rig.say(f"Opening and funding {accounts:,} accounts that earn interest")
        await _go_before_months_end(rig, len(accruing) + 1)
        codes = map(saver, range(opened, accounts))
        await rig.open_accounts(codes, _earns_a_cent_a_day, product=_PRODUCT)
        opened = accounts
        await rig.recount()
        await rig.rest()
        await _run(rig, samples, accounts, kinds)
    rig.results.rates += samples.medians()


def saver(number: int) -> str:
    return f"liability.customer.saver{number}.EUR"


async def _run(rig: Rig, samples: Samples, accounts: int, kinds: list[str]) -> None:
    async with rig.ledger_alone():
        await rig.baseline(samples)
        for kind in kinds:
            await rig.do_chores()  # or the last day's would be timed with this one
            tomorrow = await rig.today() + timedelta(1)
            ran = await usage.watch(rig.process("ledger"), _advance(rig, tomorrow))
            name = f"Ledger alone: a day over {accounts:,} accounts, {kind}"
            samples.add(name, accounts / ran.seconds, peak_mb=ran.peak_mb)
        before = rig.journals
        await rig.recount()
        if (paid := rig.journals - before) != accounts:
            raise Failure(f"Of {accounts:,} accounts, {paid:,} were paid interest.")


async def _go_before_months_end(rig: Rig, days: int) -> None:
    day = await rig.today()
    while monthrange(day.year, day.month)[1] - day.day != days:
        day += timedelta(1)
    await _advance(rig, day)


async def _advance(rig: Rig, to: date) -> None:
    await rig.ask("ledger", "POST", "/v1/day/advance", {"id": new_id(), "to": str(to)})


def _earns_a_cent_a_day() -> str:
    return f"{random.randint(100, 99_999)}.{random.randint(0, 99):02}"
