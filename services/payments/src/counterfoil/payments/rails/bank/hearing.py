"""The way in. Whatever raises here sends its message to triage, as a dead letter."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from lxml import etree

from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Pool
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.iso20022 import pacs, schemas
from counterfoil.payments.iso20022.pacs import Entry
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.bank import rules, store
from counterfoil.payments.rails.bank.model import Options, Sent
from counterfoil.payments.rails.model import Credit, Note
from counterfoil.payments.rails.news import News

_AT_ONCE = 1000


@dataclass(slots=True)
class Heard:
    kind: str
    entries: list[tuple[Entry, Note]]


@dataclass(frozen=True)
class Hearing:
    pool: Pool
    news: News
    directory: Directory
    options: Options

    def read(self, xml: bytes) -> Heard:
        document = Document(io.BytesIO(xml), pacs.MOST_BYTES)
        document.expect(*pacs.KINDS)
        message = document.whole()
        schemas.check(message, document.format, self.options.schemas)
        reader = pacs.Reader(Document(io.BytesIO(xml)))
        entries = list(reader.entries())
        if reader.defects:
            raise reader.defects[0]
        summary = f"received {document.format}"
        if len(entries) == 1:
            return Heard(document.kind, [(entries[0], Note(summary, _text(message)))])
        # A payment's trail must not show the other payments that came with it.
        own = message.findall(f"{{*}}{pacs.TRANSACTIONS[document.kind]}")
        bodies = {position: _text(element) for position, element in enumerate(own, 1)}
        notes = [Note(summary, bodies.get(entry.position or 0)) for entry in entries]
        return Heard(document.kind, list(zip(entries, notes, strict=True)))

    async def handle(self, messages: Sequence[Message]) -> None:
        for (kind, trace), run in groupby(messages, lambda m: (m.body.kind, m.traceparent)):
            entries = [entry for message in run for entry in message.body.entries]
            faults = []
            for start in range(0, len(entries), _AT_ONCE):
                some = entries[start : start + _AT_ONCE]
                if len(messages) > 1:
                    # The inbox finds which message is at fault.
                    await self._apply(kind, some, trace or new_traceparent())
                else:
                    faults += await self._salvage(kind, some, trace or new_traceparent())
            if faults:
                rest = f"; {len(faults)} of its {len(entries)} entries were not handled"
                raise Problem(faults[0].code, faults[0].detail + (rest if entries[1:] else ""))

    async def _salvage(
        self, kind: str, entries: list[tuple[Entry, Note]], trace: str
    ) -> list[Problem]:
        """One entry that can never be handled must not keep its neighbours' money from them."""
        try:
            await self._apply(kind, entries, trace)
        except Problem as problem:
            if len(entries) == 1:
                return [problem]
            half = len(entries) // 2
            first = await self._salvage(kind, entries[:half], trace)
            return first + await self._salvage(kind, entries[half:], trace)
        return []

    async def _apply(self, kind: str, entries: list[tuple[Entry, Note]], trace: str) -> None:
        if kind == "pacs.008":
            return await self.news.credit([self._credit(*pair) for pair in entries], trace)
        named = zip(entries, await self._originals([entry for entry, _ in entries]), strict=True)
        if kind == "pacs.004":
            returns = [rules.returned(entry, sent, note) for (entry, note), sent in named]
            return await self.news.take_back(returns, trace)
        reports = []
        for (entry, note), sent in named:
            if sent is None:
                raise entry.part.fault("is about no transfer that was sent from here")
            reports.append(rules.report(entry, sent, self.options.duplicate_codes, note))
        if strangers := await self.news.report(reports):
            raise Problem("invalid_message", f"no payment has the key {min(strangers)}")
        return None

    def _credit(self, entry: Entry, note: Note) -> Credit:
        assert entry.money is not None
        account = self.directory.account(entry.part.account("CdtrAcct") or "", entry.money[1])
        return rules.credit(entry, account, note)

    async def _originals(self, entries: list[Entry]) -> list[Sent | None]:
        named = [list(rules.uetrs(entry)) for entry in entries]
        sent = await store.find(self.pool, {uetr for uetrs in named for uetr in uetrs})
        return [next((sent[uetr] for uetr in uetrs if uetr in sent), None) for uetrs in named]


def _text(element: etree._Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)
