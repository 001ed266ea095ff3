"""Books what a rail hears. Each call is durable when it returns, and safe to repeat."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

from counterfoil.common.assets import Assets
from counterfoil.common.batching import Batcher
from counterfoil.common.chart import CUSTOMER_PREFIX, currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED, UUID, derive_id, fingerprint
from counterfoil.common.messages.payments import PaymentKind
from counterfoil.common.money import (
    canonical,
    decimals_of,
    format_amount,
    parse_amount,
    parse_written,
)
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments import chart
from counterfoil.payments.payments import engine, moves, rules
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.model import Marks, Order, State
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.work import Work
from counterfoil.payments.rails import store
from counterfoil.payments.rails.model import Credit, Note, Report, Return, Verdict
from counterfoil.payments.rails.store import Dispatch

_DECIMAL = re.compile(r"[0-9]{1,78}(\.[0-9]{1,36})?")
_REASON = re.compile(r"[\w.-]{1,64}", re.ASCII)


class News:
    def __init__(self, rail: str, assets: Assets, saga: Saga) -> None:
        self.rail, self.assets, self.saga = rail, assets, saga
        self.actor = f"rail:{rail}"
        # Callbacks come one to a request, and share a transaction when they come together.
        self._reports = Batcher("rail reports", self._write_reports)

    async def report(self, reports: Sequence[Report]) -> set[str]:
        """Gives the keys that are not this rail's."""
        ours = await self._reports.submit(reports)
        return {report.key for report, is_ours in zip(reports, ours, strict=True) if not is_ours}

    async def _write_reports(self, reports: list[Report]) -> list[bool]:
        known = await self.assets.decimals({r.currency for r in reports if r.currency})
        keys = {report.key for report in reports}
        async with self._locked(keys, may_begin=2 * len(reports)) as (work, dispatches):
            for report in reports:
                if dispatch := dispatches.get(report.key):
                    work.note(dispatch.payment, self.actor, report.note)
                    self._hear(work, dispatch, report, known)
        return [report.key in dispatches for report in reports]

    async def credit(self, credits: Sequence[Credit], traceparent: str) -> None:
        known = await self.assets.decimals({credit.currency for credit in credits})
        orders = []
        for credit in credits:
            order = self._arrival("incoming", credit, known, traceparent, credit.account)
            order.parties = credit.parties
            account = credit.account or ""
            if account.startswith(CUSTOMER_PREFIX) and currency_of(account) == credit.currency:
                order.destination = account
            else:
                order.marks = Marks(unplaced="it names no account that we could have")
            orders.append(order)
        async with self.saga.work(may_begin=len(orders)) as work:
            booked = await payments.find(work.tx, [order.id for order in orders])
            for order in orders:
                if _is_new(order, booked):
                    booked[order.id] = work.begin(order)

    async def take_back(self, returns: Sequence[Return], traceparent: str) -> None:
        known = await self.assets.decimals({each.currency for each in returns})
        orders = [self._arrival("return", r, known, traceparent, r.key) for r in returns]
        keys = {each.key for each in returns if each.key}
        async with self._locked(keys, may_begin=2 * len(returns)) as (work, dispatches):
            booked = await payments.find(work.tx, [order.id for order in orders])
            for each, order in zip(returns, orders, strict=True):
                if _is_new(order, booked):
                    self._match(work, each, order, dispatches.get(each.key or ""), known)
                    booked[order.id] = work.begin(order)

    @asynccontextmanager
    async def _locked(
        self, keys: Collection[str], may_begin: int
    ) -> AsyncIterator[tuple[Work, dict[str, Dispatch]]]:
        ours = [key for key in keys if UUID.fullmatch(key)]
        async with self.saga.work(may_begin) as work:
            found = await store.find(work.tx, self.rail, ours)
            await work.lock([each.payment for each in found.values()])
            dispatches = await store.lock(work.tx, self.rail, found)
            yield work, dispatches
            if dispatches:
                await store.update(work.tx, dispatches.values())

    def _hear(
        self, work: Work, dispatch: Dispatch, report: Report, known: Mapping[str, int]
    ) -> None:
        verdict = report.verdict
        if verdict == "rejected" and report.of_resend:
            verdict = "in_progress"
        if verdict == "not_received" and dispatch.lapsed:
            # It will never be sent again. But if they once had it, they have only forgotten.
            if dispatch.once_heard or dispatch.verdict:
                return
            verdict, report = "rejected", Report(report.key, "rejected", report.note, verdict)
        if verdict not in ("settled", "rejected"):
            dispatch.heard = dispatch.heard if verdict == "unknown" else verdict == "in_progress"
            dispatch.once_heard |= dispatch.heard
            return
        before = dispatch.verdict
        counts = verdict == "settled" and bool(report.amount) and not dispatch.counted
        # Once the rail has said that money moved, only a return brings it back. But how much
        # moved may be told later than that it did.
        if before == "settled" and not dispatch.by_person and not counts:
            return
        dispatch.counted |= counts
        dispatch.verdict, dispatch.by_person = verdict, False
        state = work.states[dispatch.payment]
        if before is None:
            if verdict == "settled":
                engine.end_step(state, "applied", work.now)
            else:
                detail = f"the rail rejected it: {_reason(report.reason)}"
                engine.end_step(state, "refused", work.now, "rail_rejected", detail)
            work.drive(state)
        self._adjust(work, state, before or verdict, report, known)

    def _adjust(
        self, work: Work, state: State, booked: Verdict, report: Report, known: Mapping[str, int]
    ) -> None:
        """Book through suspense whatever really moved that the payment's own journals do not."""
        payment = state.payment
        amount, currency = moves.delivered(payment)
        units, places = parse_written(amount)
        known = {currency: places, **known}
        more: Counter[str] = Counter({currency: -units if booked == "settled" else 0})
        if report.verdict == "settled":
            said = report.currency or currency
            more[said] += _units(report.amount or amount, said, known)
        for code, gap in more.items():
            if gap:
                id = derive_id("adjustment", report.key, booked, report.verdict, code)
                size = format_amount(abs(gap), known[code])
                ends = [chart.float_of(self.rail, code), chart.suspense(code)]
                if (gap > 0) != (payment.kind == "charge"):
                    ends.reverse()
                than = "more" if gap > 0 else "less"
                why = f"the rail moved {size} {code} {than} than {payment.reference} booked"
                order = Order(id, b"", "adjustment", ends[0], ends[1], size, {}, self.actor, "")
                order.traceparent, order.marks = state.traceparent, Marks(unplaced=why)
                order.rail, order.parent = self.rail, payment.id
                work.begin(order)

    def _arrival(
        self,
        kind: PaymentKind,
        money: Credit | Return,
        known: Mapping[str, int],
        traceparent: str,
        names: str | None,
    ) -> Order:
        """From the float into suspense, until the caller finds it a better place."""
        currency = money.currency
        amount = format_amount(_units(money.amount, currency, known), known[currency])
        return Order(
            id=derive_id(kind, self.rail, money.id),
            fingerprint=fingerprint(amount, currency, names),
            kind=kind,
            source=chart.float_of(self.rail, currency),
            destination=chart.suspense(currency),
            amount=amount,
            metadata={},
            actor=self.actor,
            traceparent=traceparent or new_traceparent(),
            rail=self.rail,
            note=money.note,
        )

    def _match(
        self,
        work: Work,
        each: Return,
        order: Order,
        dispatch: Dispatch | None,
        known: Mapping[str, int],
    ) -> None:
        """Aim a return at the payment that it undoes, or else at suspense."""
        order.metadata = {"reason": _reason(each.reason)}
        if each.direction == "out":
            order.source, order.destination = order.destination, order.source
        if dispatch is None or (dispatch.action == "charge") != (each.direction == "out"):
            order.marks = Marks(unplaced="it returns no payment that we know")
            return
        if dispatch.verdict is None or dispatch.by_person:
            # What came back must have arrived, though the status that says so is still to come.
            self._hear(work, dispatch, Report(dispatch.key, "settled", Note("")), known)
        parent = work.states[dispatch.payment]
        payment, units = parent.payment, parse_written(order.amount)[0]
        order.parent = payment.id
        if not any(step.id == dispatch.key and step.status == "applied" for step in payment.steps):
            order.marks = Marks(unplaced=f"it returns {payment.reference}, which was rejected")
        elif each.currency != moves.delivered(payment)[1] or units > rules.refundable(payment):
            order.marks = Marks(unplaced=f"it is not within what is left of {payment.reference}")
            parent.mark().overdrawn = True
        else:
            rules.going_back(parent, units, order)
            if payment.kind == "charge" and payment.code == "in_suspense" and not parent.waits_on:
                # Its account never had the money, and will not get it unless a person says so.
                order.source = chart.suspense(each.currency)
            if chart.suspense(each.currency) in (order.source, order.destination):
                order.marks = Marks(unplaced=f"the money of {payment.reference} was in suspense")
            parent.mark().returned = True
        work.drive(parent)


def _is_new(order: Order, booked: Mapping[str, State]) -> bool:
    earlier = booked.get(order.id)
    if earlier and earlier.fingerprint not in (order.fingerprint, RECOVERED):
        detail = f"its id was booked as {earlier.payment.reference}, with other content"
        raise Problem("id_conflict", detail)
    return earlier is None


def _units(amount: str, currency: str, known: Mapping[str, int]) -> int:
    """The other side may write zeros past the currency's decimals."""
    if not _DECIMAL.fullmatch(amount):
        raise Problem("invalid_amount", f"{amount[:100]!r} is not an amount")
    return parse_amount(canonical(amount), currency, decimals_of(currency, known))


def _reason(code: str | None) -> str:
    """It goes into events, so free text stays in the trail."""
    return code if code and _REASON.fullmatch(code) else "unspecified"
