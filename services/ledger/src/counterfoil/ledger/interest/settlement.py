"""Works out an account's last interest, for its closing, without changing anything. No I/O.

The account is owed all that it has earned through yesterday, in whole minor units, less what its
interest journals have already given it. So it does not matter how far the day's run has come.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from fractions import Fraction

from counterfoil.ledger.interest import rules
from counterfoil.ledger.interest.model import Product
from counterfoil.ledger.interest.rules import PARTS, Terms


@dataclass(slots=True)
class Settlement:
    """How an accrual ends. `owed` and `unposted` are minor units, and the other two are parts."""

    account: int
    day: date
    owed: int
    # What had fallen due and had no journal yet. It is part of `owed`.
    unposted: int
    # What yesterday earned, if the day's run had not come to this account.
    earned: int
    # What backdated entries changed, less the fraction of a minor unit that is written off.
    restated: int


@dataclass
class Accrued:
    """An account's row of `accrual`, and its entries, as read under the writer's locks."""

    account: int
    counterpart: str
    product: Product
    since: date
    through: date
    posted: int
    accrued: int
    # By effective date, the net of the entries that the row has taken in, and of those since.
    absorbed: Counter[date] = field(default_factory=Counter)
    fresh: Counter[date] = field(default_factory=Counter)
    # The net of its interest journals, which are in neither.
    journalled: int = 0

    def note(self, day: date, net: int, is_interest: bool) -> None:
        """Take in an entry that the row has not seen."""
        if is_interest:
            self.journalled += net
        else:
            self.fresh[day] += net

    def settle(self, today: date) -> Settlement | None:
        """None for a reserve that awaits a day's run, as its interest depends on all deposits."""
        yesterday = today - timedelta(days=1)
        backdated = any(net and day <= self.through for day, net in self.fresh.items())
        backdated = backdated and self.since <= self.through
        if self.product.kind == "reserve" and (backdated or self.through < yesterday):
            return None
        terms, moved = Terms(self.product), Counter(self.absorbed)
        moved.update(self.fresh)
        posted, accrued = self.posted, self.accrued
        if backdated:
            was = rules.replay(self.absorbed, self.since, self.through, terms)
            now = rules.replay(moved, self.since, self.through, terms)
            posted, accrued = posted + now[0] - was[0], accrued + now[1] - was[1]
        earned = 0
        # A day turns only when the run of the one before has finished, so at most one is missing.
        if self.through < yesterday:
            balance = posted + sum(net for day, net in moved.items() if day <= yesterday)
            earned = max(balance, 0) * terms.on(yesterday)[0]
        total = posted + int(Fraction(accrued + earned, PARTS))
        restated = (total - self.posted) * PARTS - self.accrued - earned
        owed, unposted = total - self.journalled, self.posted - self.journalled
        return Settlement(self.account, today, owed, unposted, earned, restated)
