"""Tells payments the names of the customers whose accounts are about to pay out."""

from collections.abc import Sequence
from uuid import uuid4

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Pool, transaction
from counterfoil.common.messages import topics
from counterfoil.common.messages.holders import REPLY, HolderQuery, HolderReply
from counterfoil.customers.holders import store


async def answer_queries(pool: Pool, messages: Sequence[Message]) -> None:
    queries = [message for message in messages if isinstance(message.body, HolderQuery)]
    if not queries:
        return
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
