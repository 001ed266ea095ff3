"""Our side: a copy of each reconciled account's entries, asked of the ledger by version.

It costs the journals of other accounts nothing, and reaches back to the account's first entry.
"""

import asyncio
import time
from collections.abc import Collection, Sequence
from uuid import uuid4

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection, Pool, literal, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.messages.commands import LIST_ENTRIES, ListEntries
from counterfoil.common.messages.ledger import EntriesListed, ListedEntry
from counterfoil.common.money import parse_written
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.payments.work import COMMANDS
from counterfoil.payments.reconciliation import references, stale_entries

_ANSWER_SECONDS, _POLL_SECONDS = 30, 0.01


async def catch_up(pool: Pool, region: str) -> None:
    """Return once the copies have every entry that was posted before this call."""
    query = "SELECT code, version FROM reconciled JOIN ledger_copy ON account = number"
    behind = {row["code"] for row in await pool.fetch(query)}
    while behind:
        asked = {
            (id := str(uuid4())): ListEntries(id=id, account=code, after=version)
            for code, version in await pool.fetch(query)
            if code in behind
        }
        trace = new_traceparent()
        async with pool.acquire() as connection:
            commands = [LIST_ENTRIES.wrap(each, id, region, trace) for id, each in asked.items()]
            await outbox.write(connection, COMMANDS, commands)
        behind = {asked[id].account for id in await _with_more(pool, asked)}


async def _with_more(pool: Pool, ids: Collection[str]) -> list[str]:
    deadline, answers, pause = time.monotonic() + _ANSWER_SECONDS, dict[str, bool](), _POLL_SECONDS
    while len(answers) < len(ids):
        if time.monotonic() > deadline:
            raise Problem("unavailable", "the ledger has not sent the account's entries; try again")
        await asyncio.sleep(pause := min(pause * 1.1, 0.5))
        rows = await pool.fetch(
            """
            DELETE FROM ledger_answer WHERE id = ANY($1) OR at < now() - interval '1 hour'
            RETURNING id::text, more
            """,
            list(ids),
        )
        answers.update((id, more) for id, more in rows if id in ids)
    return [id for id, more in answers.items() if more]


async def take(pool: Pool, page: EntriesListed) -> None:
    """Safe to repeat. A page that does not join on to the copy is dropped, and asked for again."""
    async with transaction(pool) as tx:
        copy = await tx.fetchrow(
            """
            SELECT account, version, epoch FROM ledger_copy
            WHERE account = (SELECT number FROM reconciled WHERE code = $1) FOR UPDATE
            """,
            page.account,
        )
        if copy is None or page.epoch < (copy["epoch"] or 0):
            return
        account, version, epoch = copy
        if epoch not in (None, page.epoch):
            await stale_entries.mark(tx, account)
            version = 0
        joins = page.after <= version
        if entries := [entry for entry in page.entries if joins and entry.version > version]:
            new = await stale_entries.without_known(tx, account, entries)
            await _insert(tx, account, currency_of(page.account), new)
        if page.last and joins and not page.more:
            await stale_entries.remove_the_rest(tx, account)
        await tx.execute(
            """
            UPDATE ledger_copy SET version = $2, balance = coalesce($3, balance), epoch = $4,
                                   day = greatest(day, $5)
            WHERE account = $1
            """,
            account,
            entries[-1].version if entries else version,
            parse_written(entries[-1].balance)[0] if entries else None,
            *(page.epoch, page.day),
        )
        if page.last:
            answered = "INSERT INTO ledger_answer (id, more) VALUES ($1, $2) ON CONFLICT DO NOTHING"
            await tx.execute(answered, page.id, page.more or not joins)


async def _insert(
    tx: Connection, account: int, currency: str, entries: Sequence[ListedEntry]
) -> None:
    payments = await _payments(tx, {entry.operation_id for entry in entries if entry.operation_id})
    rows = [_item(entry, payments.get(entry.operation_id or "", [])) for entry in entries]
    await tx.execute(
        """
        WITH added AS (
            INSERT INTO item (account, currency, ours, day, amount, keys, batch, reference,
                              journal, reverses, payment, kind)
            SELECT $1, $2, true, * FROM json_to_recordset($3) AS _(
                day date, amount numeric, keys bigint[], batch bigint, reference text,
                journal uuid, reverses uuid, payment uuid, kind text
            )
            RETURNING account, day
        )
        INSERT INTO item_news SELECT account, min(day), max(day) FROM added GROUP BY 1
        """,
        *(account, currency, json.encode(rows).decode()),
    )


def _item(entry: ListedEntry, names: Sequence[str]) -> dict[str, object]:
    """`names` are its payment's, if it is of one."""
    return {
        "day": entry.effective_date,
        "amount": stale_entries.units_of(entry),
        "keys": references.keys_of([entry.journal, entry.reference, *names]),
        "batch": references.key_of(entry.reference),
        "reference": names[0] if names else entry.reference and entry.reference.strip(),
        "journal": entry.journal,
        "reverses": entry.reverses,
        "payment": entry.operation_id if names else None,
        "kind": entry.kind,
    }


async def _payments(tx: Connection, ids: Collection[str]) -> dict[str, list[str]]:
    """All that a bank may call each payment, its own reference first.

    A bank knows a return or an adjustment only by the payment that it is about.
    """
    rows = await tx.fetch(
        """
        SELECT payment.id::text, about.reference, dispatch.key::text, party.parties
        FROM payment
        CROSS JOIN LATERAL (
            VALUES (1, id), (2, CASE WHEN kind IN ('return', 'adjustment') THEN parent END)
        ) known_as (rank, id)
        CROSS JOIN LATERAL (SELECT reference FROM payment WHERE id = known_as.id LIMIT 1) about
        LEFT JOIN dispatch ON dispatch.payment = known_as.id
        LEFT JOIN party ON party.id = known_as.id
        WHERE payment.id = ANY($1::text::uuid[]) ORDER BY rank
        """,
        literal(list(ids)),
    )
    names: dict[str, list[str]] = {}
    for id, reference, key, parties in rows:
        came_with = json.decode(parties).get("references") or {} if parties else {}
        names.setdefault(id, []).extend(filter(None, (reference, key, *came_with.values())))
    return names
