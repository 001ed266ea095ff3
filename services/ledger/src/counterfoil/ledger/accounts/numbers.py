"""Keeps an account number to one holder, in every currency.

A rail finds an account by its number and the payment's currency. If two people had one number, one
would get the other's money. The customers service gives numbers out, but an import or any caller
may open a numbered code too, so only the ledger can say whether a number is free.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX
from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem
from counterfoil.common.regions import Numbered, numbered
from counterfoil.ledger.accounts.model import Opening

# The owner of the accounts that the customers service opens.
ALLOCATOR = "customers"
_KINDS = CUSTOMER_PREFIX, LOAN_PREFIX
# How many numbers one refusal looks past. Its sender is refused again if the next is taken too.
_LONGEST_SEARCH = 100_000

# By the start of their codes, up to the number: the accounts' owners by code.
_Holders = defaultdict[str, dict[str, str | None]]


async def check(tx: Connection, openings: Sequence[Opening]) -> list[Opening | Problem]:
    """Refuses those whose numbers are taken. No other number is opened until `tx` ends."""
    parts = [numbered(opening.code) for opening in openings]
    if not any(parts):
        return list(openings)
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('account numbers'))")
    holders = await _holders(tx, {stem for each in parts if each for stem in _stems(each)})
    return [
        (each and _claim(opening, each, holders)) or opening
        for opening, each in zip(openings, parts, strict=True)
    ]


async def next_free(pool: Pool, codes: Iterable[str]) -> dict[str, str]:
    """For each of these numbered codes, the next number that no account is known to have."""
    found, free = {}, dict[str, int]()
    for each, code in sorted((each, code) for code in codes if (each := numbered(code))):
        # Numbers that are refused together are mostly in one run, which is searched once.
        if free.get(each.kind + each.prefix, 0) <= each.number:
            free[each.kind + each.prefix] = await _search(pool, each)
        found[code] = str(free[each.kind + each.prefix])
    return found


def _claim(opening: Opening, number: Numbered, holders: _Holders) -> Problem | None:
    same_kind = holders[number.stem]
    if opening.origin.owner == ALLOCATOR:
        is_repeat = same_kind.get(opening.code) == ALLOCATOR
        rivals = [code for stem in _stems(number) for code in holders[stem]]
    else:
        is_repeat = opening.code in same_kind
        rivals = [code for code, owner in same_kind.items() if owner == ALLOCATOR]
    if rivals and not is_repeat:
        return Problem("number_taken", f"the number {number.number} belongs to {min(rivals)}")
    same_kind.setdefault(opening.code, opening.origin.owner)
    return None


def _stems(number: Numbered) -> list[str]:
    """Accounts and loans are numbered in one series."""
    return [number._replace(kind=kind).stem for kind in _KINDS]


def _under(stem: str) -> str:
    """A condition for the codes that go on from a stem with a dot, which sorts just before "/"."""
    return f"code > {stem} || '.' AND code < {stem} || '/'"


async def _holders(tx: Connection, stems: set[str]) -> _Holders:
    holders: _Holders = defaultdict(dict)
    for stem, code, owner in await tx.fetch(
        f"""
        SELECT stem, a.* FROM unnest($1::text[]) AS stem,
             LATERAL (SELECT code, owner FROM account WHERE {_under("stem")} OFFSET 0) a
        """,
        list(stems),
    ):
        holders[stem][code] = owner
    return holders


async def _search(pool: Pool, after: Numbered) -> int:
    last = after.number + _LONGEST_SEARCH
    free: int | None = await pool.fetchval(
        f"""
        SELECT candidate FROM (SELECT generate_series($1::integer, $2::integer) AS candidate) series
        WHERE (SELECT true FROM account WHERE {_under("$3::text || candidate")} LIMIT 1) IS NULL
          AND (SELECT true FROM account WHERE {_under("$4::text || candidate")} LIMIT 1) IS NULL
        LIMIT 1
        """,
        *(after.number + 1, last, *(kind + after.prefix for kind in _KINDS)),
    )
    return free or last + 1
