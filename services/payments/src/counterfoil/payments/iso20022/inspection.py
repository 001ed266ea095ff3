"""What a payment message holds, and what is wrong with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import IO

from iso4217 import Currency

from counterfoil.common.errors import Problem, attempt
from counterfoil.payments.iso20022 import pacs, schemas
from counterfoil.payments.iso20022.amounts import Total, padded
from counterfoil.payments.iso20022.pain001 import Initiation
from counterfoil.payments.iso20022.reading import Document

_DECIMALS = {currency.code: currency.exponent or 0 for currency in Currency}


@dataclass
class Inspection:
    """Instructions and returns count as credits. `statuses` counts those of a pacs.002."""

    format: str | None = None
    entries: int = 0
    totals: dict[str, dict[str, str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    statuses: dict[str, int] = field(default_factory=dict)


def inspect(source: IO[bytes]) -> Inspection:
    """A file that cannot be read to its end gives no figures, only the problem."""
    format = None
    try:
        document = Document(source)
        format = document.format
        if document.kind == "pain.001":
            return _initiation(document)
        if document.kind in pacs.KINDS:
            return _interbank(document, source)
        cause = f"{format} is not read; inspect reads camt.053, pain.001, {', '.join(pacs.KINDS)}"
    except Problem as problem:
        cause = problem.detail
    return Inspection(format, problems=[cause])


def _initiation(document: Document) -> Inspection:
    initiation = Initiation(document)
    for _ in initiation.transfers():
        pass
    defects = initiation.defects
    found = Inspection(document.format, initiation.count, problems=[d.detail for d in defects.kept])
    if more := defects.count - len(defects.kept):
        found.problems.append(f"and {more} more")
    return _with_totals(found, initiation.totals)


def _interbank(document: Document, source: IO[bytes]) -> Inspection:
    found, reader = Inspection(document.format), pacs.Reader(document)
    totals: dict[str, Total] = defaultdict(Total)
    statuses: Counter[str] = Counter()
    for entry in reader.entries():
        found.entries += 1
        if entry.money:
            totals[entry.money[1]].add(entry.money[0])
        else:
            statuses[" ".join([entry.status or "none", *entry.reason_codes[:1]])] += 1
    found.statuses = dict(statuses)
    found.problems = [defect.detail for defect in reader.defects]
    if source.tell() > pacs.MOST_BYTES:
        found.problems.append("it is too large for the bank rail, and its XSD was not checked")
    else:
        source.seek(0)
        if problem := attempt(schemas.check, Document(source).whole(), document.format):
            found.problems.append(problem.detail)
    return _with_totals(found, totals)


def _with_totals(found: Inspection, totals: dict[str, Total]) -> Inspection:
    for currency, total in totals.items():
        decimals = _DECIMALS.get(currency, 0)
        credits, debits = padded(str(total), decimals), padded("0", decimals)
        found.totals[currency] = {"credits": credits, "debits": debits}
        if currency not in _DECIMALS:
            found.problems.append(f"{currency} is not an ISO 4217 currency")
        elif len(credits.partition(".")[2]) > decimals:
            found.problems.append(f"an amount has more than the {decimals} decimals of {currency}")
    return found
