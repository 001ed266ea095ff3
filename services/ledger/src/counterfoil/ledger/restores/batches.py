"""Puts atomic batches together again from their events, so that each returns whole or not at all.

A batch is published as `batch_started`, its journals and `batch_posted`, and Kafka may have only
some of these. So `survey` is shown every event before any is written again, and `assemble` then
holds each batch's journals back until it has them all.

Earlier releases published no `batch_started`. A batch of theirs that was cut short is known only
by the ids that the ledger derived for its journals.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from counterfoil.common.database import Pool
from counterfoil.common.ids import is_derived
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import AccountChange, BatchStarted, Journal, PostedBatch
from counterfoil.ledger.accounts.closing import closing_of
from counterfoil.ledger.restores.rules import WholeBatch
from counterfoil.ledger.writing import reading

# An id and an epoch. After a restore, an id that was lost may be used for something else.
_Key = tuple[str, int]


@dataclass
class _Lost:
    """A batch that the books lack."""

    header: BatchStarted | PostedBatch
    # The ids of those of its journals that Kafka or the books have.
    found: set[str]
    held_back: dict[str, Journal] = field(default_factory=dict)
    is_assembled: bool = False

    @property
    def is_whole(self) -> bool:
        return len(self.found) == len(self.header.journals)

    def assemble(self) -> WholeBatch:
        journals, self.held_back, self.is_assembled = self.held_back, {}, True
        return WholeBatch(self.header, journals)


class Batches:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._lost: dict[_Key, _Lost] = {}
        self._by_journal: dict[_Key, _Lost] = {}
        # The journals that the last transaction in the events has published so far.
        self._transaction: tuple[datetime | None, set[str]] = None, set()
        # Journals that must belong to a batch, which no event has named yet.
        self._unclaimed: dict[_Key, Journal] = {}
        # Closings of which a journal has been seen, and not yet the closing itself.
        self._closings: set[str] = set()

    async def survey(self, events: Sequence[Any]) -> None:
        headers = [event.id for event in events if isinstance(event, BatchStarted | PostedBatch)]
        in_books = set(await reading.used(self._pool, headers)) if headers else set()
        for event in events:
            if isinstance(event, Journal):
                self._note_journal(event)
            elif isinstance(event, AccountChange):
                self._closings.discard(event.id)
            elif isinstance(event, BatchStarted | PostedBatch):
                await self._note_batch(event, event.id in in_books)

    def assemble(self, events: Sequence[Any]) -> Iterator[Any]:
        """The events, with each whole batch as one `WholeBatch`, and no part of any other."""
        for event in events:
            if isinstance(event, Journal):
                key = event.id, event.epoch
                batch = self._by_journal.get(key)
                if batch is None and key not in self._unclaimed:
                    yield event
                elif batch and batch.is_whole and not batch.is_assembled:
                    batch.held_back[event.id] = event
                    if len(batch.held_back) == len(batch.found):
                        yield batch.assemble()
            elif isinstance(event, PostedBatch):
                batch = self._lost.get((event.id, event.epoch))
                if batch and batch.is_whole and not batch.is_assembled:
                    yield batch.assemble()
            elif not isinstance(event, BatchStarted):
                yield event

    async def incomplete(self) -> dict[str, str]:
        """By id, the batches and closings that cannot come back and have not been sent again."""
        lost = {
            id: f"Kafka has {len(batch.found):,} of this batch's {len(batch.header.journals):,} "
            "journals, so none is posted; send the batch again under its id"
            for (id, _), batch in self._lost.items()
            if not batch.is_whole
        }
        by_transaction = defaultdict(list)
        for journal in self._unclaimed.values():
            by_transaction[journal.recorded_at].append(journal)
        for at, (first, *rest) in by_transaction.items():
            lost[first.id] = (
                f"this journal and {len(rest):,} more began a batch that {first.actor} sent at "
                f"{at:%Y-%m-%d %H:%M:%S} UTC; Kafka lacks its end, so none is posted; "
                "send the batch again under its id"
            )
        for id in self._closings:
            lost[id] = (
                "Kafka has only part of this closing, so nothing is posted and the account is "
                "open; send the closing again under its id"
            )
        in_books = set(await reading.used(self._pool, list(lost)))
        return {id: why for id, why in lost.items() if id not in in_books}

    def _note_journal(self, journal: Journal) -> None:
        if journal.recorded_at != self._transaction[0]:
            self._transaction = journal.recorded_at, set()
        self._transaction[1].add(journal.id)
        if batch := self._by_journal.get((journal.id, journal.epoch)):
            batch.found.add(journal.id)
        elif closing := closing_of(journal):
            self._closings.add(closing)
        elif _is_member(journal):
            self._unclaimed[journal.id, journal.epoch] = journal

    async def _note_batch(self, header: BatchStarted | PostedBatch, is_in_books: bool) -> None:
        members = [(id, header.epoch) for id in header.journals]
        for key in members:
            self._unclaimed.pop(key, None)
        if is_in_books or (header.id, header.epoch) in self._lost:
            return
        found = self._transaction[1].intersection(header.journals)
        # An earlier release's `recover` may have posted some of its journals without the rest.
        found.update(await reading.used(self._pool, header.journals))
        batch = self._lost[header.id, header.epoch] = _Lost(header, found)
        self._by_journal |= dict.fromkeys(members, batch)


def _is_member(journal: Journal) -> bool:
    """Outside senders may not supply a derived id, so only a batch can have given it one."""
    owner = journal.owner or ""
    return is_derived(journal.id) and owner not in topics.COMMANDERS and ":" not in owner
