"""Tells the ledger whether an approved proposal may correct the break that it names.

The ledger asks about one proposal of a break at a time, and posts nothing until it is answered.
A run comes before each answer, so the answer does not depend on when the last scheduled run was.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, Row, surviving
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import EpochStarted
from counterfoil.common.messages.proposals import (
    ANSWER_BREAK_CHECK,
    AnswerBreakCheck,
    BreakCheckRequested,
    ProposalChanged,
)
from counterfoil.common.money import parse_written
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.payments.work import COMMANDS
from counterfoil.payments.reconciliation import decisions, rules, running, store
from counterfoil.payments.reconciliation.breaks import MAY_CORRECT, NAMED_BREAK, UNDONE_WITH_BREAK
from counterfoil.payments.reconciliation.model import Break

_Event = BreakCheckRequested | ProposalChanged | EpochStarted


class Corrections:
    def __init__(self, pool: Pool, region: str) -> None:
        self._pool = pool
        self._region = region
        self._asked = asyncio.Event()

    async def take(self, event: _Event) -> None:
        """The consumer only stores a question, because the run needs that consumer's messages."""
        match event:
            case BreakCheckRequested():
                await _store_question(self._pool, event)
                self._asked.set()
            case ProposalChanged() if event.proposal.status == "posted":
                posted = "UPDATE correction SET posted = true, due = false WHERE proposal = $1"
                await self._pool.execute(posted, event.proposal.id)
            case ProposalChanged() if event.proposal.status == "refused":
                refused = "DELETE FROM correction WHERE proposal = $1"
                await self._pool.execute(refused, event.proposal.id)
            case EpochStarted():  # the ledger asks again about those that it still has
                await self._pool.execute("DELETE FROM correction")

    async def run(self) -> None:
        """If this fails or the process ends, the ledger asks again."""
        while True:
            await self._asked.wait()
            self._asked.clear()
            with surviving("checking a correction"):
                await self._answer_all()

    async def _answer_all(self) -> None:
        # A question that arrives during the run may follow a journal that the run has not seen.
        asked = [
            row[0] for row in await self._pool.fetch("SELECT question FROM correction WHERE due")
        ]
        if not asked:
            return
        await running.run(self._pool, self._region)
        async with decisions.begin(self._pool) as tx:
            still_due = "SELECT * FROM correction WHERE due AND question = ANY($1) FOR UPDATE"
            for row in await tx.fetch(still_due, asked):
                answer = await _answer(tx, row)
                command = ANSWER_BREAK_CHECK.wrap(answer, answer.id, answer.id, new_traceparent())
                await outbox.write(tx, COMMANDS, [command])


async def _store_question(pool: Pool, asked: BreakCheckRequested) -> None:
    amounts: Counter[str] = Counter()
    for entry in asked.entries:
        units = parse_written(entry.amount)[0]
        amounts[entry.account] += units if entry.direction == "debit" else -units
    await pool.execute(
        """
        INSERT INTO correction (proposal, question, break, journal, reverses, amounts)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (proposal) DO UPDATE SET question = $2, due = true
        """,
        *(asked.proposal, asked.id, asked.break_number, asked.journal, asked.reverses),
        json.encode({code: str(units) for code, units in amounts.items()}).decode(),
    )


async def _answer(tx: Connection, asked: Row) -> AnswerBreakCheck:
    case = next(iter(await store.breaks(tx, {"number = {}": asked["break"]})), None)
    amounts = json.decode(asked["amounts"], type=dict[str, str])
    adds = int(amounts.get(case.account, 0)) if case else 0
    refusal = None
    if not await _reverses_a_correction(tx, asked):
        standing = await _standing(tx, asked["break"])
        refusal = _check(asked["break"], case, standing, adds)
    await tx.execute(
        "UPDATE correction SET due = false, allowed = $2 WHERE proposal = $1",
        *(asked["proposal"], refusal is None and adds != 0),
    )
    id = str(asked["question"])
    if refusal:
        return AnswerBreakCheck(id=id, code=refusal.code, detail=refusal.detail)
    return AnswerBreakCheck(id=id)


def _check(number: int, case: Break | None, standing: Sequence[int], adds: int) -> Problem | None:
    """`standing` is what earlier journals that name the break have added to its account."""
    if case is None:
        advice = "if a restore lost it, load its statement again, and see what is left to correct"
        return Problem(
            "unknown_break", f"there is no break {rules.break_reference(number)}; {advice}"
        )
    if case.status != "open":
        how = f" by journal {case.journal}" if case.journal else ""
        return Problem("break_ended", f"{case.reference} is {case.status} already{how}")
    if not standing:
        return None
    left = parse_written(case.difference)[0] - sum(standing) if case.difference else 0
    if left and min(left, 0) <= adds <= max(left, 0):
        return None
    cause = f"a journal has corrected {case.reference} already, and with this one it would be off"
    return Problem("already_corrected", f"{cause}; reverse that journal, or propose only the rest")


async def _standing(tx: Connection, number: int) -> list[int]:
    """The amounts of the entries that name the break, have not ended it, and are not reversed."""
    rows = await tx.fetch(
        f"""
        WITH unsettled AS (SELECT * FROM item WHERE ours AND (match IS NULL OR suggested))
        SELECT amount FROM unsettled named, break
        WHERE break.number = $1 AND {NAMED_BREAK} = $1 AND reverses IS NULL
          AND (named.account = break.account OR break.kind = 'currency')
          AND named.number IS DISTINCT FROM break.entry
          AND NOT EXISTS (SELECT FROM unsettled later WHERE later.reverses = named.journal)
          AND NOT {UNDONE_WITH_BREAK.format("named.number")}
        """,
        number,
    )
    return [row[0] for row in rows]


async def _reverses_a_correction(tx: Connection, asked: Row) -> bool:
    """Taking a correction back is allowed, although that correction has ended the break."""
    return asked["reverses"] is not None and await tx.fetchval(
        f"""
        SELECT EXISTS (SELECT FROM break WHERE number = $1 AND journal = $2)
            OR EXISTS (SELECT FROM item WHERE {MAY_CORRECT} AND journal = $2 AND {NAMED_BREAK} = $1)
        """,
        *(asked["break"], asked["reverses"]),
    )
