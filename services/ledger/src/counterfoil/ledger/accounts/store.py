from collections.abc import AsyncIterator, Collection, Sequence

from msgspec import json

from counterfoil.common.chart import currency_of, normal_side
from counterfoil.common.database import Connection, Pool, Row, columns
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import ACCOUNT_OPENED, AccountOpened
from counterfoil.common.money import format_balances, format_optional
from counterfoil.ledger.accounts.availability import DEFERRED
from counterfoil.ledger.accounts.model import Account, Opening
from counterfoil.ledger.holds.store import HELD_NOW
from counterfoil.ledger.writing.reading import read_metadata

_OPENED = """
    code, currency, (SELECT decimals FROM asset WHERE code = a.currency), floor, metadata,
    opened_at, owner, actor, region, epoch, product
"""
ACCOUNTS = f"""
    SELECT a.code, a.currency, decimals, balance, {HELD_NOW} AS held, version, p.floor, status,
           metadata, region, owner, a.actor, opened_at, {DEFERRED} AS deferred
    FROM account a JOIN position p ON p.account = a.id JOIN asset ON asset.code = a.currency
"""


def envelope(account: AccountOpened, traceparent: str) -> Envelope:
    return ACCOUNT_OPENED.wrap(account, f"account:{account.code}", account.region, traceparent)


async def insert(tx: Connection, openings: Sequence[Opening]) -> dict[str, AccountOpened]:
    """By code, those whose codes were free."""
    rows = await tx.fetch(
        f"""
        INSERT INTO account AS a (
            code, currency, debit_normal, floor, owner, actor, metadata, product, region, epoch
        )
        SELECT new.*, books.region, books.epoch
        FROM unnest(
            $1::text[], $2::text[], $3::bool[], $4::numeric[], $5::text[], $6::text[],
            $7::jsonb[], $8::text[]
        ) AS new (code), books
        -- A conflict would use up an account id, so the usual kind is filtered out first.
        WHERE (SELECT id FROM account WHERE code = new.code) IS NULL
        ORDER BY new.code -- so that two writers queue instead of deadlocking
        ON CONFLICT (code) DO NOTHING RETURNING {_OPENED}
        """,
        *columns(
            (
                new.code,
                currency_of(new.code),
                normal_side(new.code) == "debit",
                new.floor,
                new.origin.owner,
                new.origin.actor,
                json.encode(new.metadata).decode() if new.metadata else None,
                new.product,
            )
            for new in openings
        ),
    )
    return {row["code"]: _opened(row) for row in rows}


async def openings(tx: Connection, codes: Collection[str]) -> dict[str, AccountOpened]:
    rows = await tx.fetch(f"SELECT {_OPENED} FROM account a WHERE code = ANY($1)", list(codes))
    return {row["code"]: _opened(row) for row in rows}


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    after = ""
    while rows := await pool.fetch(
        f"SELECT {_OPENED} FROM account a WHERE code > $1 ORDER BY code LIMIT 1000", after
    ):
        yield [envelope(_opened(row), traceparent) for row in rows]
        after = rows[-1]["code"]


async def find(pool: Pool, code: str) -> Account | None:
    row = await pool.fetchrow(f"{ACCOUNTS} WHERE a.code = $1", code)
    return read_account(row) if row else None


def read_account(row: Row) -> Account:
    return Account(
        row["code"],
        row["currency"],
        *format_balances(row["balance"], row["held"], row["decimals"], row["deferred"]),
        version=row["version"],
        floor=format_optional(row["floor"], row["decimals"]),
        status=row["status"],
        metadata=read_metadata(row["metadata"]),
        region=row["region"],
        owner=row["owner"],
        actor=row["actor"],
        opened_at=row["opened_at"],
    )


def _opened(row: Row) -> AccountOpened:
    account = AccountOpened(*row)
    account.floor = format_optional(row["floor"], row["decimals"])
    account.metadata = read_metadata(row["metadata"])
    return account
