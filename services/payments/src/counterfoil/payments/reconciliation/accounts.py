"""The float accounts that are reconciled, and their settings."""

import asyncio
from contextlib import suppress

from counterfoil.common.audit import store as audit
from counterfoil.common.chart import FLOAT_PREFIX, currency_of
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.http.problems import found
from counterfoil.payments.reconciliation.model import Account, SettingsRequest
from counterfoil.payments.statements.model import Profile

_NEWS_SECONDS = 2


async def every(db: Pool | Connection) -> dict[str, Account]:
    rows = await db.fetch(
        """
        SELECT number, reconciled.code, currency, decimals, identifiers, grace_days, match_days,
               auto_confirm, profile::text
        FROM reconciled JOIN asset ON asset.code = currency ORDER BY reconciled.code
        """
    )
    accounts = {}
    for row in rows:
        profile = Profile.model_validate_json(row["profile"]) if row["profile"] else None
        accounts[row["code"]] = Account(**{**dict(row), "profile": profile})
    return accounts


async def get(db: Pool | Connection, code: str) -> Account:
    return found((await every(db)).get(code), f"reconciliation of {code}")


async def floats(db: Pool | Connection) -> list[str]:
    query = "SELECT code FROM system_account WHERE starts_with(code, $1)"
    return [row[0] for row in await db.fetch(query, FLOAT_PREFIX)]


async def must_exist(pool: Pool, code: str) -> None:
    """The news of one that has just been opened may still be on its way."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_NEWS_SECONDS):
            while code not in await floats(pool):
                await asyncio.sleep(0.05)
            return
    raise Problem("unknown_account", f"the ledger has no account {code}")


async def lock(tx: Connection) -> None:
    """Held while settings change or a file is loaded, so that each sees all before it."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('load statements'))", timeout=600)


async def enrol(tx: Connection, code: str, identifier: str | None = None) -> None:
    """The first identifier that an account's statements give becomes its own."""
    await tx.execute(
        """
        WITH saved AS (
            INSERT INTO reconciled (code, currency, identifiers, learned) VALUES ($1, $2, $3, $4)
            ON CONFLICT (code) DO UPDATE SET identifiers = $3, learned = $4
                WHERE reconciled.identifiers = '{}'
            RETURNING number
        )
        INSERT INTO ledger_copy (account) SELECT number FROM saved
        WHERE NOT EXISTS (SELECT FROM ledger_copy WHERE account = number)
        """,
        *(code, currency_of(code), [identifier] if identifier else [], identifier),
    )


async def unlearn(tx: Connection, account: int) -> None:
    """Drop the identifier that statements taught the account, if none of those is left."""
    await tx.execute(
        """
        UPDATE reconciled SET identifiers = array_remove(identifiers, learned), learned = NULL
        WHERE number = $1 AND learned IS NOT NULL
          AND NOT EXISTS (SELECT FROM statement WHERE account = $1 AND identifier = learned)
        """,
        account,
    )


async def save(pool: Pool, request: SettingsRequest, actor: str) -> bool:
    """Whether the account was not reconciled before."""
    code = request.account
    await must_exist(pool, code)
    async with transaction(pool) as tx:
        await lock(tx)
        saved = await every(tx)
        for other in saved.values():
            shared = set(other.identifiers).intersection(request.identifiers or ())
            if shared and other.code != code and other.currency == currency_of(code):
                raise Problem("wrong_account", f"{min(shared)} is an identifier of {other.code}")
        await enrol(tx, code)
        await tx.execute(
            """
            UPDATE reconciled SET
                identifiers = coalesce($2, identifiers), grace_days = coalesce($3, grace_days),
                match_days = coalesce($4, match_days), auto_confirm = coalesce($7, auto_confirm),
                profile = CASE WHEN $5 THEN $6::jsonb ELSE profile END,
                learned = CASE WHEN $2::text[] IS NULL THEN learned END,
                profile_changed_at = CASE WHEN $5 AND $6::jsonb IS DISTINCT FROM profile
                    THEN clock_timestamp() ELSE profile_changed_at END
            WHERE code = $1
            """,
            *(code, request.identifiers, request.grace_days, request.match_days),
            "profile" in request.model_fields_set,
            request.profile.model_dump_json(exclude_unset=True) if request.profile else None,
            request.auto_confirm,
        )
        detail = None
        if request.auto_confirm not in (None, code in saved and saved[code].auto_confirm):
            detail = f"auto_confirm turned {'on' if request.auto_confirm else 'off'}"
        await audit.record(tx, "reconciliation", actor, "reconciliation_set_up", code, None, detail)
    return code not in saved
