"""What the people in the simulation know, and what their actions share."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

from simulation.caller import Caller, Finding, until

DECIMALS = {"EUR": 2, "JPY": 0, "GEM": 0}
CAPITAL = "equity.capital.{}"


@dataclass
class Customer:
    id: str
    name: str
    erased: bool = False


@dataclass
class Account:
    code: str
    number: str
    iban: str
    customer: Customer
    product: str | None
    opened_on: date
    closed_on: date | None = None
    # The scope of each freeze in force, by the id of its request.
    freezes: dict[str, str] = field(default_factory=dict)
    ever_frozen: bool = False

    @property
    def currency(self):
        return self.code.rpartition(".")[2]

    @property
    def status(self):
        if self.closed_on:
            return "closed"
        if not self.freezes:
            return "open"
        return "frozen" if "all" in self.freezes.values() else "frozen_debits"


@dataclass
class Instruction:
    """One thing that somebody asked to have paid, however often and by whichever interface.

    `destination` is None for a payout, and `source` is None for a charge. A file's line has no
    `payment`, and is known by its amount, which no other line has.
    """

    source: str | None
    destination: str | None
    amount: str
    asked_at: float
    payment: str | None = None
    rail: str | None = None
    payee: str | None = None
    quote: dict | None = None
    # Why it must not be carried out, if the simulation knows of a reason.
    forbidden: str | None = None


class Bank:
    def __init__(self, stack, dice):
        self.stack, self.dice, self.call = stack, dice, Caller(stack, dice)
        self.today = None
        self.accounts, self.instructions, self.loans = [], [], []
        self.files = []
        # The rails that are scripted to turn everything away.
        self.outages = set()
        self._serial = 0

    def serial(self):
        self._serial += 1
        return self._serial

    def account(self, currency="EUR", but=None, usable=False):
        """Usually an open account, but now and then one that is frozen or closed."""
        fitting = [a for a in self.accounts if a.currency == currency and a is not but]
        preferred = [a for a in fitting if a.status == "open"]
        anyone = not usable and self.dice.random() < 0.2
        return self.dice.choice(fitting if anyone or not preferred else preferred)

    def amount(self, currency="EUR", most=300):
        """Often one of the smallest amounts, since that is where rounding matters."""
        places = DECIMALS[currency]
        tiny = self.dice.random() < 0.25
        units = self.dice.randint(1, 3 if tiny else most * 10**places)
        return f"{Decimal(units).scaleb(-places):f}"

    async def pay(self, instruction, path="payments", wait=None, **body):
        """Ask for a payment, and note the instruction if it is accepted."""
        wait = not self.outages and (self.dice.random() < 0.6 if wait is None else wait)
        exchange = await self.call.post("payments", path, wait=wait, **body)
        if exchange.accepted:
            instruction.payment = exchange.body["id"]
            # A payment that is still pending may yet find its account unfrozen.
            if exchange.answer["status"] == "pending" and instruction.forbidden == "frozen":
                instruction.forbidden = None
            self.instructions.append(instruction)
        return exchange

    def obstacle(self, source=None, destination=None):
        """Why money cannot now move between these accounts."""
        statuses = [source and source.status, destination and destination.status]
        if "closed" in statuses:
            return "closed"
        return "frozen" if statuses[0] == "frozen_debits" or "frozen" in statuses else None

    async def script(self, rail, usual="accept", coming=()):
        await self.call.must(
            "sandbox", f"sandbox/{rail}/script", id=None, usual=usual, coming=coming
        )
        self.outages.discard(rail)
        if usual == "down":
            self.outages.add(rail)

    async def record(self, rail):
        return (await self.call.get("sandbox", f"sandbox/{rail}/record"))["items"]

    async def payment(self, id):
        return await self.call.get("payments", f"payments/{id}")

    async def balance(self, account):
        return await self.call.get("ledger", f"accounts/{account.code}")

    async def advance(self, days):
        self.today += timedelta(days)
        await self.call.must("ledger", "day/advance", to=str(self.today))

    async def settle(self):
        """End the outages, and wait for all that can end without a person's decision."""
        for rail in [*self.outages]:
            await self.script(rail)
        under_way = []

        async def is_quiet():
            under_way[:] = await self._under_way()
            return not under_way

        try:
            await until(is_quiet, "the bank has not come to rest")
        except Finding as stall:
            raise Finding(f"{stall}: {under_way}") from None

    async def _under_way(self):
        if owed := [entry for entry in await self.record("acquirer") if entry["owed"]]:
            return owed
        if files := await self.call.items("payments", "files", status="paying"):
            return files
        came_in = [entry for entry in await self.record("bank") if entry["kind"] != "paid"]
        payments = await self.call.items("payments", "payments")
        if parked := [payment for payment in payments if payment["code"] == "outcome_unknown"]:
            await self.call.must("payments", "payments/replay", id=None, code="outcome_unknown")
            return parked
        # Money that the bank has only announced may stay pending for good.
        pending = [p for p in payments if p["status"] == "pending"]
        if pending := [p for p in pending if p["kind"] != "incoming" or p["journals"]]:
            return pending
        heard = [p for p in payments if p["rail"] == "bank" and p["kind"] in ("incoming", "return")]
        return came_in if sum(bool(p["journals"]) for p in heard) < len(came_in) else []

    async def expect_no_change_if_refused(self, request):
        """Guarantee 12. `request` is awaited, and gives an exchange."""
        before = await self._books()
        exchange = await request
        if not exchange.accepted and (after := await self._books()) != before:
            changes = sorted(after - before)
            raise Finding(f"12: {exchange.path} was refused as {exchange.refusal}, yet {changes}")
        return exchange

    async def _books(self):
        """All that a refused request could change, less what payments under way go on doing."""
        journals = await self.call.items("ledger", "journals")
        accounts = await self.call.items("ledger", "accounts", prefix="liability.customer.")
        customers = await self.call.items("customers", "customers")
        return {
            *((j["kind"], j["id"]) for j in journals if j["owner"] != "payments"),
            *((account["code"], account["status"]) for account in accounts),
            *((customer["id"], customer["name"]) for customer in customers),
        }
