"""Takes the other regions' payments, and their answers to ours."""

from collections.abc import Sequence
from dataclasses import dataclass

from counterfoil.common import restores
from counterfoil.common.assets import Assets
from counterfoil.common.bus.inbox import Inbox, Message
from counterfoil.common.database import Pool
from counterfoil.common.ids import RECOVERED, id_conflict
from counterfoil.common.messages import crossings, topics
from counterfoil.common.messages.crossings import Crossing, CrossingEnded
from counterfoil.payments.crossings import rules
from counterfoil.payments.payments import engine, moves, store
from counterfoil.payments.payments.model import Answer
from counterfoil.payments.payments.rules import is_converted
from counterfoil.payments.payments.saga import Saga

_AT_ONCE = 1000


@dataclass
class Crossings:
    pool: Pool
    assets: Assets
    saga: Saga

    def inbox(self, region: str) -> Inbox:
        return Inbox(topics.crossings_into(region), self.pool, crossings.ALL, self._handle)

    async def _handle(self, messages: Sequence[Message]) -> None:
        answers = [_answer(m) for m in messages if isinstance(m.body, CrossingEnded)]
        await self.saga.advance(answers, ())
        asked = [message for message in messages if isinstance(message.body, Crossing)]
        for start in range(0, len(asked), _AT_ONCE):
            await self._receive(asked[start : start + _AT_ONCE])

    async def _receive(self, asked: Sequence[Message]) -> None:
        known = await self.assets.decimals({message.body.currency for message in asked})
        orders = [
            rules.arrival(m.body, topics.region_of(m.record.topic)[0], m.traceparent, known)
            for m in asked
        ]
        async with self.saga.work(may_begin=len(orders)) as work:
            # Our first answer may have been lost with the data. These wait until it is found.
            await restores.refuse_while_open(work.tx)
            parents = await work.lock({m.body.refunds for m in asked if m.body.refunds})
            converted = [id for id, state in parents.items() if is_converted(state.payment)]
            busy = await store.with_children_under_way(work.tx, converted) if converted else set()
            begun = await store.find(work.tx, [order.id for order in orders])
            for message, order in zip(asked, orders, strict=True):
                if earlier := begun.get(order.id):
                    if earlier.fingerprint not in (order.fingerprint, RECOVERED):
                        raise id_conflict(message.body.payment)
                    work.answer_peer(earlier)
                    continue
                if refunds := message.body.refunds:
                    rules.take_back(parents.get(refunds), order, refunds in busy)
                    if order.parent:
                        busy.add(refunds)
                        work.drive(parents[refunds])
                begun[order.id] = work.begin(order)


def _answer(message: Message) -> Answer:
    ended: CrossingEnded = message.body
    # A rail's refusal is never tried again, so this is the only attempt.
    step = engine.step_id(ended.payment, moves.CALL_RAIL.name, 1)
    if ended.code is None:
        return Answer(ended.payment, step, "applied", message.traceparent)
    detail = f"region {topics.region_of(message.record.topic)[0]} refused it: {ended.detail}"
    return Answer(ended.payment, step, "refused", message.traceparent, ended.code, detail)
