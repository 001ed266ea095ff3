"""Drives payments. Each change of state commits together with the messages that it causes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from prometheus_client import Counter

from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.http.waiting import Waiters
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import AssetRegistered
from counterfoil.common.messages.payments import Payment
from counterfoil.common.references import Allocator, reference
from counterfoil.common.settings import Settings
from counterfoil.payments.payments import rules, store
from counterfoil.payments.payments.model import Accepted, Order, PaymentRequest

COMMANDS = topics.commands(rules.OWNER)
_EVENTS = topics.events(rules.OWNER)
_PAYMENTS = Counter("counterfoil_payments", "Payments that reached a status.", ["status"])


class Saga:
    def __init__(self, pool: Pool, assets: Assets, settings: Settings) -> None:
        self._pool = pool
        self._assets = assets
        self._region = settings.region
        self._prefix = settings.reference_prefix
        self._references = Allocator(pool, "payment")
        self._batcher = Batcher("payments", self._write)
        self.waiters: Waiters[Payment] = Waiters(partial(store.ended, pool))

    async def accept(
        self, actor: str, traceparent: str, requests: Sequence[tuple[str, PaymentRequest]]
    ) -> list[Accepted | Problem]:
        known = await self._assets.decimals({currency_of(r.source) for _, r in requests})
        orders = [attempt(rules.check, id, r, actor, traceparent, known) for id, r in requests]
        return await apply_to_valid(orders, self._batcher.submit)

    async def advance(self, messages: Sequence[Message]) -> None:
        """Handle the ledger's events."""
        await self._assets.follow(message.body for message in messages)
        answers = {
            answer.step: answer
            for message in messages
            if not isinstance(message.body, AssetRegistered)
            and (answer := rules.read_answer(message.body, message.traceparent))
        }
        if not answers:
            return
        async with transaction(self._pool) as tx:
            ended = await store.end(tx, answers.values())
            events = [rules.event(p, answers[p.steps[-1].id].traceparent) for p in ended]
            await outbox.write(tx, _EVENTS, events)
        self.waiters.announce({payment.id: payment for payment in ended})
        failed = sum(payment.status == "failed" for payment in ended)
        _PAYMENTS.labels("failed").inc(failed)
        _PAYMENTS.labels("completed").inc(len(ended) - failed)

    async def overdue(self, tx: Connection, limit: int) -> list[Envelope]:
        unanswered = await store.postpone_overdue(tx, limit)
        return [rules.command(payment, self._region, trace) for payment, trace in unanswered]

    async def _write(self, orders: list[Order]) -> list[Accepted | Problem]:
        known = await store.find(self._pool, [order.id for order in orders])
        numbers = iter(await self._references.take(len({o.id for o in orders} - known.keys())))
        now = datetime.now(UTC)
        begun: list[tuple[Order, Payment]] = []
        results: list[Accepted | Problem] = []
        for order in orders:
            if order.id in known:
                payment, meaning = known[order.id]
                same = meaning == order.fingerprint
                results.append(Accepted(payment, fresh=False) if same else id_conflict(order.id))
                continue
            payment = rules.begin(order, reference("PAY", self._prefix, next(numbers)), now)
            known[order.id] = payment, order.fingerprint
            begun.append((order, payment))
            results.append(Accepted(payment, fresh=True))
        if begun:
            await self._record(begun)
        return results

    async def _record(self, begun: list[tuple[Order, Payment]]) -> None:
        commands = [rules.command(p, self._region, order.traceparent) for order, p in begun]
        events = [rules.event(payment, order.traceparent) for order, payment in begun]
        async with transaction(self._pool) as tx:
            self._batcher.release_answers()
            await store.insert(tx, begun)
            await outbox.write(tx, COMMANDS, commands)
            await outbox.write(tx, _EVENTS, events)
        _PAYMENTS.labels("pending").inc(len(begun))
