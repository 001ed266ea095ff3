"""Works out what some text could name, and asks each service that could know."""

import asyncio
import re
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field
from uuid import UUID

from counterfoil.client import AsyncClient, errors
from counterfoil.readmodel.console import typed
from counterfoil.readmodel.console.search import hits
from counterfoil.readmodel.console.search.hits import Hit, Hits
from counterfoil.readmodel.console.visit import attempt

KINDS = ("customers", "accounts", "payments", "journals", "breaks")

_REFERENCE = re.compile(r"(cust|pay|brk)[- ]?(?:([a-z]{1,8})[- ])?([0-9]{1,20})", re.I | re.ASCII)
_CODE_START = re.compile(r"(asset|liability|equity|revenue|expense)(\.[\w.-]*)?", re.I | re.ASCII)
_NUMBER = re.compile(r"([A-Z]{2}[0-9]{2}[A-Z]{4})?[0-9]{8,14}", re.I | re.ASCII)
_LONGEST, _LONGEST_REFERENCE = 200, 140

_Lookup = tuple[str, Awaitable[Hits]]


@dataclass
class Findings:
    hits: list[Hit] = field(default_factory=list)
    # By kind: where the rest are, and why it could not be searched.
    more: dict[str, str] = field(default_factory=dict)
    failures: dict[str, errors.CounterfoilError] = field(default_factory=dict)

    def only(self) -> Hit | None:
        """An id names one thing. A name or a caller's reference does only if nothing else could."""
        unique = [hit for hit in self.hits if hit.fit == "unique"]
        if len(unique) == 1 and not any(hit.fit == "whole" for hit in self.hits):
            return unique[0]
        alone = len(self.hits) == 1 and not (self.failures or self.more)
        return self.hits[0] if alone and self.hits[0].fit == "whole" else None


def tidy(text: str) -> str:
    """Without what copying brings along: line ends, doubled spaces and invisible marks."""
    visible = "".join(c for c in text if c.isprintable() or c.isspace())
    return " ".join(visible.split())[:_LONGEST]


async def find(bank: AsyncClient, text: str) -> Findings:
    questions = list(_questions(bank, text))
    answers = await asyncio.gather(*(attempt(asking) for _, asking in questions))
    findings, found = Findings(), list[Hit]()
    for (kind, _), answer in zip(questions, answers, strict=True):
        if isinstance(answer, Hits):
            found += answer.found
            findings.more |= {kind: answer.more} if answer.more else {}
        elif not isinstance(answer, errors.NotFound):
            findings.failures[kind] = answer
    by_address: dict[str, Hit] = {}
    for hit in sorted(found, key=lambda hit: hits.FITS.index(hit.fit)):
        by_address.setdefault(hit.address, hit)
    findings.hits = list(by_address.values())
    return findings


def _questions(bank: AsyncClient, text: str) -> Iterator[_Lookup]:
    if match := _CODE_START.fullmatch(text):
        yield "accounts", hits.accounts_under(bank, match[1].lower() + (match[2] or ""))
        if code := typed.account_code(text):
            yield "accounts", hits.account(bank, code)
            return
    if len(text) <= _LONGEST_REFERENCE:
        yield "payments", hits.payments_known_as(bank, text)
    yield "journals", hits.journals_with_reference(bank, text)
    if id := _uuid(text):
        yield from _by_id(bank, id)
        return
    yield "customers", hits.customers_named(bank, text)
    if match := _REFERENCE.fullmatch(text):
        label, region, number = match.groups()
        rest = "-".join(filter(None, (region, number.zfill(6)))).upper()
        if label.lower() == "cust":
            yield "customers", hits.customer_referenced(bank, f"cust-{rest}")
        elif label.lower() == "brk":
            yield "breaks", hits.break_referenced(bank, f"BRK-{rest}")
        else:
            yield "payments", hits.payment_referenced(bank, f"PAY-{rest}")
    if _NUMBER.fullmatch(re.sub(r"[\s-]", "", text)):
        yield "accounts", hits.accounts_held(bank, number=text)


def _by_id(bank: AsyncClient, id: str) -> Iterator[_Lookup]:
    yield "customers", hits.customer(bank, id)
    yield "accounts", hits.accounts_held(bank, id=id)
    yield "payments", hits.payment(bank, id)
    yield "payments", hits.quote(bank, id)
    yield "journals", hits.outcome(bank, id)
    yield "journals", hits.journals_of_operation(bank, id)


def _uuid(text: str) -> str | None:
    try:
        return str(UUID(text.lower()))
    except ValueError:
        return None
