"""A batch's results, one for each item."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct

from counterfoil.client.errors import CounterfoilError, NeedsAttention, error_for
from counterfoil.common.vocabulary import (
    PaymentStatus,
)

Item = TypeVar("Item")


class Results(Struct, Generic[Item]):
    results: list[Item]


class _Result(Struct, kw_only=True):
    code: str | None = None
    detail: str | None = None

    @property
    def error(self) -> CounterfoilError | None:
        """The exception for this item's code, or None if it has none."""
        if self.code is None:
            return None
        return error_for(self.code, self.detail or "", id=getattr(self, "id", None))


class AccountResult(_Result):
    account: str | None
    status: Literal["open", "refused"]


class JournalResult(_Result):
    id: str | None
    status: Literal["posted", "refused"]


class PaymentResult(_Result):
    """`refused` means that the item was invalid or in conflict, and made no payment."""

    id: str | None
    reference: str | None
    status: PaymentStatus | Literal["refused"]

    @property
    def error(self) -> CounterfoilError | None:
        """The exception for this item's code, or None if it has none."""
        # Its money may have moved, so it must not read as a refusal.
        if self.status == "needs_attention":
            return NeedsAttention(f"{self.code}: {self.detail}", id=self.id)
        return super().error
