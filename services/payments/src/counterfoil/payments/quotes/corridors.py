"""Applies corridors to payments that are made without a quote."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import json

from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, literal
from counterfoil.common.errors import Problem
from counterfoil.common.fees import price_on_top
from counterfoil.common.messages.payments import Payment, Price
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.quotes import store
from counterfoil.payments.quotes.model import Corridor

# By the name that `name_for` gives. A route with no corridor is left out.
Corridors = Mapping[str, Corridor]

# Each row is padded to the shape of a payment's, so that one statement can return both. A null
# fingerprint tells a corridor from a payment.
_IN_FORCE = """
    SELECT body, NULL::bytea, NULL::bytea AS fingerprint, wanted,
           NULL::timestamptz AS restored_at, NULL::timestamptz, NULL::text
    FROM unnest($1::text[]) AS wanted, LATERAL (
        SELECT body FROM term WHERE name = wanted COLLATE "C" ORDER BY number DESC LIMIT 1
    ) AS newest
"""

_corridor = json.Decoder(Corridor).decode


def name_for(payment: Order | Payment) -> str | None:
    """The name of the corridor that would bind the payment. None if no corridor can."""
    if payment.quote or payment.kind not in ("payout", "internal"):
        return None
    # A payment to another region has a rail of its own, and is still within the bank.
    rail = payment.rail if payment.kind == "payout" else None
    currency = currency_of(payment.source)
    return store.name_of(Corridor, currency, currency, rail)


def price(payment: Order | Payment, corridors: Corridors) -> Price | None:
    """The price with the fees on top, or None if the payment is free."""
    corridor = corridors.get(name_for(payment) or "") if corridors else None
    if corridor is None:
        return None
    currency = corridor.source_currency
    if not corridor.enabled:
        way = f"by {corridor.rail}" if corridor.rail else "within the bank"
        raise Problem("corridor_closed", f"the corridor for {currency} {way} is closed")
    return price_on_top(payment.amount, currency, corridor.fees) if corridor.fees else None


async def in_force(tx: Connection, begun: Iterable[Payment]) -> Corridors:
    rows = await tx.fetch(_IN_FORCE, _names(begun))
    return {row["wanted"]: _corridor(row["body"]) for row in rows}


@dataclass
class Lookup:
    """What has to be known before a batch of orders is accepted."""

    in_force: dict[str, Corridor] = field(default_factory=dict)
    # The payments that already have the orders' ids.
    earlier: dict[str, State] = field(default_factory=dict)
    # When the database went back, if it still awaits recovery. Corridors may then be missing.
    restored_at: datetime | None = None


async def look_up(pool: Pool, orders: list[Order]) -> Lookup:
    """It takes one round trip."""
    rows = await pool.fetch(
        f"""
        {_IN_FORCE}
        UNION ALL
        SELECT {payments.STATE} FROM payment WHERE id = ANY($2::text::uuid[])
        UNION ALL
        SELECT NULL, NULL, NULL, NULL, began_at, NULL, NULL
        FROM restore WHERE ended_at IS NULL AND cause <> 'epoch'
        """,
        *(_names(orders), literal([order.id for order in orders])),
    )
    found = Lookup()
    for row in rows:
        if row["body"] is None:
            found.restored_at = row["restored_at"]
        elif row["fingerprint"] is None:
            found.in_force[row["wanted"]] = _corridor(row["body"])
        else:
            state = payments.state_of(row)
            found.earlier[state.payment.id] = state
    return found


def _names(begun: Iterable[Order | Payment]) -> list[str]:
    return list(filter(None, set(map(name_for, begun))))
