"""Reads what decides a control: the freezes in force, and which accounts a service depends on."""

from collections.abc import Collection

from counterfoil.common.chart import SYSTEM_NAMES, SYSTEM_PREFIXES, is_system_account
from counterfoil.common.database import Connection, Pool
from counterfoil.ledger.accounts.freezes import InForce
from counterfoil.ledger.accounts.model import Freeze

# The accounts that payments opened, and those that it found open already.
_NEEDED_BY_PAYMENTS = """
    (starts_with(a.code, 'revenue.') OR starts_with(a.code, 'asset.float.'))
    AND (a.owner = 'payments' OR a.code IN (SELECT code FROM payments_account))
"""


async def in_force(tx: Connection, codes: Collection[str]) -> dict[str, InForce]:
    rows = await tx.fetch(
        """
        SELECT a.code, f.id::text, f.scope FROM account a JOIN freeze_in_force f ON f.account = a.id
        WHERE a.code = ANY($1)
        """,
        list(codes),
    )
    found: dict[str, InForce] = {}
    for code, id, scope in rows:
        found.setdefault(code, {})[id] = scope
    return found


async def freezes(pool: Pool, code: str, after: int, limit: int) -> list[Freeze] | None:
    """Oldest first, or None if there is no such account."""
    if (account := await pool.fetchval("SELECT id FROM account WHERE code = $1", code)) is None:
        return None
    rows = await pool.fetch(
        """
        SELECT id::text, $2::text, scope, reason, actor, owner, version, recorded_at
        FROM freeze_in_force WHERE account = $1 AND version > $3 ORDER BY version LIMIT $4
        """,
        *(account, code, after, limit),
    )
    return [Freeze(*row) for row in rows]


async def system_accounts(tx: Connection, codes: Collection[str]) -> set[str]:
    """Those of these accounts that a service depends on."""
    rows = await tx.fetch(
        f"SELECT code FROM account a WHERE code = ANY($1) AND {_NEEDED_BY_PAYMENTS}", list(codes)
    )
    return {row[0] for row in rows}.union(filter(is_system_account, codes))


async def add_payments_accounts(pool: Pool, codes: Collection[str]) -> None:
    await pool.execute(
        "INSERT INTO payments_account SELECT unnest($1::text[]) ON CONFLICT DO NOTHING",
        sorted(codes),
    )


async def closed_system_accounts(pool: Pool) -> dict[str, int]:
    """By code, the version that each was closed at."""
    rows = await pool.fetch(
        f"""
        SELECT a.code, p.version, ({_NEEDED_BY_PAYMENTS}) IS TRUE
        FROM unnest($1::text[]) AS prefix
        -- No character of a code sorts after a tilde, so this is a range of the index.
        JOIN account a ON a.code >= prefix COLLATE "C" AND a.code < (prefix || '~') COLLATE "C"
        JOIN position p ON p.account = a.id WHERE p.status = 'closed'
        """,
        ["revenue.", "asset.float.", *SYSTEM_PREFIXES, *SYSTEM_NAMES],
    )
    return {code: version for code, version, needed in rows if needed or is_system_account(code)}
