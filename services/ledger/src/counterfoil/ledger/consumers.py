"""Commands from `ledger.commands.<producer>`. Each is answered on `ledger.events`.

A new outcome's event is its answer. A repeat, a conflict or an invalid command changes nothing,
so its answer is written here; without one, a sender whose first answer was lost would wait for
ever.
"""

from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby

from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Pool, transaction
from counterfoil.common.errors import Problem, apply_to_valid, attempt
from counterfoil.common.ids import derive_id
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import (
    KeepAccountOpen,
    ListEntries,
    OpenAccount,
    RegisterAsset,
)
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import (
    COMMAND_REFUSED,
    REGISTRATION_REFUSED,
    Refusal,
    RegistrationRefused,
)
from counterfoil.common.messages.proposals import AnswerBreakCheck
from counterfoil.common.telemetry import metrics, tracing
from counterfoil.ledger.accounts import numbers, system
from counterfoil.ledger.accounts import store as accounts
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.assets import store as assets
from counterfoil.ledger.books import Books
from counterfoil.ledger.history import listing
from counterfoil.ledger.model import Origin
from counterfoil.ledger.operations import service as operations
from counterfoil.ledger.proposals.desk import Desk
from counterfoil.ledger.writing.recorder import envelope
from counterfoil.ledger.writing.writer import Submission, Writer

_Step = Callable[[list[Message]], Awaitable[list[Envelope]]]


class Commands:
    def __init__(
        self, pool: Pool, books: Books, accounts: AccountWriter, writer: Writer, proposals: Desk
    ) -> None:
        self._pool = pool
        self._books = books
        self._accounts = accounts
        self._writer = writer
        self._proposals = proposals
        self._steps: dict[type, _Step] = {
            RegisterAsset: self._register_assets,
            OpenAccount: self._open_accounts,
            KeepAccountOpen: self._keep_open,
            ListEntries: self._list_entries,
            AnswerBreakCheck: self._take_break_checks,
        }

    async def handle(self, messages: Sequence[Message]) -> None:
        answers: list[Envelope] = []
        messages = await operations.handle(self._pool, self._books, messages)
        # Run by run, so that a command sees the asset or account made by the one before it.
        for step, run in groupby(messages, lambda m: self._steps.get(type(m.body), self._post)):
            answers += await step(list(run))
        if answers:
            async with self._pool.acquire() as connection:
                await outbox.write(connection, topics.events("ledger"), answers)

    async def _post(self, messages: list[Message]) -> list[Envelope]:
        origins = [_origin(message) for message in messages]
        submissions = [attempt(_submission, *pair) for pair in zip(messages, origins, strict=True)]
        outcomes = await apply_to_valid(submissions, self._writer.submit)
        answers, refused = [], []
        for message, origin, outcome in zip(messages, origins, outcomes, strict=True):
            if isinstance(outcome, Problem):
                answers.append(self._invalid(message, origin, outcome))
                refused.append(outcome.code)
                continue
            if type(outcome.result) is Refusal:
                refused.append(outcome.result.code)
            if not outcome.fresh:
                answers.append(envelope(outcome.result, origin.traceparent))
        metrics.count_refusals("ledger", "kafka", refused)
        return answers

    async def _open_accounts(self, messages: list[Message]) -> list[Envelope]:
        requests = [(message.body, _origin(message)) for message in messages]
        needed = [request.code for request, origin in requests if origin.owner == "payments"]
        await system.keep_for_payments(self._writer, self._pool, needed)
        results = list(zip(requests, await self._accounts.open(requests), strict=True))
        taken = [
            request.code
            for (request, _), opened in results
            if isinstance(opened, Problem) and opened.code == "number_taken"
        ]
        free, answers = await numbers.next_free(self._pool, taken), []
        for (request, origin), opened in results:
            if isinstance(opened, Problem):
                next_free = free.get(request.code)
                answers.append(self._not_created(request.code, origin, opened, next_free))
            elif not opened.fresh:
                answers.append(accounts.envelope(opened.account, origin.traceparent))
        return answers

    async def _keep_open(self, messages: list[Message]) -> list[Envelope]:
        asked = [(message.body.code, _origin(message)) for message in messages]
        needed = [code for code, origin in asked if origin.owner == "payments"]
        await system.keep_for_payments(self._writer, self._pool, needed)
        forbidden = Problem("forbidden", "only payments may keep an account open")
        return [
            self._not_created(code, by, forbidden) for code, by in asked if by.owner != "payments"
        ]

    async def _register_assets(self, messages: list[Message]) -> list[Envelope]:
        answers = []
        for message in messages:
            origin = _origin(message)
            try:
                async with transaction(self._pool) as tx:
                    asset, fresh = await assets.register(tx, message.body, origin)
            except Problem as problem:
                answers.append(self._not_created(message.body.code, origin, problem))
            else:
                answers += [] if fresh else [assets.envelope(asset, origin.traceparent)]
        return answers

    async def _list_entries(self, messages: list[Message]) -> list[Envelope]:
        # Each is written at once, so that a backlog of them is not held in memory.
        for message in messages:
            pages = await listing.answer(self._pool, message.body, _origin(message))
            async with self._pool.acquire() as connection:
                await outbox.write(connection, topics.events("ledger"), pages)
        return []

    async def _take_break_checks(self, messages: list[Message]) -> list[Envelope]:
        for message in messages:
            await self._proposals.take_answer(message.body, _origin(message))
        return []

    def _invalid(self, message: Message, origin: Origin, problem: Problem) -> Envelope:
        region, epoch = self._books.region, self._books.epoch
        refusal = Refusal(
            id=message.body.id,
            code=problem.code,
            detail=problem.detail,
            final=False,
            operation_id=getattr(message.body, "operation_id", None),
            owner=origin.owner,
            actor=origin.actor,
            region=region,
            epoch=epoch,
        )
        event_id = derive_id("invalid", refusal.id, origin.actor, problem.detail)
        return COMMAND_REFUSED.wrap(refusal, event_id, region, origin.traceparent)

    def _not_created(
        self, subject: str, origin: Origin, problem: Problem, next_free: str | None = None
    ) -> Envelope:
        region, epoch = self._books.region, self._books.epoch
        metrics.count_refusals("ledger", "kafka", [problem.code])
        refusal = RegistrationRefused(
            subject, problem.code, problem.detail, origin.owner, region, epoch, next_free
        )
        event_id = derive_id("not created", subject, origin.actor, problem.detail)
        return REGISTRATION_REFUSED.wrap(refusal, event_id, region, origin.traceparent)


def _origin(message: Message) -> Origin:
    # The topic says who owns a command, so Kafka's ACLs are the access control.
    producer = message.record.topic.removeprefix(topics.COMMANDS_PREFIX)
    return Origin(f"kafka:{producer}", message.traceparent or tracing.new_traceparent(), producer)


def _submission(message: Message, origin: Origin) -> Submission:
    return origin.admit(message.body.id), message.body, origin
