from collections.abc import AsyncIterator, Collection, Sequence

from counterfoil.common.chart import currency_of, normal_side
from counterfoil.common.database import Connection, Pool, Row, columns
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import ACCOUNT_OPENED, AccountOpened
from counterfoil.common.money import format_amount, format_optional
from counterfoil.ledger.accounts.model import Account, AccountEntry, Opening

_OPENED = """
    SELECT a.code, currency, decimals, floor, opened_at, owner, a.actor, region, epoch
    FROM account a JOIN asset ON asset.code = a.currency
"""
_ACCOUNT = """
    SELECT a.code, a.currency, decimals, balance, held, version, p.floor,
           region, owner, a.actor, opened_at
    FROM account a JOIN position p ON p.account = a.id JOIN asset ON asset.code = a.currency
"""


def envelope(account: AccountOpened, traceparent: str) -> Envelope:
    return ACCOUNT_OPENED.wrap(account, f"account:{account.code}", account.region, traceparent)


async def insert(tx: Connection, openings: Sequence[Opening]) -> set[str]:
    """The codes that were free."""
    rows = await tx.fetch(
        """
        INSERT INTO account (code, currency, debit_normal, floor, owner, actor, region, epoch)
        SELECT new.*, books.region, books.epoch
        FROM unnest($1::text[], $2::text[], $3::bool[], $4::numeric[], $5::text[], $6::text[])
            AS new (code), books
        -- A conflict would use up an account id, so the usual kind is filtered out first.
        WHERE (SELECT id FROM account WHERE code = new.code) IS NULL
        ORDER BY new.code -- so that two writers queue instead of deadlocking
        ON CONFLICT (code) DO NOTHING RETURNING code
        """,
        *columns(
            (
                new.code,
                currency_of(new.code),
                normal_side(new.code) == "debit",
                new.floor,
                new.origin.owner,
                new.origin.actor,
            )
            for new in openings
        ),
    )
    return {row["code"] for row in rows}


async def openings(tx: Connection, codes: Collection[str]) -> dict[str, AccountOpened]:
    rows = await tx.fetch(f"{_OPENED} WHERE a.code = ANY($1)", list(codes))
    return {row["code"]: _opened(row) for row in rows}


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    after = ""
    while rows := await pool.fetch(
        f"{_OPENED} WHERE a.code > $1 ORDER BY a.code LIMIT 1000", after
    ):
        yield [envelope(_opened(row), traceparent) for row in rows]
        after = rows[-1]["code"]


async def find(pool: Pool, code: str) -> Account | None:
    row = await pool.fetchrow(f"{_ACCOUNT} WHERE a.code = $1", code)
    return _account(row) if row else None


async def page(pool: Pool, after: str, limit: int) -> list[Account]:
    rows = await pool.fetch(f"{_ACCOUNT} WHERE a.code > $1 ORDER BY a.code LIMIT $2", after, limit)
    return [_account(row) for row in rows]


async def entries(pool: Pool, code: str, after: int, limit: int) -> list[AccountEntry] | None:
    """Oldest first, or None if there is no such account. Versions do commit in order."""
    account = await pool.fetchrow(
        "SELECT id, decimals FROM account a JOIN asset ON asset.code = currency WHERE a.code = $1",
        code,
    )
    if account is None:
        return None
    rows = await pool.fetch(
        """
        SELECT j.id::text, kind, debit, amount, balance, version, effective_date, recorded_at
        FROM (SELECT * FROM entry WHERE account = $1 AND version > $2 ORDER BY version LIMIT $3) e,
             LATERAL (SELECT * FROM journal WHERE number = e.journal LIMIT 1) j
        ORDER BY version
        """,
        account["id"],
        after,
        limit,
    )
    return [
        AccountEntry(
            journal=row["id"],
            kind=row["kind"],
            direction="debit" if row["debit"] else "credit",
            amount=format_amount(row["amount"], account["decimals"]),
            balance=format_amount(row["balance"], account["decimals"]),
            version=row["version"],
            effective_date=row["effective_date"],
            recorded_at=row["recorded_at"],
        )
        for row in rows
    ]


def _opened(row: Row) -> AccountOpened:
    account = AccountOpened(*row)
    account.floor = format_optional(row["floor"], row["decimals"])
    return account


def _account(row: Row) -> Account:
    decimals = row["decimals"]
    return Account(
        code=row["code"],
        currency=row["currency"],
        posted=format_amount(row["balance"], decimals),
        held=format_amount(row["held"], decimals),
        available=format_amount(row["balance"] - row["held"], decimals),
        version=row["version"],
        floor=format_optional(row["floor"], decimals),
        region=row["region"],
        owner=row["owner"],
        actor=row["actor"],
        opened_at=row["opened_at"],
    )
