"""pain.001: a customer's order for credit transfers, in any version.

A defect does not stop the reading, so that the sender hears of them all at once.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.amounts import Total
from counterfoil.payments.iso20022.parts import Part
from counterfoil.payments.iso20022.reading import Document

DEFECTS_KEPT = 100
# What the standard has senders write where an id is required and they have none.
NO_ID = "NOTPROVIDED"

_IBAN = re.compile(r"[A-Za-z]{2}[0-9]{2}[A-Za-z0-9 ]{1,40}")
_DAY = re.compile(r"((?:19|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2})(?:Z|[-+][0-9:]{5})?|(2[0-9-]{9}T.+)")
_BANK_DESCRIBED = [
    f"CdtrAgt/FinInstnId/{path}"
    for path in ("Nm", "LEI", "Othr/Id", "NmAndAdr/Nm", "PrtryId/Id", "ClrSysMmbId/Id")
]
# ISO's reasons for a wrong count and a wrong control sum.
_WRONG = {"GrpHdr": ("AM19", "AM16"), "PmtInf": ("AM20", "AM17")}


@dataclass(slots=True)
class Defect:
    """`reason` is from ISO's external status reason codes."""

    reason: str
    detail: str


@dataclass
class Defects:
    """The first hundred are kept."""

    kept: list[Defect] = field(default_factory=list)
    count: int = 0

    def add(self, reason: str, detail: str) -> None:
        self.count += 1
        if len(self.kept) < DEFECTS_KEPT:
            self.kept.append(Defect(reason, detail))


@dataclass(slots=True)
class Debtor:
    """What the transfers of one `PmtInf` share. `group` is its id.

    `execute_at` is naive unless the file gives an offset.
    """

    account: str
    name: str | None = None
    currency: str | None = None
    execute_at: datetime | None = None
    group: str | None = None
    method: str = "TRF"


@dataclass(slots=True)
class Transfer:
    """`line` is where it is in the file's text. `account` and `bank` are the creditor's."""

    line: int
    debtor: Debtor
    amount: str
    currency: str
    account: str | None
    name: str | None = None
    bank: str | None = None
    remittance: str | None = None
    end_to_end_id: str | None = None
    instruction_id: str | None = None
    # The currency to deliver, if the amount is given as its equivalent.
    delivered_in: str | None = None
    # Whether the creditor's bank is given in some way other than `bank`, such as by its name.
    bank_described: bool = False


@dataclass
class _Tally:
    """What a header or a `PmtInf` declares, and what was found under it."""

    part: Part
    count: int = 0
    by_currency: dict[str, Total] = field(default_factory=lambda: defaultdict(Total))
    all_read: bool = True


class Initiation:
    """`message_id`, `count`, `totals` and `defects` are complete once `transfers` has ended."""

    def __init__(self, document: Document) -> None:
        document.expect("pain.001")
        self.format = document.format
        self.message_id: str | None = None
        self.count = 0
        self.totals: dict[str, Total] = defaultdict(Total)
        self.defects = Defects()
        self._parts = document.parts()
        self._tallies: list[_Tally] = []

    def transfers(self) -> Iterator[Transfer]:
        """Those with no defect. It raises a `Problem` if the XML cannot be read to its end."""
        debtor = None
        for part in self._parts:
            depth = len(self._tallies)
            if part.name == "CdtTrfTxInf" and depth == 2:
                if transfer := self._transfer(part, debtor):
                    yield transfer
            elif part.name == "PmtInf" and depth:
                self._close(1)
                self._tallies.append(_Tally(part))
                debtor = self._debtor(part)
            elif part.name == "GrpHdr" and not depth:
                self._tallies.append(_Tally(part, by_currency=self.totals))
                self.message_id = given(part.need("MsgId"))
                part.need("NbOfTxs")
            else:
                raise part.fault("is out of place; a GrpHdr comes first, then each PmtInf")
        self._close(0)
        if not self.count:
            self.defects.add("FF01", "the message has no CdtTrfTxInf")

    def _debtor(self, part: Part) -> Debtor | None:
        before = self.defects.count
        execute_at = None
        try:
            execute_at = _requested_time(part)
        except Problem as problem:
            self.defects.add("DT01", problem.detail)
        try:
            debtor = Debtor(
                _account(part, "DbtrAcct") or part.need("DbtrAcct/Id/IBAN", "DbtrAcct/Id/Othr/Id"),
                part.text("Dbtr/Nm"),
                part.text("DbtrAcct/Ccy"),
                execute_at,
                given(part.text("PmtInfId")),
                part.text("PmtMtd") or "TRF",
            )
        except Problem as problem:
            self.defects.add("AC02", problem.detail)
            return None
        return debtor if self.defects.count == before else None

    def _transfer(self, part: Part, debtor: Debtor | None) -> Transfer | None:
        header, group = self._tallies
        self.count += 1
        header.count += 1
        group.count += 1
        try:
            amount, currency = part.money("Amt/InstdAmt", "Amt/EqvtAmt/Amt")
        except Problem as problem:
            header.all_read = group.all_read = False
            self.defects.add("AM12", problem.detail)
            return None
        group.by_currency[currency].add(amount)
        # With nothing given twice there is nothing to refuse, and a plain look-up is quicker.
        text: Callable[[str], str | None] = part.text if part.repeats else part.fields.get
        try:
            account = _account(part, "CdtrAcct")
            if debtor is None:
                return None
            return Transfer(
                part.line,
                debtor,
                amount,
                currency,
                account,
                text("Cdtr/Nm"),
                bank := part.agent("CdtrAgt"),
                part.remittance(),
                given(text("PmtId/EndToEndId")),
                given(text("PmtId/InstrId")),
                text("Amt/EqvtAmt/CcyOfTrf"),
                not bank and any(map(given, map(part.fields.get, _BANK_DESCRIBED))),
            )
        except Problem as problem:
            self.defects.add("FF01", problem.detail)
            return None

    def _close(self, depth: int) -> None:
        while len(self._tallies) > depth:
            tally = self._tallies.pop()
            if self._tallies:
                for currency, total in tally.by_currency.items():
                    self.totals[currency].add(str(total))
            try:
                self._compare(tally)
            except Problem as problem:
                self.defects.add("FF01", problem.detail)

    def _compare(self, tally: _Tally) -> None:
        """A control sum adds the amounts whatever their currencies."""
        part, total = tally.part, Total()
        for each in tally.by_currency.values():
            total.add(str(each))
        wrong_count, wrong_sum = _WRONG[part.name]
        if part.count("NbOfTxs") not in (None, tally.count):
            cause = f"has NbOfTxs {part.text('NbOfTxs')}, but the transactions number {tally.count}"
            self.defects.add(wrong_count, part.fault(cause).detail)
        if part.decimal("CtrlSum") not in (None, str(total)) and tally.all_read:
            cause = f"has CtrlSum {part.text('CtrlSum')}, but the amounts add up to {total}"
            self.defects.add(wrong_sum, part.fault(cause).detail)


def given(id: str | None) -> str | None:
    return None if not id or (len(id) == len(NO_ID) and id.upper() == NO_ID) else id


def _account(part: Part, path: str) -> str | None:
    iban = part.text(f"{path}/Id/IBAN")
    if iban is None:
        return part.text(f"{path}/Id/Othr/Id", f"{path}/Id/BBAN", f"{path}/Id/PrtryAcct/Id")
    if not _IBAN.fullmatch(iban):
        raise part.fault(f"has a {path}/Id/IBAN that is not an IBAN")
    return iban


def _requested_time(part: Part) -> datetime:
    found = _DAY.fullmatch(part.need("ReqdExctnDt", "ReqdExctnDt/Dt", "ReqdExctnDt/DtTm"))
    when: datetime | None
    try:
        when = datetime.fromisoformat(found[1] or found[2] if found else "")
        when = when.astimezone(UTC) if when.tzinfo else when
    except ValueError:
        when = None
    if when is None or when.year > 2999:
        raise part.fault("has a ReqdExctnDt that is not a date such as 2030-01-31")
    return when
