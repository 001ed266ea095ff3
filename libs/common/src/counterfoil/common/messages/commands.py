"""What the ledger can be asked to do.

Each request is an HTTP body. Its command is the same thing on Kafka, with what the path or the
`Idempotency-Key` header would have said moved into the body.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from counterfoil.common.chart import AccountCode, Direction
from counterfoil.common.fields import Day, Label, Metadata, Moment, Sentence, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import CommandType, MessageType
from counterfoil.common.messages.proposals import ANSWER_BREAK_CHECK
from counterfoil.common.money import MAX_DECIMALS, Amount, Currency, SignedAmount

MAX_ENTRIES = 1000
MAX_ATOMIC_JOURNALS = 1000

Version = Annotated[
    int, Field(ge=0, lt=2**63, description="Refuse unless the account is at this version.")
]
Echoed = Annotated[Id | None, Field(description="Repeated in a refusal, for its sender to find.")]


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
    product: Label | None = Field(default=None, description="The interest that it earns or pays.")
    metadata: Metadata | None = None


class JournalFields(Strict):
    id: Id | None = None
    kind: Label | None = None
    operation_id: Id | None = Field(default=None, description="Groups related journals.")
    effective_date: Day | None = Field(default=None, description="The business day, if left out.")
    metadata: Metadata | None = None


class EntryRequest(Strict):
    account: AccountCode
    direction: Direction
    amount: Amount
    expected_version: Version | None = None


class JournalRequest(JournalFields):
    entries: Annotated[list[EntryRequest], Field(max_length=MAX_ENTRIES)]


class TransferRequest(JournalFields):
    debit: AccountCode
    credit: AccountCode
    amount: Amount
    debit_version: Version | None = None
    credit_version: Version | None = None


class ReversalRequest(Strict):
    id: Id | None = None
    effective_date: Day | None = Field(
        default=None, description="If left out, the business day or the original's later date."
    )
    metadata: Metadata | None = None


class AtomicBatchRequest(Strict):
    """All are posted, in order, or none is. A journal without an id gets a derived one."""

    id: Id | None = None
    journals: Annotated[
        list[TransferRequest | JournalRequest], Field(min_length=1, max_length=MAX_ATOMIC_JOURNALS)
    ]


class HoldRequest(Strict):
    id: Id | None = None
    account: AccountCode
    amount: Amount
    expires_at: Moment | None = Field(default=None, description="Never, if left out.")
    kind: Label | None = None
    operation_id: Id | None = None
    metadata: Metadata | None = None
    expected_version: Version | None = None


class CaptureRequest(JournalFields):
    """Give one of `credit`, `debit` and `entries`. What is not captured is released."""

    credit: AccountCode | None = None
    debit: AccountCode | None = Field(default=None, description="For a hold on an asset.")
    entries: (
        Annotated[list[EntryRequest], Field(min_length=1, max_length=MAX_ENTRIES - 1)] | None
    ) = Field(
        default=None, description="The other side. The held account's entry is what balances them."
    )
    amount: Amount | None = Field(default=None, description="The whole hold, if left out.")


class ReleaseRequest(Strict):
    id: Id | None = None


class ControlRequest(Strict):
    id: Id | None = None
    reason: Sentence | None = None
    expected_version: Version | None = None


class FreezeRequest(ControlRequest):
    scope: Literal["debits", "all"] = "all"


class UnfreezeRequest(ControlRequest):
    freeze: Id | None = Field(
        default=None, description="The id of the freeze to lift. Needed if several are in force."
    )


class CloseRequest(ControlRequest):
    pay_to: AccountCode | None = Field(
        default=None, description="The account that is paid the balance, with its interest."
    )


class FloorRequest(ControlRequest):
    floor: SignedAmount | None = Field(description="Null for no floor.")


class Forcible(Strict):
    force: Annotated[list[AccountCode], Field(max_length=MAX_ENTRIES)] | None = Field(
        default=None,
        description="The accounts whose floors do not bind this journal, because its money has "
        "already moved outside. Only the producer `payments` may name any.",
    )


class PostJournal(Forcible, JournalRequest):
    id: Id


class PostTransfer(Forcible, TransferRequest):
    id: Id


class ReverseJournal(ReversalRequest):
    id: Id
    journal: Id
    operation_id: Echoed = None


class PostBatch(AtomicBatchRequest):
    id: Id


class PlaceHold(HoldRequest):
    id: Id


class CaptureHold(Forcible, CaptureRequest):
    id: Id
    hold: Id


class ReleaseHold(ReleaseRequest):
    id: Id
    hold: Id
    operation_id: Echoed = None


class AccountCommand(ControlRequest):
    id: Id
    account: AccountCode


class FreezeAccount(AccountCommand, FreezeRequest):
    pass


class UnfreezeAccount(AccountCommand, UnfreezeRequest):
    pass


class CloseAccount(AccountCommand, CloseRequest):
    pass


class SetFloor(AccountCommand, FloorRequest):
    pass


class ListEntries(Strict):
    id: Id
    account: AccountCode
    after: Annotated[int, Field(ge=0, lt=2**63, description="A version of the account.")] = 0


class KeepAccountOpen(Strict):
    """From `payments` alone, for a fee account, which need not exist yet."""

    code: AccountCode


class VoidId(Strict):
    id: Id
    operation_id: Echoed = None


REGISTER_ASSET = CommandType("ledger.register_asset.v1", RegisterAsset, "Add an asset.")
OPEN_ACCOUNT = CommandType("ledger.open_account.v1", OpenAccount, "Open an account.")
POST_JOURNAL = CommandType("ledger.post_journal.v1", PostJournal, "Post a journal.")
POST_TRANSFER = CommandType("ledger.post_transfer.v1", PostTransfer, "Post two entries.")
REVERSE_JOURNAL = CommandType("ledger.reverse_journal.v1", ReverseJournal, "Undo a journal.")
POST_BATCH = CommandType("ledger.post_batch.v1", PostBatch, "Post several journals, or none.")
PLACE_HOLD = CommandType("ledger.place_hold.v1", PlaceHold, "Reserve money.")
CAPTURE_HOLD = CommandType("ledger.capture_hold.v1", CaptureHold, "Spend reserved money.")
RELEASE_HOLD = CommandType("ledger.release_hold.v1", ReleaseHold, "Free reserved money.")
FREEZE_ACCOUNT = CommandType("ledger.freeze_account.v1", FreezeAccount, "Stop debits, or all.")
UNFREEZE_ACCOUNT = CommandType("ledger.unfreeze_account.v1", UnfreezeAccount, "Lift a freeze.")
CLOSE_ACCOUNT = CommandType("ledger.close_account.v1", CloseAccount, "Pay out and close.")
SET_FLOOR = CommandType("ledger.set_floor.v1", SetFloor, "Change an account's floor.")
VOID_ID = CommandType("ledger.void_id.v1", VoidId, "Refuse an unused id, or repeat its outcome.")
LIST_ENTRIES = CommandType("ledger.list_entries.v1", ListEntries, "Ask for an account's entries.")
KEEP_ACCOUNT_OPEN = CommandType(
    "ledger.keep_account_open.v1", KeepAccountOpen, "Refuse to close a fee account."
)

ALL: list[MessageType[Any]] = [
    REGISTER_ASSET,
    OPEN_ACCOUNT,
    POST_JOURNAL,
    POST_TRANSFER,
    REVERSE_JOURNAL,
    POST_BATCH,
    PLACE_HOLD,
    CAPTURE_HOLD,
    RELEASE_HOLD,
    FREEZE_ACCOUNT,
    UNFREEZE_ACCOUNT,
    CLOSE_ACCOUNT,
    SET_FLOOR,
    VOID_ID,
    LIST_ENTRIES,
    KEEP_ACCOUNT_OPEN,
    ANSWER_BREAK_CHECK,
]
