"""What a person does about a break or a statement. Each decision is kept, with who made it and why.

Nothing here moves money. A resolving journal is posted in the ledger like any other, so it needs
the same rights and the same approval.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from counterfoil.common.audit import store as audit
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem
from counterfoil.common.http.problems import found
from counterfoil.common.ids import fingerprint
from counterfoil.common.money import format_amount, parse_written
from counterfoil.payments.reconciliation import accounts, decisions, rules, store
from counterfoil.payments.reconciliation.model import (
    Break,
    Item,
    Match,
    MatchRequest,
    ResolveBreakRequest,
    Rule,
)

_KIND: Final = "reconciliation"


async def get(tx: Connection, id: str) -> Break:
    return found(next(iter(await store.breaks(tx, {"id = {}": id})), None), f"break {id}")


async def assign(pool: Pool, id: str, owner: str | None, actor: str) -> Break:
    async with decisions.begin(pool) as tx:
        _must_be_open(case := await get(tx, id))
        if owner != case.owner:
            action = "break_assigned" if owner else "break_unassigned"
            await audit.record(tx, _KIND, actor, action, id, case.reference, owner)
        await tx.execute("UPDATE break SET owner = $2 WHERE id = $1", id, owner)
        return await get(tx, id)


async def match(
    pool: Pool, code: str, id: str, request: MatchRequest, actor: str
) -> tuple[Match, bool]:
    """The match, and whether it is new."""
    numbers = sorted(set(request.items))
    meaning = fingerprint("match", code, numbers, request.reason)
    async with decisions.begin(pool) as tx:
        account = await accounts.get(tx, code)
        if fresh := not await decisions.was_made(tx, id, meaning):
            items = await store.items(tx, numbers=numbers, account=account.number)
            if missing := set(numbers) - {item.number for item in items}:
                raise Problem("unknown_item", f"{code} has no item {min(missing)}")
            if foreign := [item for item in items if item.currency != account.currency]:
                raise Problem("unbalanced", f"item {foreign[0].number} is in another currency")
            _must_balance(items, "the lines differ from the entries")
            made = await _settle(tx, items, "hand", actor, request.reason)
            await decisions.record(tx, id, meaning, actor, request.reason, match=made)
            await audit.record(tx, _KIND, actor, "items_matched", code, None, request.reason)
        made = await tx.fetchval("SELECT match FROM decision WHERE id = $1", id)
        return Match(made, await store.items(tx, numbers=numbers)), fresh


async def resolve(
    pool: Pool, break_id: str, id: str, request: ResolveBreakRequest, actor: str
) -> tuple[Break, bool]:
    """The break, and whether this is news. Our side must be up to date."""
    meaning = fingerprint("resolve", break_id, request.journal, request.reason)
    async with decisions.begin(pool) as tx:
        case = await get(tx, break_id)
        if await decisions.was_made(tx, id, meaning):
            return case, False
        own = [item for item in (case.line, case.entry) if item]
        made_up = await _entries_of(tx, request.journal, own) if request.journal else []
        # A run may have matched the journal with the break's line before anyone could say why.
        met = {item.match for item in own + made_up}
        if made_up and len(met) == 1 and None not in met and case.ended_by is None:
            (made,) = met
            await tx.execute(
                """
                UPDATE item SET suggested = false, rule = 'journal'
                WHERE match = $1 AND rule = 'amount_and_date'
                """,
                made,
            )
        else:
            _must_be_open(case)
            measurable = all(item.currency == currency_of(item.account) for item in own)
            if made_up and measurable:
                _must_balance(own + made_up, "with this journal the bank would still differ")
            rule: Rule = "journal" if made_up and measurable else "accepted"
            made = await _settle(tx, own + made_up, rule, actor, request.reason)
        await tx.execute(
            """
            UPDATE break SET status = 'resolved', ended_at = now(), ended_by = $2, reason = $3,
                             journal = $4
            WHERE id = $1
            """,
            *(break_id, actor, request.reason, request.journal),
        )
        await decisions.record(tx, id, meaning, actor, request.reason, match=made)
        said = case.reference, request.reason
        await audit.record(tx, _KIND, actor, "break_resolved", break_id, *said)
        return await get(tx, break_id), True


async def withdraw(pool: Pool, statement: str, id: str, reason: str, actor: str) -> bool:
    """Whether this is news. The same file can be loaded again afterwards."""
    meaning = fingerprint("withdraw", statement, reason)
    async with decisions.begin(pool) as tx:
        await accounts.lock(tx)
        if await decisions.was_made(tx, id, meaning):
            return False
        row = await tx.fetchrow(
            """
            DELETE FROM statement WHERE id = $1 RETURNING account, number, (
                SELECT id::text FROM statement later
                WHERE account = statement.account AND number > statement.number AND known > 0
                  AND first_day <= statement.last_day AND last_day >= statement.first_day
                ORDER BY number DESC LIMIT 1
            )
            """,
            statement,
        )
        account, number, later = found(row, f"statement {statement}")
        if later:
            cause = f"statement {later} may rely on its lines; withdraw that first"
            raise Problem("statement_overlapped", cause)
        await store.remove(tx, account, number)
        await accounts.unlearn(tx, account)
        await decisions.record(tx, id, meaning, actor, reason, statement=statement)
        await audit.record(tx, _KIND, actor, "statement_withdrawn", statement, None, reason)
        return True


async def _entries_of(tx: Connection, journal: str, own: Sequence[Item]) -> list[Item]:
    # It is among what is open, or else matched with the break: no need to search all history.
    near = await store.items(tx, journal=journal, status="open")
    for match in {item.match for item in own if item.match}:
        near += await store.items(tx, journal=journal, match=match)
    codes, numbers = {item.account for item in own}, {item.number for item in own}
    if entries := [item for item in near if item.account in codes and item.number not in numbers]:
        return entries
    cause = f"journal {journal} has no unmatched entry on {' or '.join(sorted(codes))}"
    raise Problem("wrong_journal", f"{cause} besides the break's own; is it posted?")


def _must_be_open(case: Break) -> None:
    if case.status != "open":
        raise Problem("break_ended", f"{case.reference} is {case.status} already")


def _must_balance(items: Sequence[Item], complaint: str) -> None:
    left: Counter[tuple[str, int]] = Counter()
    for item in items:
        units, decimals = parse_written(item.amount)
        left[item.account, decimals] += -units if item.side == "ledger" else units
    for (code, decimals), units in left.items():
        if units:
            raise Problem(
                "unbalanced", f"{complaint} by {format_amount(units, decimals)} on {code}"
            )


async def _must_not_be_corrected(tx: Connection, items: Sequence[Item]) -> None:
    """A proposal that has been allowed to correct a break has ended it, before any run says so."""
    row = await tx.fetchrow(
        """
        SELECT break.number, proposal FROM correction JOIN break ON break.number = correction.break
        WHERE allowed AND status = 'open' AND (line = ANY($1) OR entry = ANY($1))
          AND correction.journal <> ALL($2)
        """,
        [item.number for item in items],
        [item.journal for item in items if item.journal],
    )
    if row:
        cause = f"proposal {row['proposal']} has been approved to correct it; run matching first"
        raise Problem("already_corrected", f"{rules.break_reference(row['number'])}: {cause}")


async def _settle(
    tx: Connection, items: Sequence[Item], rule: Rule, actor: str, reason: str
) -> int:
    """Match them, and end their breaks. The next run sees to whatever else was in those."""
    if taken := [item for item in items if item.match]:
        raise Problem("already_matched", f"item {taken[0].number} is in match {taken[0].match}")
    await _must_not_be_corrected(tx, items)
    match: int = await tx.fetchval("SELECT nextval('match_number')")
    await tx.execute(
        """
        WITH matched AS (UPDATE item SET match = $2, rule = $3 WHERE number = ANY($1))
        UPDATE break SET status = 'resolved', ended_at = now(), ended_by = $4, reason = $5
        WHERE status = 'open' AND (line = ANY($1) OR entry = ANY($1))
        """,
        *([item.number for item in items], match, rule, actor, reason),
    )
    return match
