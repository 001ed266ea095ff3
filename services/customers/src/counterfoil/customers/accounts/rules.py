from collections.abc import Iterable

from counterfoil.common.chart import CUSTOMER_PREFIX
from counterfoil.common.errors import Problem
from counterfoil.common.messages.commands import OPEN_ACCOUNT, OpenAccount
from counterfoil.common.messages.customers import ACCOUNT_BY_STATUS, AccountChanged
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import AccountOpened, RegistrationRefused
from counterfoil.customers.accounts.model import Answer, CustomerAccount

OWNER = "customers"
_FIRST_NUMBER, _LAST_NUMBER = 10_000_001, 99_999_999


def account_number(allocated: int) -> str:
    """Eight digits with no leading zero, which a spreadsheet would drop."""
    number = _FIRST_NUMBER + allocated - 1
    if number > _LAST_NUMBER:
        raise Problem("numbers_exhausted", "this sort code has no account numbers left")
    return str(number)


def allocated(account_number: str | int) -> int:
    return int(account_number) - _FIRST_NUMBER + 1


def command(account: CustomerAccount, region: str, traceparent: str) -> Envelope:
    opening = OpenAccount(code=account.code, product=account.product)
    return OPEN_ACCOUNT.wrap(opening, account.id, region, traceparent)


def event(account: CustomerAccount, traceparent: str) -> Envelope:
    change = AccountChanged(
        id=account.id,
        customer=account.customer,
        code=account.code,
        currency=account.currency,
        status=account.status,
        actor=account.actor,
        created_at=account.created_at,
    )
    id = f"account:{account.id}:{account.status}"
    return ACCOUNT_BY_STATUS[account.status].wrap(change, id, account.customer, traceparent)


def renumbered(pending: Envelope, code: str) -> Envelope:
    """The event again, with an id of its own, now that its subject has this code."""
    return f"{pending[0]}:{code}", *pending[1:]


def read_answers(events: Iterable[tuple[object, str]], prefix: str) -> dict[str, Answer]:
    """By code, what the ledger has said about the accounts whose codes begin so."""
    answers = (_read_answer(event, traceparent) for event, traceparent in events)
    return {a.code: a for a in answers if a and a.code.startswith(prefix)}


def _read_answer(event: object, traceparent: str) -> Answer | None:
    if isinstance(event, RegistrationRefused) and event.owner == OWNER:
        detail = event.detail
        if event.code == "wrong_product" and event.subject.startswith(CUSTOMER_PREFIX):
            detail += "; a loan is opened, with its amount, by POST /v1/customers/{id}/loans"
        return Answer(event.subject, "failed", detail, traceparent, event.code, event.next_free)
    # Somebody else's opening of the same code is no answer. The ledger will refuse ours as taken.
    if isinstance(event, AccountOpened) and event.owner == OWNER:
        return Answer(event.code, "open", None, traceparent)
    return None
