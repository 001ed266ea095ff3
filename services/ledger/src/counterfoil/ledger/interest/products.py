"""Stores and publishes products and their rates, and which accounts have them."""

from collections.abc import Collection, Mapping
from datetime import date
from fractions import Fraction

from counterfoil.common.audit import store as audit
from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, columns
from counterfoil.common.errors import Problem
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages import ledger, topics
from counterfoil.common.messages.ledger import InterestStarted, ProductAdded, ProductRateAdded
from counterfoil.common.money import format_amount
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.books import read_books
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


async def store_rate(
    tx: Connection, product: str, rate: ProductRate, meaning: bytes, is_first: bool
) -> None:
    """A product's first rate is published together with the product."""
    (terms,) = await tx.fetch(
        """
        WITH added AS (
            INSERT INTO product_rate (id, product, annual_rate, starts, actor, set_at, fingerprint)
            VALUES ($1, $2, $3, $4, $5, $6, $7)
        )
        SELECT kind, cycle, day_count FROM product WHERE code = $2
        """,
        *(rate.id, product, rate.annual_rate, rate.starts, rate.actor, rate.set_at, meaning),
    )
    books, trace = await read_books(tx), new_traceparent()
    fields = (
        *(rate.id, product, rate.annual_rate, rate.starts, meaning.hex(), rate.set_at),
        *(rate.actor, books.region, books.epoch),
    )
    event = (
        ledger.PRODUCT_ADDED.wrap(ProductAdded(*fields, *terms), rate.id, books.region, trace)
        if is_first
        else ledger.PRODUCT_RATE_ADDED.wrap(ProductRateAdded(*fields), rate.id, books.region, trace)
    )
    await outbox.write(tx, topics.events("ledger"), [event])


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


async def record_enrolment(tx: Connection, code: str, product: str, day: date, actor: str) -> None:
    """For an account that is already open. An opening's own event names its product."""
    await audit.record(tx, "settings", actor, "interest_started", code, None, product)
    books = await read_books(tx)
    started = InterestStarted(code, product, day, actor, books.region, books.epoch)
    id = f"interest_started:{code}"
    event = ledger.INTEREST_STARTED.wrap(started, id, books.region, new_traceparent())
    await outbox.write(tx, topics.events("ledger"), [event])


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
