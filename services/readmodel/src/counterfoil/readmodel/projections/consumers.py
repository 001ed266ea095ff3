"""Applies a batch of events, and records it as seen, in one transaction."""

from collections.abc import Sequence
from typing import Any

from counterfoil.common import restores
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import customers, ledger, markers, payments, topics
from counterfoil.common.messages.envelope import MessageType
from counterfoil.readmodel.projections import rules, store, timing
from counterfoil.readmodel.rebuilds import store as rebuilds

FOLLOWS: Sequence[MessageType[Any]] = (
    ledger.JOURNAL_POSTED,
    ledger.ACCOUNT_OPENED,
    ledger.ACCOUNT_CHANGED,
    ledger.EPOCH_STARTED,
    *ledger.HOLD_BY_STATUS.values(),
    *payments.ALL,
    customers.CUSTOMER_CREATED,
    markers.REPLAY_ENDED,
)
_REPLAY_TOPICS = frozenset(map(topics.replay, topics.OWNERS))


async def project(pool: Pool, messages: Sequence[Message]) -> None:
    async with transaction(pool) as tx:
        generations = await rebuilds.lock_generations(tx)
        live = [m.body for m in messages if m.record.topic not in _REPLAY_TOPICS]
        await _fold(tx, generations["live"], live)
        if "building" in generations:
            everything = [message.body for message in messages]
            await _fold(tx, generations["building"], everything)
            for event in everything:
                if isinstance(event, markers.ReplayEnded):
                    await rebuilds.end_replay(tx, event.id, event.owner)
    timing.observe(messages)


async def _fold(tx: Connection, generation: int, events: Sequence[object]) -> None:
    payment_ids = {event.id for event in events if isinstance(event, payments.Payment)}
    fold = rules.Fold(
        await store.balances(tx, generation, rules.accounts_in(events)),
        await store.payments(tx, generation, payment_ids),
    )
    for event in events:
        fold.apply(event)
    await store.save(tx, generation, fold)
    for epoch in fold.epochs:
        await rebuilds.note_restore(tx, restores.id_of(epoch))
