"""Which payment a line asks for, and how its outcome is shown."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from unicodedata import normalize
from zoneinfo import ZoneInfo

from counterfoil.common.chart import CUSTOMER_PREFIX, currency_of
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.money import decimals_of, format_amount, parse_amount
from counterfoil.payments.iso20022.pain001 import Defect, Transfer
from counterfoil.payments.iso20022.pain002 import LONGEST_ID, Status, Transaction
from counterfoil.payments.payments.requests import Outsider, PaymentRequest
from counterfoil.payments.rails.files import identity
from counterfoil.payments.rails.files.model import File, FileLine, Line, Names, Outcome

# The code of a line that is not paid because an earlier copy of its file had it.
DUPLICATE = "duplicate_payment"

_LINE_DIGEST_BYTES = 8
_LONGEST_TEXT, _LONGEST_CODE = 140, 200
_ACCOUNTS_REMEMBERED = 20_000
_NUMBER_DIGITS = 8
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")
_ISO_CODE = re.compile(r"\b[A-Z]{2}[A-Z0-9]{2}\b")
# ISO's status reason for each of our codes. Any other is NARR, and our code follows it.
_REASONS = {
    "account_closed": "AC04",
    "account_frozen": "AC06",
    "cancelled": "DS02",
    DUPLICATE: "AM05",
    "insufficient_funds": "AM04",
    "invalid_amount": "AM12",
    "rail_unreachable": "AB07",
    "unknown_account": "AC01",
    "unknown_asset": "AM11",
}
_STATUSES: dict[str, Status] = {
    "completed": "ACSC",
    "pending": "ACSP",
    "needs_attention": "PDNG",
    "failed": "RJCT",
    "returned": "RJCT",
}
# The problem that an upload is answered with, for the first defect that has one.
_CODES = {
    "DU01": "id_conflict",
    "AM19": "wrong_count",
    "AM20": "wrong_count",
    "AM16": "wrong_control_sum",
    "AM17": "wrong_control_sum",
}


class Faulty(Exception):
    """A line's defect: ISO's reason, and the cause."""


class Checker:
    """Checks one file's transfers, and keeps their totals and digest."""

    def __init__(
        self, directory: Directory, decimals: Mapping[str, int], accounts: Sequence[str]
    ) -> None:
        self._payee = lru_cache(_ACCOUNTS_REMEMBERED)(directory.payee)
        self._account = lru_cache(_ACCOUNTS_REMEMBERED)(directory.account)
        self._zone = ZoneInfo(directory.settings.time_zone)
        self._decimals = decimals
        self._accounts = accounts
        self._allowed: dict[str, set[str | None]] = {}
        self._units: dict[str, int] = defaultdict(int)
        self._digest = self._dated = self._undated = 0
        self.debtors: set[str] = set()

    @property
    def totals(self) -> dict[str, str]:
        return {c: format_amount(units, self._decimals[c]) for c, units in self._units.items()}

    @property
    def digest(self) -> str:
        """A sum over the lines, so sorting a list does not make it another."""
        return fingerprint(str(self._digest)).hex()

    @property
    def dated_digest(self) -> str:
        return fingerprint(str(self._dated)).hex()

    @property
    def undated_digest(self) -> str:
        return fingerprint(str(self._undated)).hex()

    def check(self, transfer: Transfer) -> tuple[Line, Names]:
        """Raises `Faulty` for the first defect that applies."""
        debtor, currency = transfer.debtor, transfer.currency
        if debtor.method == "CHK":
            raise Faulty("AG03", "cheques are not issued; PmtMtd must be TRF")
        if debtor.currency not in (None, currency) or transfer.delivered_in not in (None, currency):
            raise Faulty("AM03", "it needs a conversion, which takes a quote and not a file")
        try:
            decimals = decimals_of(currency, self._decimals)
            units = parse_amount(transfer.amount, currency, decimals)
        except Problem as problem:
            raise Faulty(reason_of(problem.code), problem.detail) from None
        source, destination = self._source(debtor.account, currency), self._destination(transfer)
        if source == destination:
            raise Faulty("AC03", "the debtor's and the creditor's account are the same")
        amount = format_amount(units, decimals)
        line = Line(
            transfer.line,
            source,
            destination,
            amount,
            debtor.execute_at and self._instant(debtor.execute_at),
            one_line(debtor.group, "PmtInfId", LONGEST_ID),
            one_line(transfer.instruction_id, "InstrId", LONGEST_ID),
            one_line(transfer.end_to_end_id, "end-to-end id", LONGEST_ID),
        )
        names = Names(one_line(transfer.name, "creditor's name"))
        names.remittance = one_line(transfer.remittance, "remittance information")
        if destination is None:
            names.account = one_line(_compact(transfer.account), "creditor's account")
            names.bank = one_line(_compact(transfer.bank), "creditor's bank")
            names.customer_name = one_line(debtor.name, "debtor's name")
        self._units[currency] += units
        # The time as it was written, so that a change of zone does not make it another file.
        meaning = source, destination, amount, debtor.execute_at, line.end_to_end_id
        words = names.name, names.account, names.bank, names.remittance
        self._identify(line, names, fingerprint(meaning, words))
        return line, names

    def _identify(self, line: Line, names: Names, digest: bytes) -> None:
        line.digest = digest[:_LINE_DIGEST_BYTES]
        self.debtors.add(line.source)
        self._digest += int.from_bytes(digest)
        self._dated += int.from_bytes(identity.mark(line, names))
        self._undated += int.from_bytes(identity.mark(line, names, dated=False))

    def _instant(self, written: datetime) -> datetime:
        """A day, or a time with no offset, is in the bank's zone."""
        instant = written.replace(tzinfo=written.tzinfo or self._zone).astimezone(UTC)
        if instant.year > 2999:
            raise Faulty("DT01", "the requested date is after 2999")
        return instant

    def _source(self, identifier: str, currency: str) -> str:
        source = self._account(identifier, currency)
        if source is None:
            raise Faulty("AC02", f"the debtor's account is not one of ours in {currency}")
        if currency not in self._allowed:
            self._allowed[currency] = {self._account(a, currency) for a in self._accounts}
        if source not in self._allowed[currency] and "*" not in self._accounts:
            raise Faulty("AG01", f"this sender may not debit {source}")
        return source

    def _destination(self, transfer: Transfer) -> str | None:
        account = one_line(transfer.account, "creditor's account", _LONGEST_CODE)
        if account is None:
            raise Faulty("AC03", "the creditor's account is missing")
        destination = self._payee(account, transfer.bank, transfer.currency, bare_number=True)
        if destination is None and account.count(".") > 1 and account[0].isalpha():
            wanted = f"{CUSTOMER_PREFIX}<name>.{transfer.currency}"
            raise Faulty("AC03", f"the creditor's account code is not of the form {wanted}")
        unclear = destination and transfer.bank_described and not transfer.bank
        if unclear and len(_compact(account) or "") == _NUMBER_DIGITS:
            cause = "the creditor's number could be ours or that of the bank beside it"
            raise Faulty("RC01", f"{cause}; give that bank's BIC or sort code, or an IBAN")
        return destination


def one_line(text: str | None, what: str, longest: int = _LONGEST_TEXT) -> str | None:
    if not text:
        return None
    if not (text.isascii() and text.isprintable()) or "  " in text:
        text = _BLANKS.sub(" ", normalize("NFC", text)).strip()
    if len(text) > longest:
        raise Faulty("FF01", f"the {what} has more than {longest} characters")
    return text or None


def _compact(identifier: str | None) -> str | None:
    """Without the spaces that an IBAN is printed with, or the hyphens of a sort code."""
    if not identifier:
        return None
    compact = "".join(identifier.split())
    if compact.replace("-", "").isdecimal():
        return compact.replace("-", "")
    # A rail's token, such as card_4242, keeps its case.
    return compact.upper() if compact.isalnum() else compact


def payment_id(file: str, line: int) -> str:
    return derive_id("file line", file, line)


def request(
    line: Line, names: Names, rail: str, now: datetime, metadata: dict[str, str] | None = None
) -> PaymentRequest:
    """`now` is when the file came, so that a line makes the same request each time."""
    later = line.execute_at if line.execute_at and line.execute_at > now else None
    fields: dict[str, object] = {"source": line.source, "amount": line.amount, "metadata": metadata}
    if later:
        fields["execute_at"] = later
    if line.destination:
        fields["destination"] = line.destination
    else:
        assert names.account
        fields["payee"] = Outsider(
            rail=rail,
            account=names.account,
            name=names.name,
            bank=names.bank,
            remittance=names.remittance,
            customer_name=names.customer_name,
            end_to_end_id=line.end_to_end_id,
        )
    return PaymentRequest.model_validate(fields)


def reason_of(code: str | None, detail: str | None = None) -> str:
    if code == "rail_rejected" and (theirs := _ISO_CODE.search(detail or "")):
        return theirs[0]
    return _REASONS.get(code or "", "NARR")


def shown(number: int, line: Line, names: Names, outcome: Outcome) -> FileLine:
    rejected = _STATUSES[outcome.status] == "RJCT"
    return FileLine(
        number,
        outcome.payment,
        outcome.reference,
        outcome.status,
        outcome.code,
        outcome.detail,
        reason_of(outcome.code, outcome.detail) if rejected else None,
        line.source,
        line.destination,
        line.amount,
        currency_of(line.source),
        line.execute_at,
        line.group,
        line.instruction_id,
        line.end_to_end_id,
        names.name,
        names.account,
        names.remittance,
    )


def reported(file: File, number: int, line: Line, outcome: Outcome, now: datetime) -> Transaction:
    status, why = _STATUSES[outcome.status], None
    if status == "RJCT":
        why = Defect(reason_of(outcome.code, outcome.detail), outcome.code or outcome.status)
    elif file.status == "interrupted" and outcome.payment is None:
        status = "PDNG"
    elif status == "ACSP" and line.execute_at and line.execute_at > now:
        status = "ACCP"
    return Transaction(
        number, line.group, line.instruction_id, line.end_to_end_id, status, why, outcome.reference
    )


def refusal(file: File) -> Problem:
    """What an upload that was refused is told."""
    defects = sorted(file.problems, key=lambda defect: defect.reason not in _CODES)
    causes = [defect.detail for defect in defects[:5]]
    if file.problem_count > len(causes):
        causes.append(f"and {file.problem_count - len(causes):,} more")
    detail = f"file {file.id} was refused, and it paid nothing: {'; '.join(causes)}"
    return Problem(_CODES.get(defects[0].reason, "invalid_file"), detail)
