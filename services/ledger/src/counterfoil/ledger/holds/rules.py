"""A hold lowers what an account has available and leaves its posted balance alone.

It ends once: by a capture, which is a journal, by a release, or by expiry.
"""

from collections.abc import Mapping
from datetime import datetime

from counterfoil.common.chart import currency_of, normal_side
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import HoldChange
from counterfoil.common.money import LIMIT, canonical, format_amount, parse_written
from counterfoil.ledger.journals.drafts import imbalances
from counterfoil.ledger.writing.model import (
    Capture,
    Position,
    Posting,
    Release,
    Reservation,
    Result,
)
from counterfoil.ledger.writing.rules import check_lines, same_account


def check_reservation(
    wanted: Reservation, positions: Mapping[str, Position], now: datetime
) -> Problem | None:
    """A hold is allowed exactly when spending its amount would be."""
    if wanted.expires_at and wanted.expires_at <= now:
        return Problem("hold_expired", "expires_at has passed already")
    spend = (wanted.account, normal_side(wanted.account) == "credit", wanted.amount)
    if problem := check_lines([spend], wanted.expects, positions):
        return problem
    if positions[wanted.account].held + wanted.amount >= LIMIT:
        return Problem("balance_too_large", f"{wanted.account} would hold 10^78 minor units")
    return None


def open_hold(
    ending: Capture | Release, hold: Result | None, ended: str | None
) -> HoldChange | Problem:
    """The hold, if this caller may end it now."""
    if not isinstance(hold, HoldChange) or hold.status != "held":
        return Problem("unknown_hold", f"there is no hold {ending.hold}")
    if hold.owner not in (None, ending.origin.owner):
        return Problem("not_owner", f"only {hold.owner} may capture or release hold {hold.id}")
    if ended == "expired":
        return Problem("hold_expired", f"hold {hold.id} has expired")
    if ended:
        return Problem("hold_ended", f"hold {hold.id} was {ended} already")
    return hold


def spend(capture: Capture, hold: HoldChange) -> Posting | Problem:
    """The journal of a capture. The held account's entry is whatever balances the others."""
    reserved, decimals = parse_written(hold.amount)
    lines = [(code, debit, amount or reserved) for code, debit, amount in capture.lines]
    if all(code == hold.account for code, _, _ in lines):
        return same_account(hold.account)
    gaps = imbalances(lines)
    if gap := gaps.pop(currency_of(hold.account), 0):
        lines.insert(0, (hold.account, gap < 0, abs(gap)))
    if gaps:
        return Problem("unbalanced", f"the hold is on {hold.account}, so {min(gaps)} must balance")
    lowered_by_debit = normal_side(hold.account) == "credit"
    taken = sum(
        amount if debit == lowered_by_debit else -amount
        for code, debit, amount in lines
        if code == hold.account
    )
    written = format_amount(taken, decimals)
    if taken <= 0:
        side = "credit" if lowered_by_debit else "debit"
        return Problem("invalid_capture", f"it must take from {hold.account}, and {side} another")
    if capture.amount not in (None, canonical(written)):
        return Problem("invalid_capture", f"the entries take {written}, not {capture.amount}")
    if taken > reserved:
        return Problem("exceeds_hold", f"{written} is more than the {hold.amount} that is held")
    return Posting(
        id=capture.id,
        fingerprint=capture.fingerprint,
        origin=capture.origin,
        operation_id=capture.operation_id or hold.operation_id,
        lines=lines,
        expects=capture.expects,
        kind=capture.kind or "capture",
        effective_date=capture.effective_date,
        metadata=capture.metadata or hold.metadata,
        force=capture.force,
    )
