"""Tells payments the names of the customers whose accounts are about to pay out."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Inbox, Message
from counterfoil.common.database import Pool, transaction
from counterfoil.common.messages import topics
from counterfoil.common.messages.holders import QUERY, REPLY, HolderReply
from counterfoil.customers.holders import store


def inbox(pool: Pool) -> Inbox:
    return Inbox(topics.HOLDERS, pool, [QUERY], partial(_answer, pool))


async def _answer(pool: Pool, queries: Sequence[Message]) -> None:
    async with transaction(pool) as tx:
        # A restored database may have lost an account or a change of name. Payments asks again.
        if await restores.open_since(tx):
            return
        codes = {code for query in queries for code in query.body.payments.values()}
        names = await store.names(tx, codes)
        replies = []
        for query in queries:
            known = {id: names[code] for id, code in query.body.payments.items() if code in names}
            id = str(uuid4())
            replies.append(REPLY.wrap(HolderReply(known), id, id, query.traceparent))
        await outbox.write(tx, topics.HOLDER_REPLIES, replies)
