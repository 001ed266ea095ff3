"""The way in. Whatever raises here sends its message to triage, as a dead letter."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import groupby

from lxml import etree

from counterfoil.common import restores
from counterfoil.common.bus import dead_letters
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Pool
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.messages.topics import BANK_RAIL
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.iso20022 import covers, pacs, schemas
from counterfoil.payments.iso20022.covers import Cover
from counterfoil.payments.iso20022.pacs import Entry
from counterfoil.payments.iso20022.pain001 import given
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.bank import matching, rules, store
from counterfoil.payments.rails.bank.announcements import Announcements
from counterfoil.payments.rails.bank.matching import AddressedNotice, Announcement, Ids
from counterfoil.payments.rails.bank.model import Options, Sent
from counterfoil.payments.rails.bank.terms import TermsReader
from counterfoil.payments.rails.model import Credit, Note, Notice, Return
from counterfoil.payments.rails.news import News

_AT_ONCE = 1000


@dataclass(slots=True)
class Item:
    """An entry of a message. `digest` is the message's, and `position` counts from 1."""

    entry: Entry | Cover
    note: Note
    digest: bytes
    position: int


@dataclass(slots=True)
class Heard:
    kind: str
    items: list[Item]


@dataclass(frozen=True)
class Hearing:
    pool: Pool
    news: News
    directory: Directory
    options: Options

    @cached_property
    def _terms(self) -> TermsReader:
        return TermsReader(self.directory.settings, self.options)

    @cached_property
    def _announcements(self) -> Announcements:
        return Announcements(self.pool, self.news)

    def read(self, xml: bytes) -> Heard:
        document = Document(io.BytesIO(xml), pacs.MOST_BYTES)
        document.expect(*pacs.KINDS, *covers.KINDS)
        message, kind = document.whole(), document.kind
        found: list[tuple[Entry | Cover, str | None]]
        if kind in covers.KINDS:
            read = covers.notified if kind == "camt.054" else covers.transferred
            found = [(cover, _text(cover.element)) for cover in read(message)]
        else:
            found = list(self._entries(xml, document, message))
        summary, digest = f"received {document.format}", sha256(xml).digest()
        numbered = enumerate(found, 1)
        return Heard(kind, [Item(e, Note(summary, text), digest, n) for n, (e, text) in numbered])

    def _entries(
        self, xml: bytes, document: Document, message: etree._Element
    ) -> list[tuple[Entry, str | None]]:
        """Each entry, with the text that its payment's trail keeps."""
        schemas.check(message, document.format, self.options.schemas)
        reader = pacs.Reader(Document(io.BytesIO(xml)))
        entries = list(reader.entries())
        if reader.defects:
            raise reader.defects[0]
        if len(entries) == 1:
            return [(entries[0], _text(message))]
        # A payment's trail must not show the other payments that came with it.
        own = message.findall(f"{{*}}{pacs.TRANSACTIONS[document.kind]}")
        bodies = {position: _text(element) for position, element in enumerate(own, 1)}
        return [(entry, bodies.get(entry.position or 0)) for entry in entries]

    async def handle(self, messages: Sequence[Message]) -> None:
        # Any message may repeat or answer an earlier one, whose rows may be missing or out of date.
        await restores.refuse_while_restored(self.pool)
        for (kind, trace), run in groupby(messages, lambda m: (m.body.kind, m.traceparent)):
            items = [item for message in run for item in message.body.items]
            faults = []
            for start in range(0, len(items), _AT_ONCE):
                some = items[start : start + _AT_ONCE]
                if len(messages) > 1:
                    # The inbox finds which message is at fault.
                    await self._apply(kind, some, trace or new_traceparent())
                else:
                    faults += await self._salvage(kind, some, trace or new_traceparent())
            if faults:
                rest = f"; {len(faults)} of its {len(items)} entries were not handled"
                raise Problem(faults[0].code, faults[0].detail + (rest if items[1:] else ""))

    async def _salvage(self, kind: str, items: list[Item], trace: str) -> list[Problem]:
        """One entry that can never be handled must not keep its neighbours' money from them."""
        try:
            await self._apply(kind, items, trace)
        except Problem as problem:
            if len(items) == 1:
                return [problem]
            half = len(items) // 2
            first = await self._salvage(kind, items[:half], trace)
            return first + await self._salvage(kind, items[half:], trace)
        return []

    async def _apply(self, kind: str, items: list[Item], trace: str) -> None:
        if kind in covers.KINDS:
            return await self._hear_covers(items)
        entries = [(item.entry, item) for item in items if isinstance(item.entry, Entry)]
        if kind == "pacs.008":
            credits = [self._credit(entry, item.note) for entry, item in entries]
            await self.news.credit(credits, trace)
            return await self._announce([entry for entry, _ in entries], credits)
        originals = await self._originals([entry for entry, _ in entries])
        if kind == "pacs.002":
            return await self._hear_statuses(entries, originals)
        returns = [
            replace(rules.returned(entry, sent, item.note), terms=self._terms.terms(entry))
            for (entry, item), sent in zip(entries, originals, strict=True)
        ]
        await self.news.take_back(returns, trace)
        return await self._announce([entry for entry, _ in entries], returns)

    def _credit(self, entry: Entry, note: Note) -> Credit:
        assert entry.money is not None
        account = self.directory.account(entry.part.account("CdtrAcct") or "", entry.money[1])
        credit = rules.credit(entry, account, note)
        credit.terms = self._terms.terms(entry)
        if self._terms.is_for_another_bank(entry, credit.terms):
            credit.unplaced = "it is addressed to another bank"
        return credit

    async def _announce(self, entries: list[Entry], money: Sequence[Credit | Return]) -> None:
        announced = [
            Announcement(self.news.payment_id(each), matching.of_announcement(entry))
            for entry, each in zip(entries, money, strict=True)
            if each.terms
        ]
        if announced and (digests := await self._announcements.add(announced)):
            await self._replay_letters(digests)

    async def _replay_letters(self, digests: set[bytes]) -> None:
        """These messages went to triage because they came before what they are about."""
        for id, xml in await store.parked_letters(self.pool, BANK_RAIL.group, digests):
            heard = self.read(xml)
            with suppress(Problem):  # another of its entries still names nothing
                await self._apply(heard.kind, heard.items, new_traceparent())
                await dead_letters.close(self.pool, id, "replayed", self.news.actor)

    async def _hear_statuses(
        self, entries: list[tuple[Entry, Item]], originals: list[Sent | None]
    ) -> None:
        codes, reports, notices, groups = self.options.duplicate_codes, [], [], {}
        for (entry, item), sent in zip(entries, originals, strict=True):
            if sent and not rules.is_about_a_return(entry):
                reports.append(rules.report(entry, sent, codes, item.note))
                continue
            ids, notice = matching.of_status(entry), rules.notice(entry, codes, item.note)
            day = entry.part.text("FctvIntrBkSttlmDt/Dt", "FctvIntrBkSttlmDt/DtTm")
            notice.date = self._terms.future(entry.part, day)
            notices.append(AddressedNotice(ids, notice, item.digest, item.position))
            if rules.rejects_whole_message(entry) and not ids.is_whole_message:
                whole = Notice("rejected", Note(notice.note.summary), notice.reason)
                groups[ids.message] = AddressedNotice(
                    Ids(message=ids.message), whole, item.digest, -item.position, must_match=False
                )
        if reports and (strangers := await self.news.report(reports)):
            raise Problem("invalid_message", f"no payment has the key {min(strangers)}")
        await self._hear([*notices, *groups.values()], [item for _, item in entries])

    async def _hear_covers(self, items: list[Item]) -> None:
        notices = []
        for item in items:
            cover = item.entry
            assert isinstance(cover, Cover)
            if cover.is_advice:
                raise cover.part.fault("is an advice, which itself waits for a cover")
            if cover.part.name == "CdtTrfTxInf" and self._terms.whose(cover.part, "Cdtr") != "ours":
                raise cover.part.fault("has a creditor that is not this bank")
            ids = Ids(matching.uetr(cover.uetr), given(cover.transaction), given(cover.instruction))
            date = self._terms.future(cover.part, cover.day)
            notice = Notice("credited", item.note, money=cover.money, date=date)
            place = item.digest, item.position
            notices.append(AddressedNotice(ids, notice, *place, must_match=not cover.is_return))
        await self._hear(notices, items)

    async def _hear(self, notices: list[AddressedNotice], items: list[Item]) -> None:
        unmatched = await self._announcements.hear(notices) if notices else []
        places = {(each.digest, each.position) for each in unmatched if each.must_match}
        for item in items:
            if (item.digest, item.position) in places:
                cause = "is about no transfer that was sent from here, and none that was announced"
                raise item.entry.part.fault(cause)

    async def _originals(self, entries: list[Entry]) -> list[Sent | None]:
        named = [list(rules.uetrs(entry)) for entry in entries]
        sent = await store.find(self.pool, {uetr for uetrs in named for uetr in uetrs})
        return [next((sent[uetr] for uetr in uetrs if uetr in sent), None) for uetrs in named]


def _text(element: etree._Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)
