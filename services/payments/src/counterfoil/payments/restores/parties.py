"""Gives a recovered payment or quote its parties back, when its sender repeats the request.

Parties are personal data and are in no event, so a payment that a restore lost cannot be sent to
its rail until then. Everything else about the repeat must agree with what was recovered.
"""

from collections.abc import Mapping, Sequence

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.ids import RECOVERED, is_derived
from counterfoil.common.messages.payments import Payment
from counterfoil.payments.payments import store, trail
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.quotes.model import Quote
from counterfoil.payments.rails.model import Parties

_HAS_PARTIES = "SELECT FROM party WHERE id = $1"


async def supply_payments(pool: Pool, orders: Sequence[Order], known: Mapping[str, State]) -> None:
    """`known` has the payments that exist already. This writes nothing for ordinary orders."""
    for order in orders if known else ():
        state = known.get(order.id)
        if state and order.parties and state.fingerprint == RECOVERED:
            await _supply(pool, order, order.parties)


async def supply_quote(pool: Pool, quote: Quote, parties: Parties) -> None:
    """The quote's payment, if it has one that is under way, needs them too."""
    async with transaction(pool) as tx:
        lock = "SELECT payment::text FROM quote WHERE id = $1 AND fingerprint = $2 FOR UPDATE"
        row = await tx.fetchrow(lock, quote.id, RECOVERED)
        if row is None or await tx.fetch(_HAS_PARTIES, quote.hold):
            return
        await trail.add_parties(tx, {quote.hold: parties}, quote.expires_at)
        for state in (await store.lock(tx, [row[0]] if row[0] else [])).values():
            await _add(tx, state.payment, parties)


async def lacking(pool: Pool) -> list[Payment]:
    """The payouts and charges that have yet to be sent, or to be answered, and have no parties."""
    rows = await pool.fetch(
        f"""
        SELECT {store.STATE} FROM payment p
        WHERE status <> 'completed' AND status = 'pending' AND kind IN ('payout', 'charge')
          AND NOT EXISTS (SELECT FROM party WHERE id = p.id)
          AND NOT EXISTS (SELECT FROM dispatch WHERE payment = p.id AND verdict IS NOT NULL)
        ORDER BY created_at
        """
    )
    found = (store.state_of(row).payment for row in rows)
    # Only the lines of a file have derived ids here, and their file is listed in their place.
    return [payment for payment in found if not is_derived(payment.id)]


async def _supply(pool: Pool, order: Order, parties: Parties) -> None:
    async with transaction(pool) as tx:
        payment = (await store.lock(tx, [order.id]))[order.id].payment
        if _terms(order) == _terms(payment) and await _add(tx, payment, parties):
            # From now on, a repeat that names other parties is a conflict.
            update = "UPDATE payment SET fingerprint = $2 WHERE id = $1"
            await tx.execute(update, order.id, order.fingerprint)


async def _add(tx: Connection, payment: Payment, parties: Parties) -> bool:
    if payment.ended_at or await tx.fetch(_HAS_PARTIES, payment.id):
        return False
    await trail.add_parties(tx, {payment.id: parties}, payment.created_at)
    # Without parties the rail was only asked about it. It may now be sent, if the rail never had
    # it and would still remember its key.
    await tx.execute(
        """
        UPDATE dispatch SET payer_named = false, first_sent_at = $2
        WHERE payment = $1 AND verdict IS NULL
        """,
        *(payment.id, max(payment.created_at, payment.execute_at or payment.created_at)),
    )
    return True


def _terms(it: Order | Payment) -> tuple[object, ...]:
    return it.actor, it.source, it.destination, it.amount, it.execute_at
