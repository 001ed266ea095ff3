"""Reads what banks send each other: transfers (pacs.008), statuses (.002) and returns (.004)."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022.amounts import Total
from counterfoil.payments.iso20022.parts import Part
from counterfoil.payments.iso20022.reading import Document

KINDS = ("pacs.002", "pacs.004", "pacs.008")
# Checking a message against its XSD takes all of it into memory.
MOST_BYTES = 16 << 20

# By kind, a transaction's amount and the header's total of them.
_AMOUNTS = {
    "pacs.008": ("IntrBkSttlmAmt", "TtlIntrBkSttlmAmt"),
    "pacs.004": ("RtrdIntrBkSttlmAmt", "TtlRtrdIntrBkSttlmAmt"),
}
_GROUPS = ("OrgnlGrpInfAndSts", "OrgnlGrpInf")
TRANSACTIONS = {"pacs.002": "TxInfAndSts", "pacs.004": "TxInf", "pacs.008": "CdtTrfTxInf"}


@dataclass(slots=True)
class Entry:
    """A transaction, or a status or return that is given for a whole earlier message."""

    header: Part
    part: Part
    # What the message says of the whole earlier message that this is about.
    group: Part | None
    # Its place among the transactions, from 1. None for a whole group.
    position: int | None
    # The amount and currency that move. A status moves none.
    money: tuple[str, str] | None = None

    @property
    def original_message(self) -> str | None:
        return self._original("OrgnlMsgId")

    @property
    def original_format(self) -> str | None:
        return self._original("OrgnlMsgNmId")

    @property
    def status(self) -> str | None:
        return self.part.text("TxSts") or (self.group.text("GrpSts") if self.group else None)

    @property
    def reason_codes(self) -> list[str]:
        """Of a status or a return. A bank's own may be any text."""
        holders = ("StsRsnInf", "RtrRsnInf")
        return self.reasons(*(f"{h}/Rsn/{form}" for h in holders for form in ("Cd", "Prtry")))

    def reasons(self, *paths: str) -> list[str]:
        """Its own values at these paths, and then its group's."""
        parts = [self.part] if self.group in (None, self.part) else [self.part, self.group]
        return [value for part in parts if part for path in paths for value in part.every(path)]

    def _original(self, name: str) -> str | None:
        own = self.part.text(f"OrgnlGrpInf/{name}")
        return own or (self.group.text(name) if self.group else None)


@dataclass
class Reader:
    """Once `entries` has ended, `defects` says where the header disagrees with them."""

    document: Document
    defects: list[Problem] = field(default_factory=list)

    def entries(self) -> Iterator[Entry]:
        self.document.expect(*KINDS)
        kind, parts = self.document.kind, self.document.parts()
        header = next(parts, None)
        if header is None or header.name != "GrpHdr":
            raise Problem("invalid_message", "the message does not begin with a GrpHdr")
        groups: dict[str | None, Part] = {}
        detailed: set[str | None] = set()
        count, total, currencies = 0, Total(), set()
        for part in parts:
            if part.name in _GROUPS:
                groups[part.text("OrgnlMsgId")] = part
                continue
            if part.name != TRANSACTIONS[kind]:
                raise part.fault(f"has no place in {kind}")
            count += 1
            entry = Entry(header, part, _group_of(part, groups), count)
            detailed.add(entry.original_message)
            if kind in _AMOUNTS:
                entry.money = part.money(_AMOUNTS[kind][0])
                total.add(entry.money[0])
                currencies.add(entry.money[1])
            yield entry
        # Our messages hold one transfer each, so a transaction's status overrides its group's.
        for group in (group for id, group in groups.items() if id not in detailed):
            if kind == "pacs.002":
                yield Entry(header, group, group, None)
            elif not count:
                yield Entry(header, group, group, None, header.money(_AMOUNTS[kind][1]))
        if not count and not groups:
            raise header.fault("is followed by no transaction")
        if kind in _AMOUNTS and count:
            self.defects += _disagreements(header, _AMOUNTS[kind][1], count, total, currencies)


def _group_of(part: Part, groups: dict[str | None, Part]) -> Part | None:
    named = part.text("OrgnlGrpInf/OrgnlMsgId")
    if named is None and len(groups) == 1:
        return next(iter(groups.values()))
    return groups.get(named)


def _disagreements(
    header: Part, total_path: str, count: int, total: Total, currencies: set[str]
) -> Iterator[Problem]:
    if (stated := header.count("NbOfTxs")) not in (None, count):
        yield header.fault(f"has NbOfTxs {stated}, but the message holds {count}")
    for path in ("CtrlSum", total_path):
        if (amount := header.decimal(path)) not in (None, str(total)):
            yield header.fault(f"has {path} {amount}, but the amounts add up to {total}")
    if (currency := header.text(f"{total_path}/@Ccy")) and currencies - {currency}:
        yield header.fault(f"has its {total_path} in another currency than its transactions")
