from collections.abc import Collection

from msgspec import json

from counterfoil.common.database import Connection, columns, literal
from counterfoil.readmodel.projections.model import Balance
from counterfoil.readmodel.projections.rules import Fold
from counterfoil.readmodel.trends.rules import slots


async def balances(tx: Connection, generation: int, codes: Collection[str]) -> dict[str, Balance]:
    if not codes:
        return {}
    rows = await tx.fetch(
        """
        SELECT b.* FROM unnest($2::text[]) AS wanted, LATERAL (
            SELECT code, decimals, posted, held, version, gaps FROM balance
            WHERE generation = $1 AND code = wanted LIMIT 1
        ) b
        """,
        generation,
        list(codes),
    )
    return {
        code: Balance(decimals, posted, held, version, json.decode(gaps) if gaps else [])
        for code, decimals, posted, held, version, gaps in rows
    }


async def payments(
    tx: Connection, generation: int, ids: Collection[str]
) -> dict[str, tuple[int, str]]:
    if not ids:
        return {}
    rows = await tx.fetch(
        """
        SELECT p.* FROM unnest($2::uuid[]) AS wanted, LATERAL (
            SELECT id::text, version, status FROM payment
            WHERE generation = $1 AND id = wanted LIMIT 1
        ) p
        """,
        generation,
        list(ids),
    )
    return {id: (version, status) for id, version, status in rows}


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
    codes, gaps, *numbers = columns(
        (
            code,
            json.encode(b.gaps).decode() if b.gaps else "",
            b.decimals,
            b.posted,
            b.held,
            b.version,
        )
        for code, b in changed
    )
    await tx.execute(
        """
        WITH balances AS (
            INSERT INTO balance (generation, code, gaps, decimals, posted, held, version)
            SELECT $1, unnest($2::text[]), nullif(unnest($3::text[]), '')::jsonb,
                   unnest($4::text::smallint[]), unnest($5::text::numeric[]),
                   unnest($6::text::numeric[]), unnest($7::text::bigint[])
            ON CONFLICT (generation, code) DO UPDATE
            SET (posted, held, version, gaps)
                = (excluded.posted, excluded.held, excluded.version, excluded.gaps)
        )
        INSERT INTO total (generation, currency, heading, decimals, amount)
        SELECT $1, * FROM unnest($8::text[], $9::text[], $10::smallint[], $11::numeric[])
        ON CONFLICT (generation, currency, heading) DO UPDATE
        SET amount = total.amount + excluded.amount
        """,
        generation,
        codes,
        gaps,
        *map(literal, numbers),
        *columns((*key, change) for key, change in fold.totals().items()),
    )


async def _save_payments(tx: Connection, generation: int, fold: Fold) -> None:
    await tx.execute(
        """
        INSERT INTO payment (generation, id, version, status)
        SELECT $1, * FROM unnest($2::uuid[], $3::integer[], $4::text[])
        ON CONFLICT (generation, id) DO UPDATE
        SET version = excluded.version, status = excluded.status
        """,
        generation,
        *columns((id, *fold.payments[id]) for id in fold.changed_payments),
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
