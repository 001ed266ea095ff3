"""When a payment may begin on an account, and when payments keep an account open. No I/O."""

from collections.abc import Iterable, Mapping, Sequence

from counterfoil.common.chart import IN_TRANSIT_PREFIX
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import AccountStatus, Journal
from counterfoil.ledger.writing.model import Outcome
from counterfoil.ledger.writing.rules import account_closed, unknown_account

OWNER = "payments"


def check_creditable(code: str, status: AccountStatus | None) -> Problem | None:
    if status is None:
        return unknown_account(code)
    if status == "closed":
        return account_closed(code)
    return Problem("account_frozen", f"{code} is frozen") if status == "frozen" else None


def check_closable(
    code: str, stored: Mapping[str, Sequence[str]], batch: Iterable[Outcome]
) -> Problem | None:
    """`stored` was read before the batch was decided, so it lacks the batch's own journals.

    It leaves out an account whose closing is being redone after a restore, as that did happen.
    """
    if code not in stored:
        return None
    payments = stored[code] or [
        outcome.result.operation_id or outcome.result.id
        for outcome in batch
        if outcome.fresh and isinstance(outcome.result, Journal) and _sends(outcome.result, code)
    ]
    if not payments:
        return None
    detail = f"{code} has payments under way, such as {payments[0]}; try again when they have ended"
    return Problem("payments_under_way", detail)


def _sends(journal: Journal, code: str) -> bool:
    debits = any(e.account == code and e.direction == "debit" for e in journal.entries)
    transit = any(e.account.startswith(IN_TRANSIT_PREFIX) for e in journal.entries)
    return journal.owner == OWNER and debits and transit
