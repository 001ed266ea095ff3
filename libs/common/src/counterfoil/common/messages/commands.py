"""What the ledger can be asked to do.

Each request is an HTTP body. Its command is the same thing on Kafka, with what the path or the
`Idempotency-Key` header would have said moved into the body.
"""

from typing import Annotated, Any

from pydantic import Field

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.fields import Day, Label, Metadata, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import CommandType, MessageType
from counterfoil.common.money import MAX_DECIMALS, Amount, Currency, SignedAmount

MAX_ENTRIES = 1000


class RegisterAsset(Strict):
    code: Currency
    decimals: Annotated[int, Field(ge=0, le=MAX_DECIMALS)]


class OpenAccount(Strict):
    code: AccountCode
    floor: SignedAmount | None = Field(
        default=None,
        description="The lowest balance allowed: negative for an overdraft, null for no limit. "
        "If left out, zero for assets and liabilities and no limit for the rest.",
    )


class JournalFields(Strict):
    id: Id | None = None
    kind: Label | None = None
    operation_id: Id | None = Field(default=None, description="Groups related journals.")
    effective_date: Day | None = Field(default=None, description="Today, in UTC, if left out.")
    metadata: Metadata | None = None


class EntryRequest(Strict):
    account: AccountCode
    direction: Direction
    amount: Amount


class JournalRequest(JournalFields):
    entries: Annotated[list[EntryRequest], Field(max_length=MAX_ENTRIES)]


class TransferRequest(JournalFields):
    debit: AccountCode
    credit: AccountCode
    amount: Amount


class ReversalRequest(Strict):
    id: Id | None = None
    effective_date: Day | None = Field(default=None, description="Today, in UTC, if left out.")
    metadata: Metadata | None = None


class PostJournal(JournalRequest):
    id: Id


class PostTransfer(TransferRequest):
    id: Id


class ReverseJournal(ReversalRequest):
    id: Id
    journal: Id


class VoidId(Strict):
    id: Id


REGISTER_ASSET = CommandType("ledger.register_asset.v1", RegisterAsset, "Add an asset.")
OPEN_ACCOUNT = CommandType("ledger.open_account.v1", OpenAccount, "Open an account.")
POST_JOURNAL = CommandType("ledger.post_journal.v1", PostJournal, "Post a journal.")
POST_TRANSFER = CommandType("ledger.post_transfer.v1", PostTransfer, "Post two entries.")
REVERSE_JOURNAL = CommandType("ledger.reverse_journal.v1", ReverseJournal, "Undo a journal.")
VOID_ID = CommandType("ledger.void_id.v1", VoidId, "Refuse an unused id, or repeat its outcome.")

ALL: list[MessageType[Any]] = [
    REGISTER_ASSET,
    OPEN_ACCOUNT,
    POST_JOURNAL,
    POST_TRANSFER,
    REVERSE_JOURNAL,
    VOID_ID,
]
