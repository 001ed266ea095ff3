"""Applies a batch of events, and records it as seen, in one transaction."""

from collections.abc import Mapping, Sequence
from typing import Any

from counterfoil.common import restores
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import customers, ledger, markers, payments, topics
from counterfoil.common.messages.envelope import MessageType
from counterfoil.readmodel import parts
from counterfoil.readmodel.projections import deferrals, rules, store, suspense, timing
from counterfoil.readmodel.projections.model import Journal, Payment
from counterfoil.readmodel.rebuilds import store as rebuilds

FOLLOWS: Sequence[MessageType[Any]] = (
    ledger.JOURNAL_POSTED.read_as(Journal),
    ledger.ACCOUNT_OPENED,
    ledger.ACCOUNT_CHANGED,
    ledger.AVAILABILITY_CHANGED,
    ledger.EPOCH_STARTED,
    *ledger.HOLD_BY_STATUS.values(),
    *(type.read_as(Payment) for type in payments.ALL),
    customers.CUSTOMER_CREATED,
    markers.REPLAY_ENDED,
)
_REPLAY_TOPICS = frozenset(map(topics.replay, topics.OWNERS))


async def project(pool: Pool, messages: Sequence[Message]) -> None:
    async with transaction(pool) as tx:
        generations = await rebuilds.lock_generations(tx)
        places = {topic: topics.region_of(topic) for topic in {m.record.topic for m in messages}}
        live = {topic: region for topic, (region, n) in places.items() if n not in _REPLAY_TOPICS}
        await _fold_regions(tx, generations["live"], live, messages)
        if "building" in generations:
            every = {topic: region for topic, (region, _) in places.items()}
            await _fold_regions(tx, generations["building"], every, messages)
            for message in messages:
                if isinstance(event := message.body, markers.ReplayEnded):
                    owner = topics.of_region(every[message.record.topic], event.owner)
                    await rebuilds.end_replay(tx, event.id, owner)
    timing.observe(messages)


async def _fold_regions(
    tx: Connection, generation: int, regions: Mapping[str, str], messages: Sequence[Message]
) -> None:
    """`regions` has the topics to take, and the region of each."""
    ids = await parts.of(tx, generation) if any(regions.values()) else {"": generation}
    for region in set(regions.values()):
        its = {topic for topic in regions if regions[topic] == region}
        await _fold(tx, ids[region], [m.body for m in messages if m.record.topic in its])


async def _fold(tx: Connection, generation: int, events: Sequence[object]) -> None:
    payment_ids = {event.id for event in events if isinstance(event, Payment)}
    fold = rules.Fold(
        await store.balances(tx, generation, rules.accounts_in(events)),
        await store.payments(tx, generation, payment_ids),
    )
    for event in events:
        fold.apply(event)
    await suspense.save(tx, generation, fold)
    await deferrals.save(tx, generation, events)
    await store.save(tx, generation, fold)
    for epoch in fold.epochs:
        await rebuilds.note_restore(tx, restores.id_of(epoch))
