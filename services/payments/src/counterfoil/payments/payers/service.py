"""Finds each payer's name just before a rail is first called, and stores it with the payment.

The name is asked for over Kafka, a batch at a time. Until the reply comes, the payment waits and
uses none of its tries. Every copy of its message is then written from the stored name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import uuid4

from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Inbox, Message
from counterfoil.common.database import Pool
from counterfoil.common.messages import topics
from counterfoil.common.messages.holders import QUERY, REPLY, HolderQuery
from counterfoil.payments.payers import rules, store
from counterfoil.payments.payments import engine, trail
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails import store as dispatches
from counterfoil.payments.rails.model import Note, Parties
from counterfoil.payments.rails.store import Dispatch

_ACTOR = "payments"
_WAITING = Note("waiting for the customers service to name the payer")


@dataclass
class PayerNames:
    pool: Pool
    saga: Saga

    def inbox(self) -> Inbox:
        return Inbox(topics.PAYERS, self.pool, [REPLY], self._take_replies)

    async def keep_named(self, due: Sequence[Dispatch]) -> list[Dispatch]:
        """The dispatches whose payer is named. The rest fall due again once theirs is."""
        unnamed = await store.unnamed(self.pool, [each.payment for each in due]) if due else []
        if not unnamed:
            return list(due)
        states = await payments.find(self.pool, unnamed)
        accounts = {id: state.payment.source for id, state in states.items()}
        numbered = {id: code for id, code in accounts.items() if rules.may_have_holder(code)}
        if numbered:
            await self._ask(numbered, states[next(iter(numbered))].traceparent)
        await self._record(dict.fromkeys(accounts.keys() - numbered.keys()))
        return [each for each in due if each.payment not in states]

    async def _take_replies(self, messages: Sequence[Message]) -> None:
        await self._record({id: name for m in messages for id, name in m.body.names.items()})

    async def _record(self, holders: Mapping[str, str | None]) -> None:
        """`holders` gives the holder's name for each payment. A stored name stays."""
        if not holders:
            return
        async with self.saga.work() as work:
            states = await work.lock(holders)
            waiting = await store.lock_unnamed(work.tx, holders)
            parties = await trail.parties_of(work.tx, [each.payment for each in waiting])
            named: dict[str, Parties] = {}
            ask_only = []
            for each in waiting:
                id, state = each.payment, states[each.payment]
                payment, its = state.payment, parties.get(id, Parties())
                payer = rules.our_side(payment.kind, its)
                payer.name, problem = rules.name_payer(payment.source, payer.name, holders[id])
                if problem is None:
                    named[id] = its
                elif each.may_have_left:
                    # Only the rail's word can unwind it.
                    ask_only.append(id)
                else:
                    await dispatches.withdraw(work.tx, id)
                    engine.end_step(state, "refused", work.now, problem.code, problem.detail)
                    work.drive(state)
                work.rails.add(payment.rail or "")
            await store.save_names(work.tx, named)
            await store.mark_named(work.tx, [*named, *ask_only], ask_only)

    async def _ask(self, accounts: Mapping[str, str], traceparent: str) -> None:
        async with self.saga.work() as work:
            counts = await store.count_query(work.tx, accounts)
            if not counts:
                return
            query, id = HolderQuery({each: accounts[each] for each in counts}), str(uuid4())
            await outbox.write(
                work.tx, topics.HOLDER_QUERIES, [QUERY.wrap(query, id, id, traceparent)]
            )
            for payment, count in counts.items():
                if count == 2:
                    work.note(payment, _ACTOR, _WAITING)
