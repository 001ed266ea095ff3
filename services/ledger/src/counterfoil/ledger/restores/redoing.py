"""Writes again, under the same ids, what the books have lost. Any of it is safe to repeat.

It goes through the ordinary writer and triggers, so floors hold. Interest is not copied: each lost
day is run again, in its place among the journals.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from counterfoil.common.assets import Assets
from counterfoil.common.database import Pool, literal, transaction
from counterfoil.common.errors import Problem, attempt
from counterfoil.common.fields import Strict
from counterfoil.common.messages import ledger
from counterfoil.common.messages.commands import OpenAccount, RegisterAsset
from counterfoil.common.messages.ledger import (
    AccountOpened,
    AssetRegistered,
    DayStarted,
    PeriodChanged,
    Refusal,
)
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.accounts.closing import closing_of
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.assets import store as assets
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.days.runner import Runner
from counterfoil.ledger.interest.accruing import Interest
from counterfoil.ledger.interest.rules import OWNER as INTEREST
from counterfoil.ledger.model import Origin
from counterfoil.ledger.restores import rules
from counterfoil.ledger.restores.records import RECORDS
from counterfoil.ledger.restores.rules import Decided
from counterfoil.ledger.writing import drafts
from counterfoil.ledger.writing.model import (
    Atomic,
    Capture,
    Control,
    Draft,
    Posting,
    Result,
    Reversal,
)
from counterfoil.ledger.writing.rules import check_period
from counterfoil.ledger.writing.writer import Writer

TYPES = [t for t in ledger.ALL if t.model in (AccountOpened, AssetRegistered, DayStarted)]
TYPES += [t for t in ledger.ALL if issubclass(t.model, Result)]
TYPES += [ledger.BATCH_STARTED, *RECORDS.types]

# Given the id of what lacks funds, the account and the amount, it puts the money there.
Cover = Callable[[str, str, str], Awaitable[None]]

_AT_ONCE = 1000


class Redoer:
    def __init__(self, pool: Pool, settings: Settings, accept_losses: bool) -> None:
        self._pool = pool
        self._settings = settings
        self._accept_losses = accept_losses
        self._assets = Assets(pool)
        self._accounts = AccountWriter(pool, self._assets, settings, checks_numbers=False)
        self._writer = Writer(pool, self._assets, settings.region, lambda _: None, rules.Redoing)
        self._interest = Interest(pool, self._accounts, self._writer)
        self._runner = Runner(pool, settings, self._interest)
        self._trace = new_traceparent()
        # In the order that they first happened.
        self._stuck: dict[str, Draft] = {}
        self._waiting_periods: list[PeriodChanged] = []
        self.done: Counter[str] = Counter()
        # By id or account code, why it could not be written again.
        self.lost: dict[str, Problem] = {}

    async def events(self, events: Iterable[Any]) -> None:
        """This region's, in the order that they were published, with batches assembled."""
        for kind, run in groupby(events, _kind):
            if kind is None:
                await self.outcomes([event for event in run if not _is_made_again(event)])
            elif kind is Interest:
                await self._pay_interest(list(run))
            elif kind is AccountOpened:
                await self.open([self._opening(event) for event in run])
            elif kind is PeriodChanged:
                self._waiting_periods += run
                await self._change_periods()
            elif kind in (DayStarted, AssetRegistered):
                for event in run:
                    await (self._run_day if kind is DayStarted else self._register)(event)
            else:
                for event in run:
                    await self._store(event)

    async def outcomes(self, events: Sequence[Decided]) -> None:
        final = [event for event in events if not isinstance(event, Refusal) or event.final]
        refused = await self.refused([event.id for event in final])
        for event in final:
            self.compare(event.id, isinstance(event, Refusal), refused.get(event.id))
        await self._post([rules.draft_of(e, self._trace) for e in final if e.id not in refused])

    async def commands(self, sent: Sequence[tuple[Any, Origin, datetime]]) -> None:
        """Commands that their sender saw succeed, each with when."""
        requests: list[Strict] = [request for request, _, _ in sent]
        known = await self._assets.decimals(drafts.currencies(requests))
        today, drafted = (await calendar.read(self._pool)).date, []
        for request, origin, at in sent:
            draft = attempt(drafts.draft, request.id, request, origin, known)
            if isinstance(draft, Problem):
                self.lost[request.id] = draft
                continue
            if isinstance(draft, Posting | Capture | Reversal):
                draft.effective_date = max(calendar.day_at(at, self._settings), today)
            drafted.append(draft)
        await self._post(drafted)

    async def open(self, wanted: Sequence[tuple[OpenAccount, Origin]]) -> None:
        """Those that are missing."""
        codes = [request.code for request, _ in wanted]
        rows = await self._pool.fetch("SELECT code FROM account WHERE code = ANY($1)", codes)
        there = {row[0] for row in rows}
        missing = [each for each in wanted if each[0].code not in there]
        for (request, by), result in zip(missing, await self._accounts.open(missing), strict=True):
            if not isinstance(result, Problem):
                self.lost.pop(request.code, None)
                self.done["accounts"] += result.fresh
            elif result.code not in ("unknown_product", "wrong_product"):
                self.lost[request.code] = result
            elif self._accept_losses:
                await self.open([(request.model_copy(update={"product": None}), by)])
            else:
                raise _needs_product(request.code, result)

    async def refused(self, ids: Collection[str]) -> dict[str, bool]:
        """For each of these ids that has an outcome, whether that is a refusal."""
        rows = await self._pool.fetch(
            """
            SELECT id::text, (SELECT true FROM refusal WHERE number = o.number) IS NOT NULL
            FROM outcome o WHERE id = ANY($1::text::uuid[])
            """,
            literal(list(ids)),
        )
        return {row[0]: row[1] for row in rows}

    def compare(self, id: str, was_refused: bool, is_refused: bool | None) -> None:
        """A ledger that ran on unaware may have decided an id a second time, the other way."""
        if is_refused is not None and is_refused != was_refused:
            was, now = ("refused", "carried out") if was_refused else ("carried out", "refused")
            self.lost[id] = Problem("id_conflict", f"it was {was}, and has since been {now}")

    async def retry(self) -> None:
        """One may have failed only for want of another that has been written since."""
        before = None
        while self._stuck and len(self._stuck) != before:
            before = len(self._stuck)
            await self._post(list(self._stuck.values()))
            await self._change_periods()

    async def force(self, cover: Cover) -> None:
        """Make up for what nobody has a record of: accounts, and the money that was in them."""
        await self.retry()
        for id, draft in list(self._stuck.items()):
            tried = set()
            await self._write([draft])
            while id in self._stuck and (problem := self.lost[id]).detail not in tried:
                tried.add(problem.detail)
                match problem.code, problem.detail.split():
                    case "unknown_account", [*_, code]:
                        await self.open([(OpenAccount(code=code), draft.origin)])
                    case "insufficient_funds", [code, "is", amount, "short"]:
                        await cover(id, code, amount)
                    case "insufficient_funds", [member, code, "is", amount, "short"] if isinstance(
                        draft, Atomic
                    ):
                        at = int(member.removeprefix("journals.").removesuffix(":"))
                        await cover(id, code, rules.batch_shortfall(draft, at, code, amount))
                await self._write([draft])
        await self.retry()
        await self._change_periods(regardless=True)

    async def _change_periods(self, regardless: bool = False) -> None:
        """Closing a period waits for any stuck journal that it would shut out for good."""
        while self._waiting_periods:
            change = self._waiting_periods[0]
            through = change.closed_through if change.action == "closed" else None
            shut_out = [id for id, d in self._stuck.items() if through and check_period(d, through)]
            if shut_out and not regardless:
                self.lost[change.id] = Problem("unavailable", f"it waits for {shut_out[0]}")
                return
            # The backup may have been taken before the last day's run had finished.
            await self._runner.run_to((await calendar.read(self._pool)).date)
            await self._store(self._waiting_periods.pop(0))

    async def _store(self, event: Any) -> None:
        subject = RECORDS.subject(event)
        try:
            self.done[RECORDS.heading(event)] += await RECORDS.replay(self._pool, event)
        except Problem as problem:
            if problem.code == "unknown_product" and not self._accept_losses:
                raise _needs_product(subject, problem) from None
            self.lost[subject] = problem
        else:
            self.lost.pop(subject, None)

    async def _post(self, drafted: list[Draft]) -> None:
        """A freeze, floor or closing waits for all before it, which it could shut out for good."""
        for is_control, run in groupby(drafted, lambda draft: isinstance(draft, Control)):
            if not is_control:
                await self._write(list(run))
                continue
            for control in run:
                if (first := next(iter(self._stuck), control.id)) == control.id:
                    await self._write([control])
                else:
                    self._stick(control, Problem("unavailable", f"it waits for {first}"))

    def _stick(self, draft: Draft, why: Problem) -> None:
        # An event comes before a witness's command, and knows the effective date.
        self._stuck.setdefault(draft.id, draft)
        self.lost[draft.id] = why

    async def _write(self, drafted: list[Draft]) -> None:
        for some in _transactions(drafted):
            for draft, result in zip(some, await self._writer.post(some), strict=True):
                if isinstance(result, Problem):
                    self._stick(draft, result)
                    continue
                self._stuck.pop(draft.id, None)
                self.lost.pop(draft.id, None)
                self.compare(draft.id, draft.fingerprint is None, type(result.result) is Refusal)
                self.done[_heading(result.result)] += result.fresh
                if isinstance(draft, Atomic) and result.fresh:
                    self.done["journals"] += sum(type(each) is Posting for each in draft.members)

    def _opening(self, event: AccountOpened) -> tuple[OpenAccount, Origin]:
        terms = {"floor": event.floor, "product": event.product, "metadata": event.metadata or None}
        request = OpenAccount.model_construct(code=event.code, **terms)  # type: ignore[arg-type]
        return request, Origin(event.actor, self._trace, event.owner)

    async def _pay_interest(self, events: list[ledger.Journal]) -> None:
        """Pay the interest that is not paid by running a lost day again.

        A day's run pays for a day that has ended, and the backup may have been taken during it.
        Earlier releases also paid what an account had accrued at each attempt to close it, and
        dated that on the business day.
        """
        today = (await calendar.read(self._pool)).date
        if any(event.effective_date < today for event in events):
            await self._runner.run_to(today)
        if early := [event for event in events if event.effective_date == today]:
            there = await self.refused([event.id for event in early])
            codes = {entry.account for e in early if e.id not in there for entry in e.entries}
            await self._interest.pay_accrued(codes)

    async def _run_day(self, event: DayStarted) -> None:
        ratio = event.reserve_ratio or self._settings.reserve_ratio
        settings = self._settings.model_copy(update={"reserve_ratio": ratio})
        runner = Runner(self._pool, settings, self._interest)
        self.done["business days"] += await runner.run_to(event.date)

    async def _register(self, event: AssetRegistered) -> None:
        request = RegisterAsset(code=event.code, decimals=event.decimals)
        try:
            async with transaction(self._pool) as tx:
                _, fresh = await assets.register(
                    tx, request, Origin(event.actor or "", self._trace)
                )
        except Problem as problem:
            self.lost[event.code] = problem
        else:
            self.done["assets"] += fresh


def _needs_product(subject: str, problem: Problem) -> Problem:
    """To go on would run the lost days without the product, and its interest would be gone."""
    return Problem(
        problem.code,
        f"{subject} cannot be written again: {problem.detail}. Make the product, with its rates, "
        "and run this again, or pass --accept-losses.",
    )


def _kind(event: Any) -> type | None:
    """Neighbouring events of one kind are written together. Outcomes have the kind None."""
    if isinstance(event, ledger.Journal) and event.owner == INTEREST and not closing_of(event):
        return Interest
    return None if isinstance(event, Decided) else type(event)


def _is_made_again(event: Decided) -> bool:
    """A closing posts its own journals again, and a day's run meets its own refusals."""
    if isinstance(event, ledger.Journal):
        return closing_of(event) is not None
    return isinstance(event, Refusal) and event.owner == INTEREST


def _transactions(drafted: list[Draft]) -> Iterator[list[Draft]]:
    """Shares of about the same number of journals."""
    share, size = list[Draft](), 0
    for draft in drafted:
        share.append(draft)
        size += len(draft.members) if isinstance(draft, Atomic) else 1
        if size >= _AT_ONCE:
            yield share
            share, size = [], 0
    if share:
        yield share


def _heading(result: Result) -> str:
    if isinstance(result, ledger.Journal):
        return "journals"
    return "refusals" if isinstance(result, Refusal) else "holds, controls and batches"
