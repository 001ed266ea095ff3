"""Stores products and their rates, and which accounts have them."""

from collections.abc import Collection, Mapping
from datetime import date
from fractions import Fraction

from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.errors import Problem
from counterfoil.common.ids import id_conflict
from counterfoil.common.money import format_amount
from counterfoil.ledger.interest import rules
from counterfoil.ledger.interest.model import Accrual, Product, ProductRate, ProductRequest


async def find(db: Pool | Connection, codes: Collection[str] | None = None) -> dict[str, Product]:
    """In order of code. All of them, if no codes are given."""
    rows = await db.fetch(
        """
        SELECT first_value(id::text) OVER (PARTITION BY code ORDER BY number),
               code, kind, cycle, day_count, (SELECT day FROM books),
               id::text, starts, annual_rate, actor, set_at
        FROM product JOIN product_rate ON product = code
        WHERE $1::text[] IS NULL OR code = ANY($1) ORDER BY code, starts, number
        """,
        None if codes is None else list(codes),
    )
    products: dict[str, Product] = {}
    for id, code, kind, cycle, day_count, today, *rate in rows:
        product = products.setdefault(code, Product(id, code, kind, cycle, day_count, "0", []))
        product.rates.append(added := ProductRate(*rate))
        if added.starts <= today:
            product.annual_rate = added.annual_rate
    return products


async def is_repeat(tx: Connection, id: str, meaning: bytes) -> bool:
    """Changes to products take turns from here on."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('products'))")
    earlier = await tx.fetchval("SELECT fingerprint FROM product_rate WHERE id = $1", id)
    if earlier not in (None, meaning):
        raise id_conflict(id)
    return earlier is not None


async def insert(tx: Connection, asked: ProductRequest) -> None:
    if not await tx.fetch(
        "INSERT INTO product VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1",
        *(asked.code, asked.kind, asked.cycle, asked.day_count),
    ):
        raise Problem("id_conflict", f"there is a product {asked.code} already")


async def add_rate(
    tx: Connection, id: str, product: str, rate: str, starts: date, actor: str, meaning: bytes
) -> None:
    await tx.execute(
        """
        INSERT INTO product_rate (id, product, annual_rate, starts, actor, fingerprint)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        *(id, product, rate, starts, actor, meaning),
    )


async def reserves(tx: Connection) -> dict[str, str]:
    """By currency, the account that is its reserve."""
    rows = await tx.fetch(
        """
        SELECT currency, (SELECT code FROM account WHERE id = account) FROM accrual
        WHERE is_reserve AND NOT ended
        """
    )
    return {row[0]: row[1] for row in rows}


async def enrol(tx: Connection, products: Mapping[str, str], day: date) -> bool:
    """By account, its product, from this day on. False if each of them had one already."""
    status = await tx.execute(
        """
        INSERT INTO accrual (account, since, day, is_reserve, product, currency)
        SELECT a.id, $3::date, $3::date - 1, p.kind = 'reserve', p.code, a.currency
        FROM unnest($1::text[], $2::text[]) AS new (account, product),
             LATERAL (SELECT id, currency FROM account WHERE code = new.account LIMIT 1) a,
             LATERAL (SELECT code, kind FROM product WHERE code = new.product LIMIT 1) p
        ON CONFLICT (account) DO NOTHING
        """,
        *columns(products.items()),
        day,
    )
    return status != "INSERT 0 0"


async def is_closed(tx: Connection, code: str) -> bool:
    query = "SELECT status FROM position WHERE account = (SELECT id FROM account WHERE code = $1)"
    return bool(await tx.fetchval(query, code) == "closed")


async def accrual(db: Pool | Connection, code: str) -> Accrual | None:
    row = await db.fetchrow(
        """
        SELECT a.code, a.currency, i.product, since, day, posted, accrued, decimals
        FROM account a JOIN accrual i ON i.account = a.id JOIN asset ON asset.code = a.currency
        WHERE a.code = $1
        """,
        code,
    )
    if row is None:
        return None
    *named, posted, accrued, decimals = row
    units = Fraction(accrued, rules.PARTS)
    amounts = format_amount(posted, decimals), format_amount(int(units), decimals)
    account, currency, product, since, through = named
    return Accrual(account, currency, product, since, through, *amounts, str(units / 10**decimals))
