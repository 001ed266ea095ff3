"""One transaction's changes to payments. They commit together with the messages that they cause."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from msgspec.json import encode

from counterfoil.common import references, restores
from counterfoil.common.bus import outbox
from counterfoil.common.chart import CLEARING_PREFIX, SUSPENSE_PREFIX
from counterfoil.common.database import Connection
from counterfoil.common.http.problems import found
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import OPEN_ACCOUNT, OpenAccount
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.payments import BY_STATUS, LEAVING, RESUMED, Payment, peer_of
from counterfoil.payments import chart
from counterfoil.payments.crossings import rules as crossings
from counterfoil.payments.payments import (
    engine,
    moves,
    returns,
    rules,
    settlement,
    store,
    trail,
    under_way,
)
from counterfoil.payments.payments.flows import UNDO_TAKE
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.payments.trail import Remark
from counterfoil.payments.quotes import rules as quotes
from counterfoil.payments.rails import store as dispatches
from counterfoil.payments.rails.model import Note, Parties, Terms
from counterfoil.payments.restores import saga_events

COMMANDS = topics.commands(rules.OWNER)
EVENTS = topics.events(rules.OWNER)


class Work:
    """Change a state that `lock` gave, then `drive` it. `opened` is shared, and only grows."""

    def __init__(
        self, tx: Connection, region: str, references: Iterator[str], opened: set[str]
    ) -> None:
        self.tx = tx
        self.now = datetime.now(UTC)
        self.states: dict[str, State] = {}
        # Those that an event was written for, and the rails that have something new to send.
        self.announced: list[Payment] = []
        self.rails: set[str] = set()
        self._region = region
        self._references = references
        self._opened = opened
        self._versions: dict[str, int] = {}
        self._driven: dict[str, State] = {}
        self._commands: list[Envelope] = []
        self._accounts: dict[str, str] = {}
        self._calls: list[Payment] = []
        # By region. A message that is due twice in one transaction goes once.
        self._to_peers: defaultdict[str, dict[str, Envelope]] = defaultdict(dict)
        self._failed_refunds: list[State] = []
        # The payments whose announced returns have settled, and those that may have an excess.
        self._returned: set[str] = set()
        self._overdrawn: set[str] = set()
        self._parties: dict[str, Parties] = {}
        self._remarks: list[Remark] = []

    async def lock(self, ids: Collection[str]) -> dict[str, State]:
        """A mapping that holds, among others, each of these payments that exists."""
        if missing := [id for id in ids if id not in self.states]:
            self.adopt((await store.lock(self.tx, missing)).values())
        return self.states

    async def lock_one(self, id: str) -> State:
        return found((await self.lock([id])).get(id), f"payment {id}")

    def adopt(self, locked: Collection[State]) -> None:
        for state in locked:
            self.states[state.payment.id] = state
            self._versions[state.payment.id] = state.payment.version

    async def children(self, parent: State) -> list[State]:
        """Locks them. Those that this transaction began are included."""
        states = await self.lock(await store.child_ids(self.tx, parent.payment.id))
        return [state for state in states.values() if state.payment.parent == parent.payment.id]

    async def claimants(self, refund: State) -> list[State]:
        """Locks the returns that are to take a failing refund's money, and have not ended."""
        ids = list(refund.marks.claimed) if refund.marks else []
        states = await self.lock(ids)
        return [states[id] for id in ids if id in states and not states[id].payment.ended_at]

    def begin(self, order: Order, reference: str | None = None, *, may_begin: bool = True) -> State:
        returns.join_case(order, self.states.get(order.parent or ""))
        reference = reference or next(self._references)
        state = self.states[order.id] = rules.begin(order, reference, self.now)
        if order.parties:
            self._parties[order.id] = order.parties
        if order.note:
            self.note(order.id, order.actor, order.note)
        self.drive(state, may_begin=may_begin)
        return state

    async def begin_return(self, parent: State, order: Order, terms: Terms | None = None) -> None:
        """Begins the customer's part of it, and its excess. So it may need two references."""
        payment = parent.payment
        if payment.kind == "charge" and payment.refunded:
            returns.free_bounced_refunds(parent, await self.children(parent))
        before = payment.refunded
        for each in returns.divide(parent, order):
            if terms:
                settlement.impose(each, terms)
            self.begin(each)
        parent.mark().returned |= payment.refunded != before and not terms
        if payment.kind == "refund" and payment.parent:
            self._overdrawn.add(payment.parent)
        self.drive(parent)

    async def clear_excess(self, parent: State) -> list[State]:
        """Gives the excesses of which the customer's account now bears all or a part."""
        if not (parent.marks and parent.marks.overdrawn):
            return []
        clearing = returns.clear_excess(parent, await self.children(parent))
        self._driven |= {refund.payment.id: refund for refund in clearing.refunds}
        if clearing.part:
            prefix = references.prefix_of(parent.payment.reference)
            number = await references.take_within(self.tx, "payment")
            self.begin(clearing.part, references.reference("PAY", prefix, number))
        for excess in clearing.changed:
            engine.try_again(excess, singled_out=False)
            self.drive(excess)
        self.drive(parent)
        return clearing.changed

    def drive(self, state: State, *, may_begin: bool = False) -> None:
        payment = state.payment
        self._driven[payment.id] = state
        was, steps = payment.status, len(payment.steps)
        awaited = payment.kind == "return" and settlement.is_waiting(payment)
        move = engine.drive(state, self.now, may_begin)
        if payment.kind == "return" and payment.parent and not peer_of(payment.rail):
            self._after_return(state, payment.parent, awaited, was)
        if payment.rail:
            self._commands += under_way.notice(state, steps, self._region)
        if move is None:
            if payment.status == "failed" != was:
                self._after_failure(state)
            if payment.rail and was == "pending":
                self.answer_peer(state)
        elif move.type:
            self._commands.append(engine.command(state, move, move.type, self._region))
            if move.name == UNDO_TAKE and payment.kind == "refund" and payment.parent:
                self._overdrawn.add(payment.parent)
            if payment.rail or payment.price:
                self._accounts |= dict.fromkeys(chart.needed_by(payment), state.traceparent)
        elif peer := peer_of(payment.rail):
            self._to_peers[peer][payment.id] = crossings.request(state)
        elif move is moves.CALL_RAIL and len(payment.steps) > steps:
            self._calls.append(payment)
            self.rails.add(payment.rail or "")

    def answer_peer(self, state: State) -> None:
        """If it arrived from another region and has ended, say how."""
        payment = state.payment
        if payment.ended_at and payment.kind not in LEAVING and (peer := peer_of(payment.rail)):
            self._to_peers[peer][payment.id] = crossings.answer(state)

    def note(self, payment: str, actor: str, note: Note, request: str | None = None) -> None:
        self._remarks.append(Remark(payment, actor, note, request))

    async def save(self) -> None:
        if self._failed_refunds:
            await self._free_failed_refunds()
        if self._returned or self._overdrawn:
            await self._update_parents()
        rows = [(state, encode(state.payment)) for state in self._driven.values()]
        if begun := [row for row in rows if row[0].payment.id not in self._versions]:
            await store.insert(self.tx, begun, self.now)
        if changed := [row for row in rows if row[0].payment.id in self._versions]:
            await store.update(self.tx, changed)
        if self._parties:
            await trail.add_parties(self.tx, self._parties, self.now)
        if self._remarks:
            await trail.add(self.tx, self._remarks)
        if self._calls:
            await dispatches.insert(self.tx, self._calls)
            marked = ((p, self._driven[p.id].marks) for p in self._calls)
            await dispatches.doubt(self.tx, [p for p, marks in marked if marks and marks.doubted])
        await outbox.write(self.tx, COMMANDS, await self._openings() + self._commands)
        # A restore holds these as it holds the rails. The sender asks again when it has ended.
        if self._to_peers and not await restores.open_since(self.tx):
            for peer, messages in self._to_peers.items():
                await outbox.write(self.tx, topics.crossings(peer), list(messages.values()))
        events = []
        for state, body in rows:
            if state.payment.version != self._versions.get(state.payment.id):
                self.announced.append(state.payment)
                events.append(event(state.payment, state.traceparent, body))
                if state.payment.kind == "loan_payout":
                    await self.tell_lender(state)
        await outbox.write(self.tx, EVENTS, events)
        unusual = {id for id, state in self._driven.items() if state.marks}
        # A new child, such as an adjustment, may follow from a change to its parent's dispatch.
        unusual.update(id for s, _ in begun if (id := s.payment.parent) and id in self.states)
        if unusual:
            await saga_events.publish(self.tx, unusual)

    async def tell_lender(self, payout: State) -> None:
        """Say how a loan's payout ended, if it has."""
        if payout.payment.ended_at:
            outcome = event(payout.payment, payout.traceparent, encode(payout.payment))
            await outbox.write(self.tx, topics.LOAN_PAYOUTS, [outcome])

    def _after_return(self, state: State, parent: str, awaited: bool, was: str) -> None:
        payment = state.payment
        if state.marks and state.marks.unplaced:
            # More of the parent may have come free while the excess was being booked.
            if was == "pending" and payment.code == "in_suspense":
                self._overdrawn.add(parent)
        elif payment.status == "failed" != was:
            self._failed_refunds.append(state)
        elif awaited and not settlement.is_waiting(payment):
            self._returned.add(parent)

    async def _update_parents(self) -> None:
        returned, overdrawn = sorted(self._returned), sorted(self._overdrawn)
        parents = await self.lock({*returned, *overdrawn})
        for id in returned:
            parents[id].mark().returned = True
            self.drive(parents[id])
        for id in overdrawn:
            if id in parents:  # a restore may have lost it
                await self.clear_excess(parents[id])

    def _after_failure(self, state: State) -> None:
        payment = state.payment
        if payment.kind == "refund" or (payment.parent and peer_of(payment.rail)):
            self._failed_refunds.append(state)
        if payment.quote and not payment.journals:
            self._commands.append(quotes.release(payment.quote, self._region, state.traceparent))

    async def _free_failed_refunds(self) -> None:
        parents = await self.lock({each.payment.parent or "" for each in self._failed_refunds})
        for refund in self._failed_refunds:
            parent = parents[refund.payment.parent or ""]
            rules.stays_after_all(parent, refund)
            self._overdrawn.add(parent.payment.id)
            self.drive(parent)
            # If the command that gave the money back came late, these found none to take.
            for claimant in await self.claimants(refund):
                if engine.try_again(claimant, singled_out=False):
                    self.drive(claimant)

    async def _openings(self) -> list[Envelope]:
        """Until the ledger has said that an account is open, each step that needs it asks first."""
        if unsure := self._accounts.keys() - self._opened:
            self._opened.update(await store.opened(self.tx, unsure))
        return [
            OPEN_ACCOUNT.wrap(opening(code), code, self._region, self._accounts[code])
            for code in sorted(unsure - self._opened)
        ]


def event(payment: Payment, traceparent: str, body: bytes) -> Envelope:
    resumed = payment.status == "pending" and payment.version > 1
    type = RESUMED if resumed else BY_STATUS[payment.status]
    return f"{payment.id}:{payment.version}", type.name, payment.id, traceparent, body


def opening(code: str) -> OpenAccount:
    if code.startswith((SUSPENSE_PREFIX, CLEARING_PREFIX)):
        return OpenAccount(code=code, floor=None)
    return OpenAccount(code=code)
