"""What journals, payments and batches are made of.

A batch gives an id to each item that has none, on the item itself, before anything is sent. So
after `OutcomeUnknown`, sending the same items again resumes it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from typing import Protocol

from counterfoil.client.errors import InvalidRequest
from counterfoil.client.values import (
    UNSET,
    AnyId,
    Money,
    Unset,
    given,
    minted,
    written,
    written_if_given,
)
from counterfoil.common.chart import Direction


@dataclass
class NewAccount:
    """A `floor` of None is no floor. Left out, it is the default for the account's type."""

    code: str
    _: KW_ONLY
    floor: Money | Unset | None = UNSET
    metadata: Mapping[str, str] | None = None
    product: str | None = None

    def body(self) -> dict[str, object]:
        body = given(code=self.code, metadata=self.metadata, product=self.product)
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
class Outsider:
    """Someone beyond a rail. `account` is an IBAN, an account number or the acquirer's token."""

    rail: str
    account: str
    name: str | None = None
    _: KW_ONLY
    bank: str | None = None
    remittance: str | None = None
    customer_name: str | None = None
    end_to_end_id: str | None = None


def end(party: str | Outsider, ours: str, theirs: str) -> dict[str, object]:
    """One end of a payment, under the field's name for an account or for an outsider."""
    return {theirs: given(**vars(party))} if isinstance(party, Outsider) else {ours: party}


@dataclass(kw_only=True)
class _Payment:
    id: AnyId | None = None
    metadata: Mapping[str, str] | None = None


@dataclass
class NewPayment(_Payment):
    """To an `Outsider` it is a payout, and from one a charge."""

    source: str | Outsider
    destination: str | Outsider
    amount: Money
    _: KW_ONLY
    execute_at: datetime | None = None

    def body(self) -> dict[str, object]:
        return given(
            id=self.id,
            **end(self.source, "source", "payer"),
            **end(self.destination, "destination", "payee"),
            amount=written(self.amount),
            execute_at=self.execute_at,
            metadata=self.metadata,
        )


@dataclass
class QuotedPayment(_Payment):
    quote: AnyId

    def body(self) -> dict[str, object]:
        return given(id=self.id, quote=self.quote, metadata=self.metadata)


@dataclass
class NewFee:
    """Paid to a revenue account. `percent` is of the amount that the source pays."""

    account: str
    _: KW_ONLY
    fixed: Money | None = None
    percent: Money | None = None

    def body(self) -> dict[str, object]:
        fixed, percent = written_if_given(self.fixed), written_if_given(self.percent)
        return given(account=self.account, fixed=fixed, percent=percent)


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
