"""A fold holds the generations' lock, so a row stays at the place where it was read.

Writing it back by that place, and not by its key, saves a second search of the index.
"""

from collections.abc import Collection

from msgspec import json

from counterfoil.common.database import Connection, columns, literal, sparse
from counterfoil.readmodel.projections.model import Balance, PaymentSeen
from counterfoil.readmodel.projections.rules import Fold
from counterfoil.readmodel.trends.rules import slots


async def balances(tx: Connection, generation: int, codes: Collection[str]) -> dict[str, Balance]:
    if not codes:
        return {}
    rows = await tx.fetch(
        """
        SELECT b.* FROM unnest($2::text[]) AS wanted, LATERAL (
            SELECT code, decimals, posted, held, version, gaps, ctid::text FROM balance
            WHERE generation = $1 AND code = wanted LIMIT 1
        ) b
        """,
        generation,
        sorted(codes),
    )
    return {
        code: Balance(decimals, posted, held, version, json.decode(gaps) if gaps else [], place)
        for code, decimals, posted, held, version, gaps, place in rows
    }


async def payments(tx: Connection, generation: int, ids: Collection[str]) -> dict[str, PaymentSeen]:
    if not ids:
        return {}
    rows = await tx.fetch(
        """
        SELECT p.* FROM unnest($2::text::uuid[]) AS wanted, LATERAL (
            SELECT id::text, version, status, ctid::text FROM payment
            WHERE generation = $1 AND id = wanted LIMIT 1
        ) p
        """,
        generation,
        literal(list(ids)),
    )
    return {id: PaymentSeen(version, status, place) for id, version, status, place in rows}


async def save(tx: Connection, generation: int, fold: Fold) -> None:
    if fold.changed_accounts:
        await _save_balances(tx, generation, fold)
    if fold.changed_payments:
        await _save_payments(tx, generation, fold)
    if fold.customers:
        fold.tallies["customers"] += await _add_customers(tx, generation, fold.customers)
    if fold.tallies:
        await _add_counts(tx, generation, fold)


async def _save_balances(tx: Connection, generation: int, fold: Fold) -> None:
    changed = ((code, fold.balances[code]) for code in fold.changed_accounts)
    gaps, *plain = columns(
        (
            json.encode(b.gaps).decode() if b.gaps else None,
            *(b.place, None if b.place else code, b.decimals, b.posted, b.held, b.version),
        )
        for code, b in changed
    )
    places, codes, *numbers = plain
    await tx.execute(
        """
        WITH changed AS (
            SELECT unnest($2::text[])::jsonb AS gaps,
                   unnest($3::text::tid[]) AS place, unnest($4::text[]) AS code,
                   unnest($5::text::smallint[]) AS decimals, unnest($6::text::numeric[]) AS posted,
                   unnest($7::text::numeric[]) AS held, unnest($8::text::bigint[]) AS version
        ), known AS (
            UPDATE balance b
            SET (posted, held, version, gaps) = (c.posted, c.held, c.version, c.gaps)
            FROM changed c WHERE b.ctid = c.place
        ), new AS (
            INSERT INTO balance (generation, code, gaps, decimals, posted, held, version)
            SELECT $1, code, gaps, decimals, posted, held, version FROM changed WHERE place IS NULL
        )
        INSERT INTO total (generation, currency, heading, decimals, amount)
        SELECT $1, * FROM unnest($9::text[], $10::text[], $11::smallint[], $12::numeric[])
        ON CONFLICT (generation, currency, heading) DO UPDATE
        SET amount = total.amount + excluded.amount
        """,
        *(generation, sparse(gaps), literal(places), sparse(codes)),
        *map(literal, numbers),
        *columns((*key, change) for key, change in fold.totals().items()),
    )


async def _save_payments(tx: Connection, generation: int, fold: Fold) -> None:
    changed = ((id, fold.payments[id]) for id in fold.changed_payments)
    await tx.execute(
        """
        WITH changed AS (
            SELECT unnest($2::text::tid[]) AS place, unnest($3::text::uuid[]) AS id,
                   unnest($4::text::integer[]) AS version, unnest($5::text::text[]) AS status
        ), known AS (
            UPDATE payment p SET (version, status) = (c.version, c.status)
            FROM changed c WHERE p.ctid = c.place
        )
        INSERT INTO payment (generation, id, version, status)
        SELECT $1, id, version, status FROM changed WHERE place IS NULL
        """,
        generation,
        *map(literal, columns((p.place, id, p.version, p.status) for id, p in changed)),
    )


async def _add_customers(tx: Connection, generation: int, ids: Collection[str]) -> int:
    added = await tx.fetch(
        """
        INSERT INTO customer (generation, id) SELECT $1, * FROM unnest($2::uuid[])
        ON CONFLICT DO NOTHING RETURNING true
        """,
        generation,
        list(ids),
    )
    return len(added)


async def _add_counts(tx: Connection, generation: int, fold: Fold) -> None:
    changes = [(*slot, change) for slot, change in slots(fold.trend).items()]
    await tx.execute(
        """
        WITH tallies AS (
            INSERT INTO tally (generation, name, count)
            SELECT $1, * FROM unnest($2::text[], $3::bigint[])
            ON CONFLICT (generation, name) DO UPDATE SET count = tally.count + excluded.count
        )
        INSERT INTO trend (generation, seconds, start, series, change)
        SELECT $1, seconds, to_timestamp(start), series, change
        FROM unnest($4::integer[], $5::bigint[], $6::text[], $7::numeric[])
            AS new (seconds, start, series, change)
        ON CONFLICT (generation, seconds, start, series) DO UPDATE
        SET change = trend.change + excluded.change
        """,
        generation,
        list(fold.tallies),
        list(fold.tallies.values()),
        *([row[column] for row in changes] for column in range(4)),
    )
