"""Folds one batch of events into the rows that it touches, and the changes to the sums."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from counterfoil.common.chart import (
    CUSTOMER_PREFIX,
    FLOAT_PREFIX,
    FX_PREFIX,
    LOAN_PREFIX,
    RESERVE_PREFIX,
    currency_of,
    normal_side,
    type_of,
)
from counterfoil.common.messages.customers import CustomerChanged
from counterfoil.common.messages.ledger import AccountOpened, Change, EpochStarted
from counterfoil.common.money import format_amount, parse_written
from counterfoil.readmodel.projections.model import Balance, Journal, Payment, PaymentSeen

_PARTS = {FLOAT_PREFIX: "float", LOAN_PREFIX: "loan", RESERVE_PREFIX: "reserve", FX_PREFIX: "fx"}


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
        for code, (posted, held) in self.changed_accounts.items():
            now = self.balances[code]
            alike = (
                CUSTOMER_PREFIX + currency_of(code) if code.startswith(CUSTOMER_PREFIX) else code
            )
            sums = moved[alike, now.decimals]
            sums[0] += now.posted - posted
            sums[1] += now.held - held
        changes: Counter[tuple[str, str, int]] = Counter()
        for (code, decimals), (posted, held) in moved.items():
            for heading, change in contributions(code, posted, held):
                changes[currency_of(code), heading, decimals] += change
        return changes

    def _journal(self, journal: Journal) -> None:
        unseen = [self._see(e.account, e.version, e.balance, e.held) for e in journal.entries]
        if not unseen[0]:
            return
        second = int(journal.recorded_at.timestamp())
        self._count("journals", second, 1)
        # Most journals are among customers, and so move no total.
        if all(entry.account.startswith(CUSTOMER_PREFIX) for entry in journal.entries):
            return
        for entry in journal.entries:
            code, units = entry.account, parse_written(entry.amount)[0]
            signed = units if entry.direction == normal_side(code) else -units
            for heading, change in contributions(code, signed, 0):
                self.trend[second, f"{currency_of(code)}.{heading}"] += change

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
