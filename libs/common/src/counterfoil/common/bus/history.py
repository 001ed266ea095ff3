"""Kafka is transport, not the record: each owner can publish its history again from its tables."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Literal

from counterfoil.common.bus import outbox
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.markers import REPLAY_ENDED, ReplayEnded

# Given a traceparent, yields in batches the events of all that was committed before it began.
History = Callable[[Pool, str], AsyncIterator[Sequence[Envelope]]]
Target = Literal["replay", "events"]

_LONGEST_QUEUE = 0.2
_RELAY_PATIENCE = 60


async def publish_again(
    pool: Pool, owner: str, history: Sequence[History], id: str, target: Target, traceparent: str
) -> int:
    topic = topics.replay(owner) if target == "replay" else topics.events(owner)
    count = 0
    for part in history:
        async for envelopes in part(pool, traceparent):
            await _write_when_clear(pool, topic, envelopes)
            count += len(envelopes)
    if target == "replay":
        end = REPLAY_ENDED.wrap(ReplayEnded(id, owner), id, owner, traceparent)
        await _write_when_clear(pool, topic, [end])
    return count


async def _write_when_clear(pool: Pool, topic: str, envelopes: Sequence[Envelope]) -> None:
    """Live messages share the outbox, and must not queue behind the whole of history."""
    async with pool.acquire() as connection:
        while await outbox.is_behind(connection, _LONGEST_QUEUE):
            if await outbox.is_behind(connection, _RELAY_PATIENCE):
                raise Problem("unavailable", "the relay is not publishing; start it and ask again")
            await asyncio.sleep(0.02)
        await outbox.write(connection, topic, envelopes)
