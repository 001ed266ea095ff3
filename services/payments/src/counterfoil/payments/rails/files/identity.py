"""What identifies a file and its lines, and what the sender of a duplicate is told. No I/O.

A file is identified by its message id and each account that it debits. A file with no message id
is identified by its payments. The sender plays no part in either.

A sender may follow a refusal's advice to the letter, so no advice here leads to a second payment.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.payments.rails.files.model import Line, Names

# A file with no message id that comes again later than this may be meant as a new set of payments.
RESENT_WITHIN = timedelta(hours=12)

_RANGES_LISTED = 50
_REMOVE = (
    "remove each payment that it had, even one that you have since changed, "
    "and send only the others"
)
_NEW_PAYMENTS = "only further payments that look the same, such as next month's, need a message id"


def file_id(message_id: str | None, digest: str) -> str:
    """The digest covers the debtors' accounts. Every sender's copy of a file has this one id."""
    return derive_id("payment file", message_id or "", digest)


def legacy_file_id(sender: str, message_id: str | None, digest: str) -> str:
    """The id that a file was given when identity went by sender."""
    return derive_id("file", sender, message_id or "", "" if message_id else digest)


def mark(line: Line, names: Names, *, legacy_sender: str = "", dated: bool = True) -> bytes:
    """What tells a line from the others of its debtor. A legacy file's marks include its sender."""
    accounts = line.source, line.destination, names.account
    execute_at = line.execute_at if dated else None
    return fingerprint(
        legacy_sender, accounts, line.amount, execute_at, line.end_to_end_id, names.remittance
    )


def sent_before(earlier: str, received_at: datetime) -> str:
    return (
        f"these payments were accepted on {received_at:%Y-%m-%d} in {earlier}, so do not send "
        f"them again; {_NEW_PAYMENTS}"
    )


def lines_sent_before(earlier: str, place: str, places: Iterable[int]) -> str:
    """The rest keep their protection if they are sent with no message id, as this advises."""
    return (
        f"{earlier}, which also has no message id and whose payments stand, already had "
        f"{_listed(place, places)}; {_REMOVE}, still with no message id; {_NEW_PAYMENTS}"
    )


def message_id_used(earlier: str, account: str, place: str, places: list[int]) -> str:
    """`places` are those of this file's payments that match one of the earlier file's."""
    had = f"; it already had {_listed(place, places)}" if places else ""
    return (
        f"this message id was used for {account} by {earlier}, whose payments stand{had}; "
        f"{_REMOVE}, under a new message id"
    )


def lost_file_differs(id: str, place: str, at: int) -> str:
    return (
        f"{place} {at} differs from what was paid for file {id}, which a restore lost; send that "
        "file exactly as it was first sent, which pays only what is left of it"
    )


def _listed(place: str, places: Iterable[int]) -> str:
    """Such as "rows 2-4, 7"."""
    ordered = sorted(set(places))
    ranges: list[list[int]] = []
    for number in ordered:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    shown = ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in ranges[:_RANGES_LISTED])
    unlisted = sum(b - a + 1 for a, b in ranges[_RANGES_LISTED:])
    more = f" and {unlisted:,} more" if unlisted else ""
    return f"{place}{'s' if len(ordered) > 1 else ''} {shown}{more}"
