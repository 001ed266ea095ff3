"""Imports a long history, and times the commands that handle whole books."""

import random
from datetime import date, timedelta
from pathlib import Path

from counterfoil.cli.bench import usage
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, TRANSFER_BATCHES

SMALL, LARGE = "asset.float.small.EUR", "asset.float.large.EUR"
SMALL_ENTRIES = 1000
_FIRST_DAY, _DAYS = date(2020, 1, 1), 1000


async def measure(rig: Rig) -> None:
    samples, file = Samples(rig.say), rig.folder / "history.csv"
    _write(file, rig.plan.journals)
    count = rig.plan.journals + SMALL_ENTRIES
    await rig.baseline(samples)
    took = await _time(rig, samples, "Import, whole stack running", count, "import", str(file))
    rig.journals += count
    shown = took + await rig.until_shown() + await rig.do_chores()
    samples.add("Import, until sealed and on the dashboard", count / shown)
    await rig.baseline(samples)
    for form, name in (("CSV", "export"), ("Beancount", "books.beancount")):
        to = str(rig.folder / name)
        await _time(rig, samples, f"Export to {form}", rig.journals, "export", to)
    rig.results.large_account_entries = rig.plan.journals
    rig.results.rates += samples.medians()


async def rebuild(rig: Rig) -> None:
    """On the books as they are, or filled with transfers to the plan's size."""
    batches = range(rig.journals, rig.plan.journals, TRANSFER_BATCHES.items)
    await rig.send(TRANSFER_BATCHES, (TRANSFER_BATCHES.request() for _ in batches))
    samples, journals = Samples(rig.say), rig.journals
    for _ in rig.rounds():
        await rig.baseline(samples)
        await _time(rig, samples, "Rebuild of the read model", journals, "rebuild", "readmodel")
        await _time(rig, samples, "Verify", journals, "verify", "--wait", str(PATIENCE))
    rig.results.rates += samples.medians()


def some_day() -> date:
    """Of the history, with many days after it."""
    return _FIRST_DAY + timedelta(random.randrange(_DAYS * 4 // 5))


async def _time(rig: Rig, samples: Samples, name: str, journals: int, *arguments: str) -> float:
    ran = await usage.command(rig, *arguments)
    samples.add(name, journals / ran.seconds, peak_mb=ran.peak_mb)
    return ran.seconds


def _write(path: Path, journals: int) -> None:
    """All but a thousand are on one account. They span 1,000 days, and one in ten is backdated."""
    small_every = journals // SMALL_ENTRIES + 1
    total = journals + SMALL_ENTRIES
    with path.open("w") as file:
        file.write("date,debit,credit,amount\n")
        for number in range(total):
            today = number * _DAYS // total
            day = _FIRST_DAY + timedelta(
                random.randint(0, today) if random.random() < 0.1 else today
            )
            small = number % small_every == 0 and number // small_every < SMALL_ENTRIES
            amount = f"{random.randint(1, 999)}.{random.randrange(100):02}"
            file.write(f"{day},{SMALL if small else LARGE},{random.choice(ACCOUNTS)},{amount}\n")
