"""What journals and batches are made of.

A batch gives an id to each item that has none, on the item itself, before anything is sent. So
after `OutcomeUnknown`, sending the same items again resumes it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Protocol

from counterfoil.client.errors import InvalidRequest
from counterfoil.client.values import UNSET, AnyId, Money, Unset, given, minted, written
from counterfoil.common.chart import Direction


@dataclass
class NewAccount:
    """A `floor` of None is no floor. Left out, it is the default for the account's type."""

    code: str
    _: KW_ONLY
    floor: Money | Unset | None = UNSET
    metadata: Mapping[str, str] | None = None

    def body(self) -> dict[str, object]:
        body = given(code=self.code, metadata=self.metadata)
        if self.floor is not UNSET:
            body["floor"] = None if self.floor is None else written(self.floor)
        return body


@dataclass
class NewEntry:
    account: str
    direction: Direction
    amount: Money
    expected_version: int | None = None

    def body(self) -> dict[str, object]:
        return given(
            account=self.account,
            direction=self.direction,
            amount=written(self.amount),
            expected_version=self.expected_version,
        )


def debit(account: str, amount: Money, *, expected_version: int | None = None) -> NewEntry:
    return NewEntry(account, "debit", amount, expected_version)


def credit(account: str, amount: Money, *, expected_version: int | None = None) -> NewEntry:
    return NewEntry(account, "credit", amount, expected_version)


@dataclass(kw_only=True)
class _Posting:
    id: AnyId | None = None
    kind: str | None = None
    operation_id: AnyId | None = None
    effective_date: date | None = None
    metadata: Mapping[str, str] | None = None

    def body(self) -> dict[str, object]:
        return given(
            id=self.id,
            kind=self.kind,
            operation_id=self.operation_id,
            effective_date=self.effective_date,
            metadata=self.metadata,
        )


@dataclass
class NewJournal(_Posting):
    entries: Sequence[NewEntry]

    def body(self) -> dict[str, object]:
        return super().body() | {"entries": [entry.body() for entry in self.entries]}


@dataclass
class NewTransfer(_Posting):
    debit: str
    credit: str
    amount: Money
    _: KW_ONLY
    debit_version: int | None = None
    credit_version: int | None = None

    def body(self) -> dict[str, object]:
        return super().body() | given(
            debit=self.debit,
            credit=self.credit,
            amount=written(self.amount),
            debit_version=self.debit_version,
            credit_version=self.credit_version,
        )


@dataclass
class NewPayment:
    source: str
    destination: str
    amount: Money
    _: KW_ONLY
    id: AnyId | None = None
    metadata: Mapping[str, str] | None = None

    def body(self) -> dict[str, object]:
        return given(
            id=self.id,
            source=self.source,
            destination=self.destination,
            amount=written(self.amount),
            metadata=self.metadata,
        )


class _Item(Protocol):
    id: AnyId | None

    def body(self) -> dict[str, object]: ...


def identified(items: Iterable[_Item]) -> tuple[tuple[str, ...], list[dict[str, object]]]:
    """The ids and bodies of a batch."""
    bodies: dict[str, dict[str, object]] = {}
    for item in items:
        item.id = id = minted(item.id)
        # `[item] * 3` would otherwise be reported as three movements, and make one.
        if id in bodies:
            raise InvalidRequest(f"the batch holds the id {id}, or the same item, twice")
        bodies[id] = item.body()
    return tuple(bodies), list(bodies.values())
