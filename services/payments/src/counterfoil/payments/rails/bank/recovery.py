"""Stores announcements and early notices with their events, and again after a restore.

Without them, a rejection could not find its transfer, which would then be booked on its date.
"""

from collections.abc import Collection
from datetime import timedelta

from msgspec import convert, json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Row, columns
from counterfoil.common.messages import topics
from counterfoil.common.messages.recovery import (
    ANNOUNCEMENT_SAVED,
    NOTICE_SAVED,
    AnnouncementSaved,
    NoticeSaved,
)
from counterfoil.common.recoverable import Recoverable
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.rails.bank.matching import AddressedNotice, Announcement, Ids

# Senders use ids again, so a notice does not wait for its announcement for ever.
NOTICE_LIFETIME = timedelta(days=14)
# What `publish_notices` needs of each row of `bank_early_notice`.
NOTICE_COLUMNS = "digest, position, created_at, used, notice"


async def save_announcements(tx: Connection, announced: Collection[Announcement]) -> None:
    trace = new_traceparent()
    envelopes = [
        ANNOUNCEMENT_SAVED.wrap(
            AnnouncementSaved(payment, json.decode(ids)), f"{payment}:{message}", payment, trace
        )
        for payment, message, ids in await _insert_announcements(tx, announced)
    ]
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, envelopes)


async def publish_notices(tx: Connection, rows: Collection[Row]) -> None:
    envelopes, trace = [], new_traceparent()
    for digest, position, created_at, used, notice in rows:
        event = NoticeSaved(digest.hex(), position, created_at, used, json.decode(notice))
        id = f"{_name(event)}:{'used' if used else 'kept'}"
        envelopes.append(NOTICE_SAVED.wrap(event, id, event.digest, trace))
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, envelopes)


async def _insert_announcements(tx: Connection, announced: Collection[Announcement]) -> list[Row]:
    """Gives those that are new."""
    return await tx.fetch(
        """
        INSERT INTO bank_announcement (payment, message, ids, keys)
        SELECT payment, message, ids, array(SELECT jsonb_array_elements_text(keys::jsonb))
        FROM unnest($1::uuid[], $2::text[], $3::bytea[], $4::text[])
            AS n (payment, message, ids, keys)
        ON CONFLICT DO NOTHING RETURNING payment::text, message, ids
        """,
        *columns(
            (a.payment, a.ids.message, json.encode(a.ids), json.encode(a.ids.index_keys()).decode())
            for a in announced
        ),
    )


async def _has_announcement(db: Connection, event: AnnouncementSaved) -> bool:
    query = "SELECT FROM bank_announcement WHERE payment = $1 AND message = $2"
    return bool(await db.fetch(query, event.payment, event.ids["message"]))


async def _store_announcement(tx: Connection, event: AnnouncementSaved) -> None:
    await _insert_announcements(tx, [Announcement(event.payment, convert(event.ids, Ids))])


async def _has_notice(db: Connection, event: NoticeSaved) -> bool:
    """A notice is removed when its lifetime ends, so one that is that old is never missed."""
    return bool(
        await db.fetchval(
            """
            SELECT $3 <= now() - $5::interval OR EXISTS (
                SELECT FROM bank_early_notice WHERE digest = $1 AND position = $2 AND used >= $4
            )
            """,
            *(bytes.fromhex(event.digest), event.position, event.recorded_at, event.used),
            NOTICE_LIFETIME,
        )
    )


async def _store_notice(tx: Connection, event: NoticeSaved) -> None:
    notice = convert(event.notice, AddressedNotice)
    await tx.execute(
        f"""
        INSERT INTO bank_early_notice ({NOTICE_COLUMNS}, keys) VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (digest, position) DO UPDATE SET used = excluded.used
        """,
        *(notice.digest, notice.position, event.recorded_at, event.used),
        *(json.encode(notice), notice.ids.search_keys()),
    )


def _name(event: NoticeSaved) -> str:
    return f"{event.digest}:{event.position}"


RECORDS = (
    Recoverable(
        ANNOUNCEMENT_SAVED,
        "announced transfers' ids",
        lambda event: event.payment,
        _has_announcement,
        _store_announcement,
    ),
    Recoverable(NOTICE_SAVED, "early notices", _name, _has_notice, _store_notice),
)
