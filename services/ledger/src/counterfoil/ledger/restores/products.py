"""Stores products, their rates and enrolments again from their events."""

from counterfoil.common.database import Connection
from counterfoil.common.errors import Problem
from counterfoil.common.messages.ledger import InterestStarted, ProductAdded, ProductRateAdded
from counterfoil.ledger.days import store as calendar
from counterfoil.ledger.interest import enrolling, products
from counterfoil.ledger.interest.model import ProductRate, ProductRequest
from counterfoil.ledger.writing.rules import unknown_account


async def has_rate(db: Connection, event: ProductRateAdded) -> bool:
    """A product's first rate is stored under the product's id."""
    return bool(await db.fetch("SELECT FROM product_rate WHERE id = $1", event.id))


async def store_product(tx: Connection, event: ProductAdded) -> None:
    terms = event.kind, event.cycle, event.day_count
    existing = (await products.find(tx, [event.product])).get(event.product)
    if existing is None:
        request = ProductRequest(
            code=event.product,
            kind=event.kind,
            annual_rate=event.annual_rate,
            cycle=event.cycle,
            day_count=event.day_count,
        )
        await products.insert(tx, request)
    elif (existing.kind, existing.cycle, existing.day_count) != terms:
        raise Problem("id_conflict", f"the product {event.product} has been made on other terms")
    await _add_rate(tx, event, is_first=True)


async def store_rate(tx: Connection, event: ProductRateAdded) -> None:
    if not await products.find(tx, [event.product]):
        raise Problem("unknown_product", f"there is no product {event.product}")
    await _add_rate(tx, event, is_first=False)


async def has_enrolment(db: Connection, event: InterestStarted) -> bool:
    accrual = await products.accrual(db, event.account)
    return accrual is not None and accrual.product == event.product


async def store_enrolment(tx: Connection, event: InterestStarted) -> None:
    today = (await calendar.hold(tx)).date
    if problem := (await enrolling.check(tx, [(event.account, event.product)]))[0]:
        raise problem
    if other := await products.accrual(tx, event.account):
        raise Problem("id_conflict", f"{event.account} has been given the product {other.product}")
    if not await products.enrol(tx, {event.account: event.product}, today):
        raise unknown_account(event.account)
    await products.record_enrolment(tx, event.account, event.product, today, event.actor)


async def _add_rate(tx: Connection, event: ProductRateAdded, *, is_first: bool) -> None:
    rate = ProductRate(event.id, event.starts, event.annual_rate, event.actor, event.recorded_at)
    await products.store_rate(tx, event.product, rate, bytes.fromhex(event.fingerprint), is_first)
