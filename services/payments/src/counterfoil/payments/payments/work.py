"""One transaction's changes to payments. They commit together with the messages that they cause."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from msgspec.json import encode

from counterfoil.common import restores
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
from counterfoil.payments.payments import engine, rules, store, trail
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.payments.trail import Remark
from counterfoil.payments.quotes import rules as quotes
from counterfoil.payments.rails import store as dispatches
from counterfoil.payments.rails.model import Note, Parties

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
        self._failed_refunds: list[Payment] = []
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

    def begin(self, order: Order) -> State:
        state = self.states[order.id] = rules.begin(order, next(self._references), self.now)
        if order.parties:
            self._parties[order.id] = order.parties
        if order.note:
            self.note(order.id, order.actor, order.note)
        self.drive(state, may_begin=True)
        return state

    def drive(self, state: State, *, may_begin: bool = False) -> None:
        payment = state.payment
        self._driven[payment.id] = state
        was, steps = payment.status, len(payment.steps)
        move = engine.drive(state, self.now, may_begin)
        if move is None:
            if payment.status == "failed" != was:
                self._after_failure(state)
            if payment.rail and was == "pending":
                self.answer_peer(state)
        elif move.type:
            self._commands.append(engine.command(state, move, move.type, self._region))
            if payment.rail or payment.price:
                self._accounts |= dict.fromkeys(chart.needed_by(payment), state.traceparent)
        elif peer := peer_of(payment.rail):
            self._to_peers[peer][payment.id] = crossings.request(state)
        elif len(payment.steps) > steps:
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

    async def tell_lender(self, payout: State) -> None:
        """Say how a loan's payout ended, if it has."""
        if payout.payment.ended_at:
            outcome = event(payout.payment, payout.traceparent, encode(payout.payment))
            await outbox.write(self.tx, topics.LOAN_PAYOUTS, [outcome])

    def _after_failure(self, state: State) -> None:
        payment = state.payment
        if payment.kind == "refund" or (payment.parent and peer_of(payment.rail)):
            self._failed_refunds.append(payment)
        if payment.quote and not payment.journals:
            self._commands.append(quotes.release(payment.quote, self._region, state.traceparent))

    async def _free_failed_refunds(self) -> None:
        parents = await self.lock({refund.parent or "" for refund in self._failed_refunds})
        for refund in self._failed_refunds:
            parent = parents[refund.parent or ""]
            rules.stays_after_all(parent, refund)
            self.drive(parent)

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
