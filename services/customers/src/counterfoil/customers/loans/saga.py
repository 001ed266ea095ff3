"""Takes a loan from approval to its account in the ledger, and on to its payout.

Whatever message is lost, the sweep asks the ledger for the account again. Its answer asks payments
for the payout again, and payments begins it or repeats how it ended.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from counterfoil.common.assets import Assets
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.chart import LOAN_PREFIX, currency_of, loan_account
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.http.calls import Call
from counterfoil.common.http.waiting import Waiters
from counterfoil.common.messages.customers import Loan
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.payments import Payment
from counterfoil.common.money import decimals_of, format_amount, parse_amount
from counterfoil.common.settings import Settings
from counterfoil.customers.accounts import store as accounts
from counterfoil.customers.accounts.numbers import AccountNumbers
from counterfoil.customers.accounts.rules import read_answers, renumbered
from counterfoil.customers.accounts.saga import COMMANDS, EVENTS
from counterfoil.customers.customers import store as customers
from counterfoil.customers.loans import rules, store
from counterfoil.customers.loans.headroom import ReadModel
from counterfoil.customers.loans.model import LoanRequest


class Lender:
    def __init__(
        self,
        pool: Pool,
        assets: Assets,
        numbers: AccountNumbers,
        book: ReadModel,
        settings: Settings,
    ) -> None:
        self._pool = pool
        self._assets = assets
        self._numbers = numbers
        self._book = book
        self._settings = settings
        self.waiters: Waiters[Loan] = Waiters(self._ended)

    async def request(
        self, id: str, customer: str, request: LoanRequest, call: Call
    ) -> tuple[Loan, bool]:
        """The loan, and whether this request made it. A refusal does not use up the id."""
        if id not in await store.LOANS.find(self._pool, [id]):
            loan = await self._draft(id, customer, request, call.actor)
            if await self._approve(loan, call):
                return loan, True
        first = (await store.LOANS.find(self._pool, [id]))[id]
        return rules.check_repeat(first, customer, request), False

    async def advance(self, messages: Sequence[Message]) -> None:
        """Handle the ledger's answers about accounts, and the outcomes of payouts."""
        answers = read_answers(((m.body, m.traceparent) for m in messages), LOAN_PREFIX)
        payouts = [message for message in messages if isinstance(message.body, Payment)]
        if not answers and not payouts:
            return
        traces = {code: answer.traceparent for code, answer in answers.items()}
        traces |= {message.body.source: message.traceparent for message in payouts}
        changed, replaced = [], await self._numbers.replace(answers, store.AWAITED)
        async with transaction(self._pool) as tx:
            for old, loan in (await store.renumber(tx, replaced) if replaced else {}).items():
                command = rules.command(loan, self._settings.region, traces[old])
                await outbox.write(tx, COMMANDS, [command])
                again = renumbered(rules.event(loan, traces[old]), loan.account)
                await outbox.write(tx, EVENTS, [again])
            if payouts:
                changed += await store.end(tx, [message.body for message in payouts])
            if refused := [answer for answer in answers.values() if answer.status == "failed"]:
                changed += await store.not_opened(tx, refused)
            if opened := [code for code, answer in answers.items() if answer.status == "open"]:
                changed += await store.opened(tx, opened)
            await outbox.write(tx, EVENTS, [rules.event(c, traces[c.account]) for c in changed])
        self.waiters.announce({loan.id: loan for loan in changed if loan.ended_at})

    async def overdue(self, tx: Connection, limit: int) -> list[Envelope]:
        unended = await store.LOANS.postpone_overdue(tx, limit)
        return [rules.command(loan, self._settings.region, trace) for loan, trace in unended]

    async def _draft(self, id: str, customer: str, request: LoanRequest, actor: str) -> Loan:
        destination, currency = request.destination, currency_of(request.destination)
        theirs = await accounts.find_by_code(self._pool, destination)
        rules.check_destination(destination, theirs, customer)
        decimals = decimals_of(currency, await self._assets.decimals([currency]))
        amount = format_amount(parse_amount(request.amount, currency, decimals), decimals)
        number = await self._numbers.take()
        return Loan(
            id=id,
            customer=customer,
            account=loan_account(self._settings.reference_prefix, number, currency),
            destination=destination,
            amount=amount,
            currency=currency,
            product=request.product,
            status="pending",
            payout=None,
            code=None,
            detail=None,
            actor=actor,
            created_at=datetime.now(UTC),
            ended_at=None,
        )

    async def _approve(self, loan: Loan, call: Call) -> bool:
        """False if another request has just taken the id."""
        asked, trace = time.monotonic(), call.traceparent
        reading = await self._book.read(loan.currency, call.headers[b"authorization"], trace)
        async with transaction(self._pool) as tx:
            await store.take_turn(tx, loan.currency)
            elapsed_ms = int((time.monotonic() - asked) * 1000)
            as_of = rules.check_reading(reading, elapsed_ms, self._settings.headroom_max_age_ms)
            lent_since = await store.lent_since(tx, loan.currency, as_of)
            # First, so that a racing copy of this request is a repeat and not a refusal.
            if not await store.insert(tx, loan, trace):
                return False
            await customers.require_unerased(tx, loan.customer)
            rules.check_room(loan, reading, lent_since)
            await outbox.write(tx, COMMANDS, [rules.command(loan, self._settings.region, trace)])
            await outbox.write(tx, EVENTS, [rules.event(loan, trace)])
        return True

    async def _ended(self, ids: list[str]) -> dict[str, Loan]:
        loans = await store.LOANS.find(self._pool, ids)
        return {id: loan for id, loan in loans.items() if loan.ended_at}
