"""One run: set up a bank, take random actions, bring it to rest, and judge what happened."""

import json
import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

from simulation import checks
from simulation.actions import (  # noqa: F401 - importing a module registers its actions
    WEIGHTS,
    counterparties,
    customers,
    disasters,
    files,
    finance,
    greedy,
    staff,
)
from simulation.bank import CAPITAL, DECIMALS, Bank
from simulation.caller import Finding
from simulation.history import read_history

STEPS = 70
_PRODUCTS = [
    ("daily", "deposit", "daily"),
    ("monthly", "deposit", "monthly"),
    ("personal", "loan", "monthly"),
]


class Run:
    """The seed fixes each choice. It does not fix the timing, on which later choices may depend."""

    def __init__(self, stack, seed, disaster=None):
        """`disaster` says whether the databases are lost. By default the seed decides."""
        self._disaster = disaster
        self.bank = Bank(stack, random.Random(f"simulation {seed}"))
        self.taken = Counter()
        self.history = None

    async def through(self, steps=STEPS):
        """Raises a `Finding` if the product broke a guarantee."""
        bank = self.bank
        async with bank.call.http:
            await _set_up(bank)
            for action in _plan(bank.dice, steps, self._disaster):
                self.taken[action.__name__] += 1
                await action(bank)
            await bank.settle()
            await self._judge(checks.OF_ANY_QUIET_MOMENT)
            await _wind_down(bank)
            await self._judge(checks.OF_THE_END)
            if faults := await bank.stack.verify():
                raise Finding(f"verify: {faults}")

    def save(self, path):
        """Every request with its answer, and the books as they were last judged."""
        kept = {"requests": self.bank.call.log} | (vars(self.history) if self.history else {})
        path.write_text(json.dumps(kept, default=lambda each: getattr(each, "__dict__", str(each))))

    async def _judge(self, chosen):
        self.history = await read_history(self.bank)
        if findings := [finding for check in chosen for finding in check(self.history)]:
            raise Finding("\n".join(findings))


def _plan(dice, steps, disaster):
    actions = sorted(WEIGHTS, key=lambda action: action.__name__)
    plan = dice.choices(actions, [WEIGHTS[action] for action in actions], k=steps)
    if dice.random() < 0.5 if disaster is None else disaster:
        backup, loss = sorted(dice.sample(range(steps), 2))
        plan.insert(loss, disasters.lose_the_databases)
        plan.insert(backup, disasters.back_up)
    return plan


async def _set_up(bank):
    bank.today = date.fromisoformat((await bank.call.get("ledger", "day"))["date"])
    await bank.call.must("ledger", "assets", id=None, code="GEM", decimals=DECIMALS["GEM"])
    for code, kind, cycle in _PRODUCTS:
        await bank.call.must(
            "ledger", "products", code=code, kind=kind, cycle=cycle, annual_rate="0.12"
        )
    floats = [("acquirer", "EUR", "2000"), ("bank", "EUR", "30000"), ("bank", "JPY", "900000")]
    codes = [*map(CAPITAL.format, DECIMALS), *(f"asset.float.{r}.{c}" for r, c, _ in floats)]
    await bank.call.must("ledger", "accounts/batch", id=None, accounts=[{"code": c} for c in codes])
    for each in floats:
        await staff.fund_a_float(bank, *each)
    for others in (("JPY", "GEM"), ("JPY",), (), ()):
        customer = (await staff.welcome_a_customer(bank)).customer
        for currency in others:
            await staff.fund(bank, await staff.open_account(bank, customer, currency), "2000")
    for (one, other), rate in staff.MARKET.items():
        for source, destination, its_rate in ((one, other, rate), (other, one, 1 / rate)):
            await staff.set_rate(bank, source, destination, its_rate)
            await staff.set_a_corridor(bank, (source, destination, None), enabled=True)
    for corridor in bank.dice.sample(staff.CORRIDORS, 2):
        await staff.set_a_corridor(bank, corridor, enabled=True)


async def _wind_down(bank):
    """Staff lift every freeze, collect what customers owe, and let a cycle of interest end."""
    for account in bank.accounts:
        for freeze in [*account.freezes] if not account.closed_on else ():
            await staff.unfreeze(bank, account, freeze)
    await bank.settle()
    open_accounts = {account.code: account for account in bank.accounts if not account.closed_on}
    for payment in await bank.call.items("payments", "payments", status="needs_attention"):
        if debtor := open_accounts.get(payment["source"]):
            await staff.fund(bank, debtor, f"{Decimal(payment['amount']) + 5000:f}")
    await bank.call.must("payments", "payments/replay", id=None)
    await bank.settle()
    next_month = (bank.today.replace(day=1) + timedelta(32)).replace(day=1)
    await bank.advance((next_month - bank.today).days)
    await bank.settle()
