"""Records the beginnings and ends of payments, and answers those that payments waits for."""

from collections.abc import Sequence

from counterfoil.common import restores
from counterfoil.common.bus import outbox
from counterfoil.common.bus.inbox import Message
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.operations import (
    NOTED,
    BeginOperation,
    EndOperation,
    OperationNoted,
)
from counterfoil.ledger.books import Books
from counterfoil.ledger.operations import rules, store

Command = BeginOperation | EndOperation


async def handle(pool: Pool, books: Books, messages: Sequence[Message]) -> list[Message]:
    """Carry out the commands that are about operations, and give back the other messages.

    They all go first, in one transaction, so that they do not break up the batch of journals. That
    is safe because an operation may begin early, and its end is sent only after its last answer.
    """
    ours = [message for message in messages if isinstance(message.body, Command)]
    if not ours:
        return list(messages)
    if any(message.record.topic != topics.commands(rules.OWNER) for message in ours):
        raise Problem("forbidden", f"only {rules.OWNER} may begin or end an operation")
    async with transaction(pool) as tx:
        await restores.refuse_while_open(tx)
        refusals = await record(tx, [message.body for message in ours])
        answers = [
            _answer(message, refusals.get(message.body.id), books)
            for message in ours
            if isinstance(message.body, EndOperation) or message.body.check
        ]
        await outbox.write(tx, topics.events("ledger"), answers)
    return [message for message in messages if not isinstance(message.body, Command)]


async def record(tx: Connection, commands: Sequence[Command]) -> dict[str, Problem]:
    """Gives the checks that failed, by their commands' ids."""
    beginnings = [each for each in commands if isinstance(each, BeginOperation)]
    accounts = await store.lock(tx, {each.account for each in beginnings}) if beginnings else {}
    changes: dict[str, int | None] = {}
    refusals = {}
    for each in beginnings:
        account = accounts.get(each.account)
        problem = rules.check_creditable(each.account, account.status if account else None)
        if each.check and problem:
            refusals[each.id] = problem
        elif account:
            changes[each.operation_id] = account.id
    changes |= {each.operation_id: None for each in commands if isinstance(each, EndOperation)}
    await store.record(tx, changes)
    return refusals


def _answer(message: Message, problem: Problem | None, books: Books) -> Envelope:
    code, detail = (problem.code, problem.detail) if problem else (None, None)
    command: Command = message.body
    noted = OperationNoted(
        command.id, command.operation_id, code, detail, books.region, books.epoch
    )
    event_id = derive_id("operation noted", command.id, code or "")
    return NOTED.wrap(noted, event_id, books.region, message.traceparent)
