"""The acquirer's own record of what it was asked, and of what really moved."""

from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Literal
from uuid import uuid4

from counterfoil.cli.sandbox.logbook import Logbook

Kind = Literal["charge", "payout", "refund"]


@dataclass
class Entry:
    """An operation, or with `status` "reversed" the undoing of the operation with its key."""

    key: str
    kind: Kind
    status: Literal["succeeded", "declined", "reversed"]
    amount: str
    currency: str
    at: float
    # A digest of the request, to tell a repeat from another use of its key.
    request: str = ""
    reason: str | None = None
    # For a refund, the key of its charge.
    charge: str | None = None
    # Whether a callback about it has still to be acknowledged.
    owed: bool = False
    id: str = field(default_factory=lambda: f"op_{uuid4().hex}")

    @property
    def change(self) -> Decimal:
        """What it did to the money that the acquirer holds for us."""
        if self.status == "declined":
            return Decimal(0)
        adds = (self.kind == "charge") != (self.status == "reversed")
        return Decimal(self.amount if adds else f"-{self.amount}")


class Book:
    def __init__(self, path: Path | None) -> None:
        self._logbook = Logbook(path, Entry)
        self.entries: dict[str, Entry] = {}
        # The latest operation with each key. There are more if a key was sent past its lifetime.
        self.operations: dict[str, Entry] = {}
        self._refunded: dict[str | None, Fraction] = {}
        for entry in self._logbook.read():
            self._index(entry)

    def save(self, entry: Entry) -> Entry:
        self._logbook.write(entry)
        self._index(entry)
        return entry

    def left_to_refund(self, key: str | None, currency: str) -> Fraction:
        charge = self.operations.get(key or "")
        if charge is None or (charge.kind, charge.currency) != ("charge", currency):
            return Fraction(0)
        return Fraction(charge.change) - self._refunded.get(key, 0)

    def _index(self, entry: Entry) -> None:
        fresh = entry.id not in self.entries
        self.entries[entry.id] = entry
        if fresh and entry.status != "reversed":
            self.operations[entry.key] = entry
        if fresh and entry.kind == "refund":
            # Decimal's sums keep only 28 digits.
            before = self._refunded.get(entry.charge, 0)
            self._refunded[entry.charge] = before - Fraction(entry.change)
