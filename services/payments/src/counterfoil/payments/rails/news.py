"""Books what a rail hears. Each call is durable when it returns, and safe to repeat."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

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
from counterfoil.payments.payments import business_day, engine, moves, returns, settlement
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.model import Marks, Order, State
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.work import Work
from counterfoil.payments.rails import notices, store
from counterfoil.payments.rails.model import Credit, Note, Notice, Report, Return, Terms, Verdict
from counterfoil.payments.rails.store import Dispatch

_DECIMAL = re.compile(r"[0-9]{1,78}(\.[0-9]{1,36})?")
_REASON = re.compile(r"[\w.-]{1,64}", re.ASCII)
_NEVER_RECEIVED = "the rail never received it, and it is too late to send it again"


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
            if credit.unplaced:
                order.marks = Marks(unplaced=credit.unplaced)
            elif account.startswith(CUSTOMER_PREFIX) and currency_of(account) == credit.currency:
                order.destination = account
            else:
                order.marks = Marks(unplaced="it names no account that we could have")
            orders.append(order)
        async with self.saga.work(may_begin=len(orders)) as work:
            booked = await payments.find(work.tx, [order.id for order in orders])
            for credit, order in zip(credits, orders, strict=True):
                if _is_new(order, booked):
                    if terms := await _outstanding(work, credit.terms):
                        settlement.impose(order, terms)
                    booked[order.id] = work.begin(order)
                else:
                    await self._hear_repeat(work, booked[order.id], credit)

    async def confirm(self, heard: Sequence[tuple[str, Notice]]) -> None:
        """Each is the id of a payment that was announced, and what the rail now says about it."""
        ids = {id for id, _ in heard}
        async with self.saga.work(may_begin=notices.MOST_BEGUN * len(heard)) as work:
            await work.lock(ids | set(map(returns.excess_id, ids)))
            for id, notice in heard:
                await notices.apply(work, id, notice, self.actor)

    def payment_id(self, money: Credit | Return) -> str:
        return derive_id("incoming" if isinstance(money, Credit) else "return", self.rail, money.id)

    async def _hear_repeat(self, work: Work, earlier: State, money: Credit | Return) -> None:
        """Money that awaited a confirmation has settled if it is sent again as needing none."""
        id, terms = earlier.payment.id, money.terms or Terms()
        if settlement.AWAITS in earlier.payment.metadata and not terms.awaits:
            await work.lock([id, returns.excess_id(id)])
            notice = Notice("credited", money.note, date=terms.date)
            await notices.apply(work, id, notice, self.actor)

    async def take_back(self, heard: Sequence[Return], traceparent: str) -> None:
        known = await self.assets.decimals({each.currency for each in heard})
        orders = [self._arrival("return", r, known, traceparent, r.key) for r in heard]
        keys = {each.key for each in heard if each.key}
        async with self._locked(keys, may_begin=3 * len(heard)) as (work, dispatches):
            booked = await payments.find(work.tx, [order.id for order in orders])
            for each, order in zip(heard, orders, strict=True):
                if _is_new(order, booked):
                    await self._match(work, each, order, dispatches.get(each.key or ""), known)
                    booked[order.id] = work.states[order.id]
                else:
                    await self._hear_repeat(work, booked[order.id], each)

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
            verdict, report = "rejected", Report(report.key, "rejected", report.note)
            report.never_arrived = _NEVER_RECEIVED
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
            elif why := report.never_arrived:
                engine.end_step(state, "refused", work.now, "rail_unreachable", why)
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
            id=self.payment_id(money),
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

    async def _match(
        self,
        work: Work,
        each: Return,
        order: Order,
        dispatch: Dispatch | None,
        known: Mapping[str, int],
    ) -> None:
        """Begin a return against the payment that it undoes, or else against suspense."""
        order.metadata = {"reason": _reason(each.reason)}
        if each.direction == "out":
            order.source, order.destination = order.destination, order.source
        terms = await _outstanding(work, each.terms)
        if dispatch is None or (dispatch.action == "charge") != (each.direction == "out"):
            order.marks = Marks(unplaced="it returns no payment that we know")
        else:
            if dispatch.verdict is None or dispatch.by_person:
                # What came back must have arrived, though the status that says so is still to come.
                self._hear(work, dispatch, Report(dispatch.key, "settled", Note("")), known)
            parent = work.states[dispatch.payment]
            payment = parent.payment
            if any(step.id == dispatch.key and step.status == "applied" for step in payment.steps):
                await work.begin_return(parent, order, terms)
                return
            order.parent = payment.id
            order.marks = Marks(unplaced=f"it returns {payment.reference}, which was rejected")
        if terms:
            settlement.impose(order, terms)
        work.begin(order)


async def _outstanding(work: Work, terms: Terms | None) -> Terms | None:
    """The terms, less a settlement date that the business day has already reached."""
    if terms and terms.date and terms.date.day <= await business_day.hold(work.tx):
        return replace(terms, date=None) if terms.awaits else None
    return terms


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
