"""Opens a customer's account: take a number, ask the ledger, and record its answer."""

from collections.abc import Sequence
from datetime import UTC, datetime

from counterfoil.common.assets import Assets
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.chart import CUSTOMER_PREFIX, customer_account
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.http.waiting import Waiters
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.money import decimals_of
from counterfoil.common.settings import Settings
from counterfoil.customers.accounts import rules, store
from counterfoil.customers.accounts.model import AccountRequest, CustomerAccount
from counterfoil.customers.accounts.numbers import AccountNumbers
from counterfoil.customers.customers import store as customers

COMMANDS = topics.commands(rules.OWNER)
EVENTS = topics.events(rules.OWNER)


class Saga:
    def __init__(
        self, pool: Pool, assets: Assets, numbers: AccountNumbers, settings: Settings
    ) -> None:
        self._pool = pool
        self._assets = assets
        self._settings = settings
        self._numbers = numbers
        self.waiters: Waiters[CustomerAccount] = Waiters(self._ended)

    async def request(
        self, id: str, customer: str, request: AccountRequest, actor: str, traceparent: str
    ) -> tuple[CustomerAccount, bool]:
        """The account, and whether this request made it."""
        currency = request.currency
        decimals_of(currency, await self._assets.decimals([currency]))
        number = await self._numbers.take()
        account = CustomerAccount(
            id=id,
            customer=customer,
            code=customer_account(self._settings.reference_prefix, number, currency),
            currency=currency,
            sort_code=self._settings.sort_code,
            account_number=number,
            status="pending",
            detail=None,
            actor=actor,
            created_at=datetime.now(UTC),
            product=request.product,
        )
        async with transaction(self._pool) as tx:
            if await store.insert(tx, account, traceparent):
                await customers.require_unerased(tx, customer)
                command = rules.command(account, self._settings.region, traceparent)
                await outbox.write(tx, COMMANDS, [command])
                await outbox.write(tx, EVENTS, [rules.event(account, traceparent)])
                return account, True
        first = (await store.ACCOUNTS.find(self._pool, [id]))[id]
        if (first.customer, first.currency, first.product) != (customer, currency, request.product):
            raise id_conflict(id)
        return first, False

    async def advance(self, messages: Sequence[Message]) -> None:
        """Handle the ledger's events."""
        await self._assets.follow(message.body for message in messages)
        await self._numbers.follow(message.body for message in messages)
        answers = rules.read_answers(((m.body, m.traceparent) for m in messages), CUSTOMER_PREFIX)
        if not answers:
            return
        replaced = await self._numbers.replace(answers, store.AWAITED)
        async with transaction(self._pool) as tx:
            for old, account in (await store.renumber(tx, replaced) if replaced else {}).items():
                trace = answers[old].traceparent
                command = rules.command(account, self._settings.region, trace)
                await outbox.write(tx, COMMANDS, [command])
                again = rules.renumbered(rules.event(account, trace), account.code)
                await outbox.write(tx, EVENTS, [again])
            ended = await store.end(tx, answers.values())
            events = [rules.event(account, answers[account.code].traceparent) for account in ended]
            await outbox.write(tx, EVENTS, events)
        self.waiters.announce({account.id: account for account in ended})

    async def overdue(self, tx: Connection, limit: int) -> list[Envelope]:
        unanswered = await store.ACCOUNTS.postpone_overdue(tx, limit)
        return [rules.command(a, self._settings.region, trace) for a, trace in unanswered]

    async def _ended(self, ids: list[str]) -> dict[str, CustomerAccount]:
        accounts = await store.ACCOUNTS.find(self._pool, ids)
        return {id: account for id, account in accounts.items() if account.status != "pending"}
