"""Turns callers' requests into payments."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from counterfoil.common import restores
from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Pool
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.ids import RECOVERED, fingerprint, id_conflict
from counterfoil.common.messages.payments import peer_of
from counterfoil.common.money import canonical, parse_amount, parse_written
from counterfoil.common.settings import Settings
from counterfoil.payments.crossings.rules import route
from counterfoil.payments.payers.intake import refuse_nameless
from counterfoil.payments.payers.rules import check_given_name
from counterfoil.payments.payments import moves, own_accounts, rules, store, trail
from counterfoil.payments.payments.model import Accepted, Order, State
from counterfoil.payments.payments.requests import PaymentRequest, RefundRequest
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.work import Work
from counterfoil.payments.quotes import corridors
from counterfoil.payments.quotes import rules as quoting
from counterfoil.payments.quotes import store as quotes
from counterfoil.payments.quotes.model import Quote
from counterfoil.payments.rails.model import Parties, Rail
from counterfoil.payments.restores import parties as lost_parties


class Intake:
    def __init__(
        self, pool: Pool, assets: Assets, saga: Saga, rails: Mapping[str, Rail], settings: Settings
    ) -> None:
        self._region, self._regions = settings.region, settings.regions
        self._directory = Directory(settings)
        self._pool = pool
        self._assets = assets
        self._saga = saga
        self._rails = rails
        self._batcher = Batcher("payments", self._write)

    async def accept(
        self, actor: str, traceparent: str, requests: Sequence[tuple[str, PaymentRequest]]
    ) -> list[Accepted | Problem]:
        """The ledger decides their first steps in this order."""
        orders = await self.check(actor, traceparent, requests)
        return await apply_to_valid(orders, self._batcher.submit)

    async def check(
        self, actor: str, traceparent: str, requests: Sequence[tuple[str, PaymentRequest]]
    ) -> list[Order | Problem]:
        """It writes nothing."""
        ends = {request.source or request.destination for _, request in requests}
        known = await self._assets.decimals({currency_of(code) for code in ends if code})
        wanted = {request.quote for _, request in requests if request.quote}
        quoted = await quotes.find(self._pool, wanted) if wanted else {}
        context = known, self._rails, self._directory
        orders = [
            attempt(quoting.execute, id, request, actor, traceparent, quoted.get(request.quote))
            if request.quote
            else attempt(rules.check, id, request, actor, traceparent, *context)
            for id, request in requests
        ]
        orders = await refuse_nameless(self._pool, self._rails, orders)
        if not self._regions:
            return orders
        return [
            each if isinstance(each, Problem) else route(each, self._region, self._regions)
            for each in orders
        ]

    async def refund(
        self, id: str, parent: str, request: RefundRequest, actor: str, traceparent: str
    ) -> Accepted | Problem:
        metadata = request.metadata or {}
        amount = request.amount and canonical(request.amount)
        # The name counts only when it is given, so a request without one keeps its fingerprint.
        name = request.customer_name
        meaning = fingerprint(
            "refund", parent, amount, sorted(metadata.items()), *filter(None, [name])
        )
        async with self._saga.work(may_begin=1) as work:
            # Under this lock, refunds of one payment take turns at what is left of it.
            state = await work.lock_one(parent)
            if earlier := (await store.find(work.tx, [id])).get(id):
                return _replay(earlier, meaning)
            await restores.refuse_while_open(work.tx)  # earlier refunds may have been lost
            rules.check_refundable(state, self._region)
            whole, currency = moves.delivered(state.payment)
            units = rules.refundable(state.payment)
            if request.amount:
                units = parse_amount(request.amount, currency, parse_written(whole)[1])
            order = Order(id, meaning, "refund", "", "", "", metadata, actor, traceparent)
            refund = await self.send_back(work, state, units, order, name)
            return Accepted(refund.payment, fresh=True)

    async def send_back(
        self, work: Work, parent: State, units: int, order: Order, customer_name: str | None = None
    ) -> State:
        """Begin a refund, by the rail that the money came by."""
        others_may_fail = rules.is_converted(parent.payment) and bool(
            await store.with_children_under_way(work.tx, [parent.payment.id])
        )
        rules.going_back(parent, units, order, others_may_fail=others_may_fail)
        if order.price and not parse_written(order.price.delivered)[0]:
            detail = f"{order.amount} is worth less than a minor unit of {order.price.currency}"
            raise Problem("amount_too_small", detail)
        if peer_of(order.rail):
            order.origin = parent.payment.origin
        elif order.rail:
            id = parent.payment.id
            order.parties = (await trail.parties_of(work.tx, [id])).get(id, Parties())
            order.parties.payee.name = customer_name or order.parties.payee.name
            currency = currency_of(order.source)
            rules.check_rail(
                self._rails, order.rail, "refund", order.amount, currency, order.parties
            )
            rail = self._rails[order.rail]
            if problem := check_given_name(rail, "refund", order.source, order.parties):
                raise problem
        work.drive(parent)
        return work.begin(order)

    async def _write(self, orders: list[Order]) -> list[Accepted | Problem]:
        found = await corridors.look_up(self._pool, orders)
        known = found.earlier
        await lost_parties.supply_payments(self._pool, orders, known)
        fresh = [order for order in orders if order.id not in known]
        if not fresh:
            return [_replay(known[order.id], order.fingerprint) for order in orders]
        results: list[Accepted | Problem] = []
        async with self._saga.work(may_begin=len(fresh)) as work:
            quoted, payees = await _lock_quotes(work, {each.quote for each in fresh if each.quote})
            used = []
            for order in orders:
                if order.id in known:
                    results.append(_replay(known[order.id], order.fingerprint))
                    continue
                # These rules come after the look-up, so that a repeat gets its first answer.
                if order.quote:
                    problem = attempt(self._use, quoted[order.quote], order, payees)
                else:
                    problem = attempt(_price, order, found, work.now)
                if problem:
                    results.append(problem)
                    continue
                used += [(order.quote, order.id)] if order.quote else []
                waits = _awaits_recovery(order, found)
                state = known[order.id] = work.begin(order, may_begin=not waits)
                results.append(Accepted(state.payment, fresh=True))
            if used:
                await quotes.end(work.tx, "used", *used)
            self._batcher.release_answers()
        return results

    def _use(self, quote: Quote, order: Order, payees: Mapping[str, Parties]) -> None:
        # If it names this payment, another replica has just begun it, and our insert is redone.
        if quote.payment != order.id and (problem := quoting.check_usable(quote)):
            raise problem
        order.parties = payees.get(quote.hold)
        if quote.rail and not order.parties:
            detail = f"a restore lost the payee of quote {quote.id}; repeat the quote's request"
            raise Problem("quote_ended", detail)
        if order.parties:
            # An earlier release quoted payouts to our own accounts by rail.
            own_accounts.redirect(order, order.parties.payee, self._directory)
        own_accounts.check_distinct(order)
        quote.status, quote.payment = "used", order.id


async def _lock_quotes(work: Work, ids: set[str]) -> tuple[dict[str, Quote], dict[str, Parties]]:
    """The quotes, and by its hold the parties of each that has a payee."""
    if not ids:
        return {}, {}
    quoted = await quotes.lock_all(work.tx, ids)
    return quoted, await trail.parties_of(work.tx, [quote.hold for quote in quoted.values()])


def _price(order: Order, found: corridors.Lookup, now: datetime) -> None:
    """A payment for a later time is priced when it begins, by `schedule`."""
    own_accounts.check_distinct(order)
    if order.execute_at and order.execute_at > now:
        return
    if _awaits_recovery(order, found):
        order.execute_at = found.restored_at
    else:
        order.price = corridors.price(order, found.in_force)


def _awaits_recovery(order: Order, found: corridors.Lookup) -> bool:
    """The corridors of a restored database may be stale, so `recover` must come first."""
    return found.restored_at is not None and corridors.name_for(order) is not None


def _replay(earlier: State, meaning: bytes) -> Accepted | Problem:
    if earlier.fingerprint not in (meaning, RECOVERED):
        return id_conflict(earlier.payment.id)
    return Accepted(earlier.payment, fresh=False)
