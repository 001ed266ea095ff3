"""What to send the acquirer, and how much to believe of what comes back.

Only an operation that names our key says anything about the money. A status line alone may have
come from a proxy, or from a server that failed after it had acted.
"""

import re
from dataclasses import dataclass

from msgspec import json
from pydantic import ValidationError

from counterfoil.common.errors import Problem
from counterfoil.payments.rails.acquirer.model import Complaint, Operation, Reversal
from counterfoil.payments.rails.model import (
    Action,
    Instruction,
    Note,
    Parties,
    Party,
    Report,
    Return,
)

_CARRY_AN_OPERATION = {200, 201, 202, 402}
# Reasons go into events, so one that could be a sentence or an account number is dropped.
_REASON = re.compile(r"(?!.*[0-9]{5})[A-Za-z0-9_.-]{1,40}")


@dataclass(slots=True)
class Answer:
    status: int
    body: bytes
    retry_after: float


def check(action: Action, parties: Parties) -> None:
    if action == "refund":
        return
    token = _outsider(action, parties).account
    if not token:
        raise Problem("invalid_request", f"a {action} needs the acquirer's token as its account")
    if _is_card_number(token):
        raise Problem(
            "invalid_request",
            "the account looks like a card number, which must not be kept here; "
            "give the acquirer's token for the card",
        )


def request_body(instruction: Instruction) -> bytes:
    body: dict[str, str | None] = {
        "reference": instruction.reference,
        "amount": instruction.amount,
        "currency": instruction.currency,
        "description": instruction.parties.remittance,
    }
    if instruction.action == "refund":
        body["charge"] = instruction.original
    else:
        party = _outsider(instruction.action, instruction.parties)
        body |= {"token": party.account, "name": party.name, "bank": party.bank}
    return json.encode({name: value for name, value in body.items() if value is not None})


def read_answer(instruction: Instruction, answer: Answer, sent: bytes | None) -> Report:
    """`sent` is None if we only asked."""
    key = instruction.key
    heard = f"{'Sent' if sent else 'Asked'}: the acquirer answered {answer.status}"
    body = as_text(sent + b"\n\n" + answer.body if sent else answer.body)
    operation = _operation_in(answer)
    if operation and operation.key == key:
        report = report_of(operation, Note(f"{heard}, {operation.status}", body))
    elif not sent and answer.status == 404 and _code_in(answer) == "unknown_key":
        report = Report(key, "not_received", Note(f"{heard}, never received", body))
    else:
        report = Report(key, "unknown", Note(f"{heard}, with no outcome", body))
    report.retry_after = answer.retry_after
    return report


def report_of(operation: Operation, note: Note) -> Report:
    key = operation.key
    if operation.status == "succeeded":
        return Report(key, "settled", note, amount=operation.amount, currency=operation.currency)
    if operation.status == "declined":
        return Report(key, "rejected", note, _code(operation.reason))
    return Report(key, "in_progress", note)


def return_of(reversal: Reversal, body: bytes) -> Return:
    taken = reversal.kind == "charge"
    summary = "a chargeback" if taken else f"that the {reversal.kind} bounced"
    return Return(
        reversal.id,
        reversal.key,
        reversal.amount,
        reversal.currency,
        _code(reversal.reason),
        Note(f"The acquirer reported {summary}", as_text(body)),
        "out" if taken else "in",
    )


def as_text(body: bytes) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return body.decode(errors="replace").replace("\0", "\ufffd")


def _outsider(action: Action, parties: Parties) -> Party:
    return parties.payer if action == "charge" else parties.payee


def _is_card_number(token: str) -> bool:
    digits = re.sub(r"[ -]", "", token)
    if not re.fullmatch(r"[2-6][0-9]{12,18}", digits):
        return False
    luhn = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(product, 10)) for product in luhn) % 10 == 0


def _operation_in(answer: Answer) -> Operation | None:
    try:
        operation = Operation.model_validate_json(answer.body)
    except ValidationError:
        return None
    contradicts = answer.status == 402 and operation.status != "declined"
    return operation if answer.status in _CARRY_AN_OPERATION and not contradicts else None


def _code_in(answer: Answer) -> str | None:
    try:
        return Complaint.model_validate_json(answer.body).code
    except ValidationError:
        return None


def _code(reason: str | None) -> str | None:
    return reason if reason and _REASON.fullmatch(reason) else None
