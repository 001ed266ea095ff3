"""Inserts what was decided. The triggers check it again, claim the ids and move the positions."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from operator import attrgetter

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Statement, columns, literal, sparse
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import HoldChange
from counterfoil.common.money import parse_written
from counterfoil.ledger.writing.model import ChangeRow, Writes

_FIELDS = attrgetter(
    *("id", "effective_date", "entries", "operation_id", "reverses", "captures"),
    *("kind", "actor", "owner", "metadata", "forced"),
)


def prepare(
    tx: Connection, now: datetime, epoch: int, parts: Sequence[Writes], awaited: bool
) -> Callable[[], Awaitable[None]]:
    """Encode the rows and their events now, and return what inserts them."""
    statements: list[Statement] = []
    for part in parts:
        for statement, rows in (
            (_changes, part.changes),
            (_journals, part.journals),
            (_batches, part.batches),
            (_refusals, part.refusals),
        ):
            if rows:
                sql, *arguments = statement(part)
                statements.append((sql, now, epoch, *arguments))
    if events := [event for part in parts for event in part.events]:
        statements[-1] = outbox.beside(statements[-1], topics.events("ledger"), events, awaited)

    async def insert() -> None:
        for each in statements:
            await tx.execute(*each)

    return insert


# Each of these gives its SQL, and its arguments from $3 on. $1 is the time and $2 the epoch.


def _journals(writes: Writes) -> Statement:
    """Journals and their entries go in one statement, as the triggers require."""
    numbers, fingerprints, journals = columns(writes.journals)
    fields = columns(map(_FIELDS, journals))
    ids, days, entries, *links, kinds, actors, owners, metadata, forced = fields
    return (
        """
        WITH journals AS (
            INSERT INTO journal (
                recorded_at, epoch, number, id, effective_date, lines, operation_id, reverses,
                captures, fingerprint, kind, actor, owner, metadata, forced
            )
            SELECT $1, $2, unnest($3::text::bigint[]), unnest($4::text::uuid[]),
                   unnest($5::text::date[]), unnest($6::text::smallint[]),
                   unnest($7::text::uuid[]), unnest($8::text::uuid[]), unnest($9::text::uuid[]),
                   unnest($10::bytea[]), unnest($11::text[]), unnest($12::text[]),
                   unnest($13::text[]), unnest($14::text[])::jsonb,
                   unnest($26::text::boolean[])
        )
        INSERT INTO entry (
            journal, line, account, version, effective_date, debit, amount, balance, held,
            deferred, currency
        )
        SELECT unnest($15::text::bigint[]), unnest($16::text::smallint[]),
               unnest($17::text::integer[]), unnest($18::text::bigint[]),
               unnest($19::text::date[]), unnest($20::text::boolean[]),
               unnest($21::text::numeric[]), unnest($22::text::numeric[]),
               unnest($23::text::numeric[]), unnest($24::text::numeric[]),
               unnest($25::text::text[])
        """,
        *map(literal, (numbers, ids, days, list(map(len, entries)))),
        *(literal(sparse(column)) for column in links),
        *(fingerprints, kinds, actors, sparse(owners)),
        sparse([json.encode(each).decode() if each else None for each in metadata]),
        *map(literal, columns(writes.entries)),
        literal(forced),
    )


def _changes(writes: Writes) -> Statement:
    return (
        """
        INSERT INTO account_change (
            recorded_at, epoch, fingerprint, number, id, account, version, balance, held, floor,
            status, actor, owner, cause, reason, hold, amount, expires_at, kind, operation_id,
            metadata, action, scope, lifts, pay_to, journals, deferred
        )
        SELECT $1, $2, decode(fingerprint, 'base64'), number, id, account, version, balance, held,
               floor, status, actor, owner, cause, reason, hold, amount, expires_at, kind,
               operation_id, metadata, action, scope, lifts, pay_to, journals, deferred
        FROM jsonb_to_recordset($3) AS (
            fingerprint text, number bigint, id uuid, account integer, version bigint,
            balance numeric, held numeric, floor numeric, status text, actor text, owner text,
            cause text, reason text, hold uuid, amount numeric, expires_at timestamptz, kind text,
            operation_id uuid, metadata jsonb, action text, scope text, lifts uuid, pay_to text,
            journals uuid[], deferred numeric
        )
        """,
        json.encode(list(map(_change, writes.changes))).decode(),
    )


def _change(row: ChangeRow) -> dict[str, object]:
    change, after = row.change, row.after
    fields = {
        "fingerprint": row.fingerprint,
        "number": row.number,
        "id": change.id,
        "account": after.account.id,
        "version": after.version,
        "balance": after.balance,
        "held": after.held,
        "deferred": after.deferred,
        "floor": after.floor,
        "status": after.status,
        "actor": change.actor,
        "owner": change.owner,
    }
    if not isinstance(change, HoldChange):
        return {
            **fields,
            "cause": "control",
            "reason": change.reason,
            "action": change.action,
            "scope": change.scope,
            "lifts": change.lifts,
            "pay_to": change.pay_to,
            "journals": change.journals or None,
        }
    return {
        **fields,
        "cause": change.status,
        "hold": change.hold,
        "amount": parse_written(change.amount)[0],
        "expires_at": change.expires_at,
        "kind": change.kind,
        "operation_id": change.operation_id,
        "metadata": change.metadata or None,
    }


def _batches(writes: Writes) -> Statement:
    return (
        """
        INSERT INTO atomic_batch (
            recorded_at, epoch, number, id, fingerprint, actor, owner, journals
        )
        SELECT $1, $2, unnest($3::bigint[]), unnest($4::uuid[]), unnest($5::bytea[]),
               unnest($6::text[]), unnest($7::text[]), unnest($8::text[])::uuid[]
        """,
        *columns(
            (number, b.id, fingerprint, b.actor, b.owner, literal(b.journals))
            for number, fingerprint, b in writes.batches
        ),
    )


def _refusals(writes: Writes) -> Statement:
    return (
        """
        INSERT INTO refusal (
            recorded_at, epoch, number, id, fingerprint, code, detail, actor, owner, operation_id
        )
        SELECT $1, $2, * FROM unnest(
            $3::bigint[], $4::uuid[], $5::bytea[], $6::text[], $7::text[], $8::text[], $9::text[],
            $10::uuid[]
        )
        """,
        *columns(
            (number, r.id, fingerprint, r.code, r.detail, r.actor, r.owner, r.operation_id)
            for number, fingerprint, r in writes.refusals
        ),
    )
