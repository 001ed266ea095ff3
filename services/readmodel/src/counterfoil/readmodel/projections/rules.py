"""Folds one batch of events into the rows that it touches, and the changes to the sums."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from counterfoil.common.chart import (
    CLEARING_PREFIX,
    CUSTOMER_PREFIX,
    FLOAT_PREFIX,
    FX_PREFIX,
    LOAN_PREFIX,
    RESERVE_PREFIX,
    SUSPENSE_PREFIX,
    currency_of,
    normal_side,
    type_of,
)
from counterfoil.common.messages.customers import CustomerChanged
from counterfoil.common.messages.ledger import AccountOpened, Change, EpochStarted
from counterfoil.common.money import format_amount, parse_written
from counterfoil.common.suspense import case_of, is_pooled
from counterfoil.readmodel.projections.model import (
    Balance,
    Journal,
    Payment,
    PaymentSeen,
    SuspenseEntry,
)

_PARTS = {FLOAT_PREFIX: "float", LOAN_PREFIX: "loan", RESERVE_PREFIX: "reserve", FX_PREFIX: "fx"}
# The total of what the cases in suspense hide from each other.
NETTED_IN_SUSPENSE = "overdrawn.suspense"


def accounts_in(events: Iterable[object]) -> set[str]:
    codes: set[str] = set()
    for event in events:
        if isinstance(event, Journal):
            codes.update([entry.account for entry in event.entries])
        elif isinstance(event, AccountOpened):
            codes.add(event.code)
        elif isinstance(event, Change):
            codes.add(event.account)
    return codes


def contributions(code: str, posted: int, held: int) -> list[tuple[str, int]]:
    """The totals that an account counts towards, and by how much.

    Deposits are kept apart from the other liabilities, so that the busiest accounts touch only two.
    """
    if code.startswith(CUSTOMER_PREFIX):
        return [("deposit", posted), ("held", held)]
    type = type_of(code)
    if type == "liability":
        return [(type, posted), ("held", held)]
    for prefix, part in _PARTS.items():
        if code.startswith(prefix):
            return [(type, posted), (part, posted)]
    return [(type, posted)]


def overdraft(code: str, before: int, after: int) -> list[tuple[str, int]]:
    """The total of balances below zero that a change to an account moves, and by how much.

    Each clearing account has a total of its own, as those between regions cancel in the whole bank.
    """
    if not (change := min(before, 0) - min(after, 0)):
        return []
    if code.startswith(CUSTOMER_PREFIX):
        return [("overdrawn.deposit", change)]
    if code.startswith(CLEARING_PREFIX):
        return [(f"overdrawn.clearing.{code.split('.')[2]}", change)]
    if type_of(code) == "liability":
        return [("overdrawn.liability", change)]
    if code.startswith((FLOAT_PREFIX, LOAN_PREFIX, RESERVE_PREFIX)):
        return [(f"overdrawn.{code.split('.')[1]}", change)]
    return []


@dataclass
class Fold:
    # The stored rows that the events touch.
    balances: dict[str, Balance]
    payments: dict[str, PaymentSeen]
    # What changed. Accounts map to what they had posted and held before.
    changed_accounts: dict[str, tuple[int, int]] = field(default_factory=dict)
    changed_payments: set[str] = field(default_factory=set)
    customers: set[str] = field(default_factory=set)
    epochs: list[EpochStarted] = field(default_factory=list)
    tallies: Counter[str] = field(default_factory=Counter)
    # By the second in which it was recorded, and its series.
    trend: Counter[tuple[int, str]] = field(default_factory=Counter)

    # By currency, the new entries of its suspense account and the change in what they hide.
    suspense: dict[str, list[SuspenseEntry]] = field(default_factory=dict)
    netted: Counter[str] = field(default_factory=Counter)
    # Whether an account may have been below zero before or after the current journal.
    _may_be_overdrawn: bool = False

    def apply(self, event: object) -> None:
        if isinstance(event, Journal):
            self._journal(event)
        elif isinstance(event, Payment):
            self._payment(event)
        elif isinstance(event, AccountOpened):
            zero = format_amount(0, event.decimals)
            self.tallies["accounts"] += self._see(event.code, 0, zero, zero)
        elif isinstance(event, Change):
            self._see(event.account, event.version, event.posted, event.held)
        elif isinstance(event, CustomerChanged):
            self.customers.add(event.id)
        elif isinstance(event, EpochStarted):
            self.epochs.append(event)

    def totals(self) -> Counter[tuple[str, str, int]]:
        """The change in each total, by currency, heading and decimals."""
        # Customers' accounts all count alike, so they are summed first.
        moved: dict[tuple[str, int], list[int]] = defaultdict(lambda: [0, 0])
        changes: Counter[tuple[str, str, int]] = Counter()
        for code, (posted, held) in self.changed_accounts.items():
            now = self.balances[code]
            if posted < 0 or now.posted < 0:
                for heading, change in overdraft(code, posted, now.posted):
                    changes[currency_of(code), heading, now.decimals] += change
            alike = (
                CUSTOMER_PREFIX + currency_of(code) if code.startswith(CUSTOMER_PREFIX) else code
            )
            sums = moved[alike, now.decimals]
            sums[0] += now.posted - posted
            sums[1] += now.held - held
        for (code, decimals), (posted, held) in moved.items():
            for heading, change in contributions(code, posted, held):
                changes[currency_of(code), heading, decimals] += change
        for currency, change in self.netted.items():
            decimals = self.balances[SUSPENSE_PREFIX + currency].decimals
            changes[currency, NETTED_IN_SUSPENSE, decimals] += change
        return changes

    def add_netted(self, currency: str, second: int, change: int) -> None:
        if change:
            self.netted[currency] += change
            self.trend[second, f"{currency}.{NETTED_IN_SUSPENSE}"] += change

    def _journal(self, journal: Journal) -> None:
        self._may_be_overdrawn = False
        unseen = [self._see(e.account, e.version, e.balance, e.held) for e in journal.entries]
        if not unseen[0]:
            return
        second = int(journal.recorded_at.timestamp())
        self._count("journals", second, 1)
        # Most journals are among customers, and so move no total.
        among_customers = all(e.account.startswith(CUSTOMER_PREFIX) for e in journal.entries)
        if among_customers and not self._may_be_overdrawn:
            return
        for entry in journal.entries:
            code, units = entry.account, parse_written(entry.amount)[0]
            signed = units if entry.direction == normal_side(code) else -units
            currency, after = currency_of(code), parse_written(entry.balance)[0]
            moved = contributions(code, signed, 0) + overdraft(code, after - signed, after)
            for heading, change in moved:
                self.trend[second, f"{currency}.{heading}"] += change
            if is_pooled(code):
                case = case_of(journal.operation_id, journal.kind, journal.metadata, signed)
                pooled = SuspenseEntry(entry.version, second, case, signed, after)
                self.suspense.setdefault(currency, []).append(pooled)

    def _count(self, name: str, second: int, change: int) -> None:
        self.tallies[name] += change
        self.trend[second, name] += change

    def _see(self, code: str, version: int, posted: str, held: str) -> bool:
        units, decimals = parse_written(posted)
        balance = self.balances.get(code)
        if balance is None:
            balance = self.balances[code] = Balance(decimals)
        if decimals != balance.decimals:
            raise ValueError(f"{code} has {balance.decimals} decimals, not {decimals}")
        before = balance.posted, balance.held
        if units < 0 or balance.posted < 0 or version != balance.version + 1:
            self._may_be_overdrawn = True
        unseen = balance.see(version, units, parse_written(held)[0])
        if unseen:
            self.changed_accounts.setdefault(code, before)
        return unseen

    def _payment(self, payment: Payment) -> None:
        seen = self.payments.get(payment.id)
        if seen and payment.version <= seen.version:
            return
        second = int(payment.created_at.timestamp())
        if seen:
            self._count(f"payments.{seen.status}", second, -1)
        self._count(f"payments.{payment.status}", second, 1)
        self.payments[payment.id] = PaymentSeen(
            payment.version, payment.status, seen.place if seen else None
        )
        self.changed_payments.add(payment.id)
