from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from msgspec import Raw, Struct, msgpack

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.money import Amount, Currency
from counterfoil.common.vocabulary import Door, FileStatus
from counterfoil.payments.iso20022.pain001 import Defect, Defects
from counterfoil.payments.rails.files.options import UTF_8

MAX_BYTES = 512 << 20
MAX_LINES = 1_000_000
CHUNK_LINES = 1000


class Line(Struct, array_like=True, gc=False):
    """A checked payment. These are stored, so a new field goes last and has a default."""

    # Its line or row in the file's text.
    place: int
    source: str
    # None for a payout.
    destination: str | None
    amount: str
    execute_at: datetime | None
    group: str | None
    instruction_id: str | None
    end_to_end_id: str | None
    # Tells it from the file's other lines, in whatever order they are written.
    digest: bytes = b""


class Names(Struct, array_like=True, gc=False):
    """The personal part of a line, stored likewise. `account` and `bank` are for a payout."""

    name: str | None = None
    account: str | None = None
    bank: str | None = None
    remittance: str | None = None
    customer_name: str | None = None


_ITEMS = msgpack.Decoder(list[Raw]).decode
_LINE, _NAMES = msgpack.Decoder(Line).decode, msgpack.Decoder(Names).decode


def unpack(
    lines: bytes, names: bytes | None, places: Sequence[int] | None = None
) -> list[tuple[Line, Names]]:
    """Only those at `places` are decoded, if it is given. Names that were erased are blank."""
    packed, people = _ITEMS(lines), _ITEMS(names) if names else None
    return [
        (_LINE(packed[at]), _NAMES(people[at]) if people else Names())
        for at in places or range(len(packed))
    ]


@dataclass
class Arrival:
    """A file on our disk that has not been looked at."""

    path: Path
    sender: str
    door: Door
    traceparent: str
    name: str | None = None
    encoding: str = UTF_8
    # Those that it may debit.
    accounts: Sequence[str] = ("*",)


@dataclass
class Findings:
    """What reading a file showed. Any defect refuses it."""

    format: str = "unknown"
    message_id: str | None = None
    digest: str = ""
    # These two leave out names and banks, which a CSV and a pain.001 may give differently.
    dated_digest: str = ""
    undated_digest: str = ""
    debtors: set[str] = field(default_factory=set)
    lines: int = 0
    totals: dict[str, str] = field(default_factory=dict)
    defects: Defects = field(default_factory=Defects)
    has_payouts: bool = False
    # Whether a CSV has a total or a count that shows that no row is missing.
    proves_whole: bool = False
    # Whether it ends with a labelled total or count, which no payment cut short could pass for.
    ends_with_total: bool = False
    # Whether a CSV has fewer rows than its count says, as it would while it is being written.
    is_short: bool = False

    @property
    def place(self) -> str:
        return "row" if self.format == "csv" else "line"


@dataclass(slots=True)
class Counts:
    """`pending` includes lines for a later day, and `failed` those that were returned."""

    pending: int
    completed: int
    failed: int
    needs_attention: int


@dataclass(slots=True)
class File:
    """It is `done` when no line is pending, but for those that ask for a later day.

    `problems` has the first hundred reasons for which it was `refused`. It is `interrupted` if a
    restore lost it before every line was begun, and sending it again then pays the rest.
    """

    id: Id
    status: FileStatus
    sender: str
    door: Door
    name: str | None
    format: str
    message_id: str | None
    lines: int
    totals: dict[Currency, Amount]
    counts: Counts
    problems: list[Defect]
    problem_count: int
    received_at: datetime
    ended_at: datetime | None


@dataclass(slots=True)
class Claim:
    """The file that lies under a name in a sender's `working` folder.

    `checksum` is of the bytes that were read. It is None if they were not all read, or if an
    earlier release read them.
    """

    file: str
    status: FileStatus
    checksum: str | None


@dataclass(slots=True)
class Work:
    """A chunk to pay, with what it needs of its file."""

    file: str
    sender: str
    rail: str
    traceparent: str
    received_at: datetime
    first: int
    lines: list[tuple[Line, Names]]
    # By number, the lines that are already known not to be paid: each one's code and detail.
    refusals: dict[int, tuple[str, str]]


@dataclass
class Begun:
    """The payments of a chunk, in its order. `in_flight` is the last that went to the ledger."""

    payments: list[str]
    scheduled: list[bool]
    made_at: list[datetime] = field(default_factory=list)
    refusals: dict[int, tuple[str, str]] = field(default_factory=dict)
    in_flight: str | None = None


class Outcome(Struct, gc=False):
    """How a line's payment stands."""

    payment: str | None
    reference: str | None
    status: PaymentStatus
    code: str | None
    detail: str | None


# A line with its number and outcome.
Standing = tuple[int, Line, Names, Outcome]


@dataclass(slots=True)
class FileLine:
    """`line` counts payments from 1. `payment` is null until it has been begun.

    `destination` is null for a payout, whose creditor is in `account`. `reason` is ISO's code.
    """

    line: int
    payment: Id | None
    reference: str | None
    status: PaymentStatus
    code: str | None
    detail: str | None
    reason: str | None
    source: AccountCode
    destination: AccountCode | None
    amount: Amount
    currency: Currency
    execute_at: datetime | None
    payment_information_id: str | None
    instruction_id: str | None
    end_to_end_id: str | None
    name: str | None
    account: str | None
    remittance: str | None
