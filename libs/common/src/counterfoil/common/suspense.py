"""Splits the balance of `liability.suspense.<currency>` into what we owe and what we are owed.

The account pools many people's money. One customer's waiting 100 and another's unpaid chargeback
of 100 leave it at zero, although we owe 100. So its entries are grouped into cases by their
journal's `operation_id`, and a case that is in debit is never set against one that is in credit.
The corrections of a reconciliation break are a case too, as they book money that moved at the bank.

An entry that belongs to no case, such as a manual journal's, is taken to settle what stands on the
other side: a credit pays off unpaid cases, and a debit pays out waiting ones.
"""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from counterfoil.common.chart import SUSPENSE_PREFIX, currency_of
from counterfoil.common.ids import UUID, derive_id
from counterfoil.common.messages.proposals import BREAK_REFERENCE


def is_pooled(code: str) -> bool:
    """Whether this is the suspense account that payments uses for a currency."""
    return code == SUSPENSE_PREFIX + currency_of(code)


class CaseKeys(Struct, gc=False):
    """The keys of a journal's metadata that tie it to a case."""

    # The journal settles that case, and is no case itself.
    clears: str | None = None
    # The id of the payment whose case the journal belongs to.
    parent_payment: str | None = None
    # It may name a reconciliation break.
    reference: str | None = None


def case_of(operation_id: str | None, kind: str, keys: CaseKeys, change: int) -> str | None:
    """A refund that debits suspense sends back money that another payment left there."""
    if keys.clears or (kind == "refund" and change < 0):
        return None
    if not operation_id and (named := re.fullmatch(BREAK_REFERENCE, keys.reference or "")):
        return derive_id("break", str(int(named[1])))
    parent = keys.parent_payment
    return parent if parent and UUID.fullmatch(parent) else operation_id


@dataclass(slots=True)
class Suspense:
    """The account after some of its entries, in minor units. Credits are positive."""

    balance: int = 0
    # What we are owed. It is never less than the account's debit balance.
    unpaid: int = 0
    # The balances of the cases that further entries may belong to.
    cases: dict[str, int] = field(default_factory=dict)

    @property
    def waiting(self) -> int:
        """What we owe."""
        return self.balance + self.unpaid

    @property
    def netted(self) -> int:
        """How much of each side the balance hides."""
        return min(self.waiting, self.unpaid)

    def post(self, case: str | None, change: int) -> None:
        self.balance += change
        if case is None:
            self.unpaid -= max(change, 0)
        else:
            before = self.cases.pop(case, 0)
            if after := before + change:
                self.cases[case] = after
            self.unpaid += max(-after, 0) - max(-before, 0)
        self.unpaid = max(self.unpaid, -self.balance, 0)
