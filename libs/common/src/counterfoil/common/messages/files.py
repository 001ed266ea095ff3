"""What identifies a payment file, so that it is still paid only once after a restore.

These events go on `payments.recovery`. They hold no name, outside account number, remittance text
or end-to-end id, and not the file's name. A file's lines come a thousand to an event, which keeps
each event under Kafka's limit on a record.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from counterfoil.common.chart import AccountCode
from counterfoil.common.ids import Id
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.money import Amount, Currency
from counterfoil.common.vocabulary import Door


@dataclass(slots=True)
class FileAccepted:
    """The digests are of the file's payments, by which a copy of the file is recognised."""

    id: Id
    sender: str
    door: Door
    format: str
    message_id: str | None
    digest: str
    dated_digest: str
    undated_digest: str
    rail: str
    lines: int
    totals: dict[Currency, Amount]
    received_at: datetime


@dataclass(slots=True)
class FileLinesAccepted:
    """Consecutive lines, from the line numbered `first`. Each list has an item for each line.

    A payout's destination is null. `digests` tell the lines apart if the file is sent again in
    another order. `marks` recognise a line in another file, and is empty if this file has a
    message id. Both are in hex.
    """

    file: Id
    first: int
    sources: list[AccountCode]
    destinations: list[AccountCode | None]
    amounts: list[Amount]
    execute_at: list[datetime | None]
    digests: list[str]
    marks: list[str]


@dataclass(slots=True)
class FileLinesRefused:
    """Among the lines from `first`, those that made no payment: each one's number and code."""

    file: Id
    first: int
    codes: dict[int, str]


FILE_ACCEPTED = MessageType(
    "payments.file_accepted.v1", FileAccepted, "A payment file was accepted. Its lines follow."
)
FILE_LINES_ACCEPTED = MessageType(
    "payments.file_lines_accepted.v1", FileLinesAccepted, "Some lines of an accepted file."
)
FILE_LINES_REFUSED = MessageType(
    "payments.file_lines_refused.v1", FileLinesRefused, "Some lines of a file made no payment."
)

ALL: list[MessageType[Any]] = [FILE_ACCEPTED, FILE_LINES_ACCEPTED, FILE_LINES_REFUSED]
