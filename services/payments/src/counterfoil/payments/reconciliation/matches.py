"""Matches that have been made: listing them, confirming suggestions, and undoing any one.

A match by amount and date alone is a suggestion. Its items count as matched in the proof's sums,
but the account is not reconciled until a person has confirmed or undone it.
"""

from collections.abc import Collection
from datetime import date
from itertools import groupby

from counterfoil.common.audit import store as audit
from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem
from counterfoil.common.filtering import Conditions
from counterfoil.common.http.problems import found
from counterfoil.common.ids import fingerprint
from counterfoil.common.vocabulary import MatchStatus
from counterfoil.payments.reconciliation import accounts, breaks, decisions, store
from counterfoil.payments.reconciliation.model import Confirmed, ConfirmRequest, Match
from counterfoil.payments.reconciliation.working import PATIENCE

_MOST_NAMED = 20


async def search(
    tx: Connection,
    *,
    account: str | None,
    status: MatchStatus | None,
    day: date | None,
    match: int | None,
    after: int | None,
    limit: int,
    newest_first: bool,
) -> list[Match]:
    where = Conditions([limit])
    where.add("account = (SELECT number FROM reconciled WHERE code = {})", account)
    where.add("suggested = {}", status == "suggested" if status else None)
    where.add("day = {}", day)
    where.add("match = {}", match)
    where.add("match < {}" if newest_first else "match > {}", after)
    rows = await tx.fetch(
        f"""
        SELECT DISTINCT match FROM item WHERE match IS NOT NULL AND {where}
        ORDER BY match {"DESC" if newest_first else ""} LIMIT $1
        """,
        *where.values,
    )
    items = await store.items(tx, matches=[row[0] for row in rows])
    items.sort(key=lambda item: item.match or 0, reverse=newest_first)
    return [Match(number or 0, list(its)) for number, its in groupby(items, lambda i: i.match)]


async def confirm(
    pool: Pool, code: str, id: str, request: ConfirmRequest, actor: str
) -> tuple[Confirmed, bool]:
    """The answer, and whether it is new. A repeat confirms nothing that was suggested since."""
    named = None if request.matches is None else sorted(set(request.matches))
    meaning = fingerprint("confirm", code, named, request.through)
    async with decisions.begin(pool) as tx:
        account = await accounts.get(tx, code)
        if await decisions.was_made(tx, id, meaning):
            count = "SELECT cardinality(confirmed) FROM decision WHERE id = $1"
            return Confirmed(await tx.fetchval(count, id)), False
        if named:
            await _must_stand(tx, account.number, code, named)
        confirmed: list[int] = await tx.fetchval(
            """
            WITH confirmed AS (
                UPDATE item SET suggested = false
                WHERE suggested AND account = $1 AND ($2::bigint[] IS NULL OR match = ANY($2))
                  AND ($3::bigint IS NULL OR match <= $3)
                RETURNING match
            )
            SELECT array(SELECT DISTINCT match FROM confirmed ORDER BY 1)
            """,
            *(account.number, named, request.through),
            timeout=PATIENCE,
        )
        await decisions.record(tx, id, meaning, actor, "", confirmed=confirmed)
        if confirmed:
            which = _named(confirmed)
            await audit.record(tx, "reconciliation", actor, "matches_confirmed", code, None, which)
        return Confirmed(len(confirmed)), True


async def undo(
    pool: Pool, code: str, match: int, id: str, reason: str, actor: str
) -> tuple[Match, bool]:
    """The items that the match had, and whether this is news."""
    meaning = fingerprint("undo", code, match, reason)
    async with decisions.begin(pool) as tx:
        account = await accounts.get(tx, code)
        if fresh := not await decisions.was_made(tx, id, meaning):
            ours = await store.items(tx, match=match, account=account.number, limit=1)
            found(ours or None, f"match {match} on {code}")
            await breaks.reopen(tx, await store.undo(tx, [match]))
            await decisions.record(tx, id, meaning, actor, reason, match=match)
            said = f"{code}, match {match}", reason
            await audit.record(tx, "reconciliation", actor, "match_undone", code, *said)
        rows = await tx.fetch("SELECT item FROM undone_item WHERE match = $1", match)
        return Match(match, await store.items(tx, numbers=[row[0] for row in rows])), fresh


async def _must_stand(tx: Connection, account: int, code: str, named: Collection[int]) -> None:
    rows = await tx.fetch(
        "SELECT DISTINCT match FROM item WHERE match = ANY($2) AND account = $1", account, named
    )
    if gone := set(named) - {row[0] for row in rows}:
        cause = "it may have been undone, or have given way to a match by reference"
        raise Problem("unknown_match", f"{code} has no match {min(gone)}; {cause}")


def _named(matches: list[int]) -> str:
    more = len(matches) - _MOST_NAMED
    listed = ", ".join(map(str, matches[:_MOST_NAMED]))
    return f"Matches: {listed}" + (f" and {more:,} more" if more > 0 else "")
