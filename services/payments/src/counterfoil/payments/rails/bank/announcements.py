"""Pairs announced money with the message that confirms or rejects it, whichever comes first.

Each side is stored before the other is looked for, so neither order can miss the pair.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from msgspec import json

from counterfoil.common.database import Pool, columns, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.payments.payments import settlement
from counterfoil.payments.payments import store as payments
from counterfoil.payments.rails.bank import matching, recovery
from counterfoil.payments.rails.bank.matching import AddressedNotice, Announcement, Ids
from counterfoil.payments.rails.bank.recovery import NOTICE_COLUMNS, NOTICE_LIFETIME
from counterfoil.payments.rails.model import Note
from counterfoil.payments.rails.news import News

_ids = json.Decoder(Ids).decode
_notice = json.Decoder(AddressedNotice).decode


@dataclass(frozen=True)
class Announcements:
    pool: Pool
    news: News

    async def add(self, announced: Sequence[Announcement]) -> set[bytes]:
        """Gives the digests of the messages that had come first, and have now taken effect."""
        async with transaction(self.pool) as tx:
            await recovery.save_announcements(tx, announced)
        rows = await self.pool.fetch(
            """
            SELECT notice FROM bank_early_notice
            WHERE keys && $1::text[] AND created_at > now() - $2::interval AND NOT used
            """,
            list({key for each in announced for key in each.ids.index_keys()}),
            NOTICE_LIFETIME,
        )
        early, applied = [_notice(row[0]) for row in rows], set()
        for each in sorted(early, key=_strongest_first):
            try:
                if not await self._apply([each]):
                    applied.add(each.digest)
            except Problem:
                continue  # The fault is in the notice, which stays in triage.
        return applied

    async def hear(self, notices: Sequence[AddressedNotice]) -> list[AddressedNotice]:
        """Gives those that name nothing that we know. They are kept for their announcements."""
        if unmatched := await self._apply(notices):
            await self._keep(unmatched)
            unmatched = await self._apply(unmatched)
        return await self._without_settled(unmatched)

    async def _apply(self, notices: Sequence[AddressedNotice]) -> list[AddressedNotice]:
        candidates = await self._candidates([each.ids for each in notices])
        pairs, unmatched, used = [], [], []
        for each in sorted(notices, key=_strongest_first):
            found = [one for key in each.ids.search_keys() for one in candidates[key]]
            named = matching.payments_named(each.ids, found)
            pairs += [(payment, each.notice) for payment in named]
            if not named:
                unmatched.append(each)
            elif not each.ids.is_whole_message:  # more of the message may still be to come
                used.append((each.digest, each.position))
        if pairs:
            await self.news.confirm(pairs)
        if used:
            await self._mark_used(used)
        return unmatched

    async def _mark_used(self, places: list[tuple[bytes, int]]) -> None:
        async with transaction(self.pool) as tx:
            rows = await tx.fetch(
                f"""
                UPDATE bank_early_notice SET used = true
                WHERE (digest, position) IN (SELECT * FROM unnest($1::bytea[], $2::int[]))
                  AND NOT used
                RETURNING {NOTICE_COLUMNS}
                """,
                *columns(places),
            )
            await recovery.publish_notices(tx, rows)

    async def _candidates(self, named: Collection[Ids]) -> dict[str, list[Announcement]]:
        """By search key."""
        keys = list({key for ids in named for key in ids.search_keys()})
        rows = await self.pool.fetch(
            "SELECT payment::text, ids FROM bank_announcement WHERE keys && $1::text[]", keys
        )
        found = [Announcement(row[0], _ids(row[1])) for row in rows]
        # A restore may have lost the row, and a UETR gives the payment's id without one.
        found += [
            Announcement(derive_id("incoming", self.news.rail, uetr), Ids(uetr))
            for uetr in {ids.uetr for ids in named if ids.uetr} - {each.ids.uetr for each in found}
        ]
        states = await payments.find(self.pool, {each.payment for each in found})
        candidates = defaultdict(list)
        for each in found:
            if (state := states.get(each.payment)) and settlement.is_announced(state.payment):
                each.is_waiting = settlement.is_waiting(state.payment)
                for key in each.ids.index_keys():
                    candidates[key].append(each)
        return candidates

    async def _keep(self, notices: Collection[AddressedNotice]) -> None:
        """The message's text is left out, because nothing would erase it from here."""
        bare = [
            replace(each, notice=replace(each.notice, note=Note(each.notice.note.summary)))
            for each in notices
        ]
        async with transaction(self.pool) as tx:
            rows = await tx.fetch(
                f"""
                INSERT INTO bank_early_notice (digest, position, notice, keys)
                SELECT digest, position, notice,
                       array(SELECT jsonb_array_elements_text(keys::jsonb))
                FROM unnest($1::bytea[], $2::int[], $3::bytea[], $4::text[])
                    AS n (digest, position, notice, keys)
                ON CONFLICT DO NOTHING RETURNING {NOTICE_COLUMNS}
                """,
                *columns(
                    (
                        n.digest,
                        n.position,
                        json.encode(n),
                        json.encode(n.ids.search_keys()).decode(),
                    )
                    for n in bare
                ),
            )
            await recovery.publish_notices(tx, rows)

    async def _without_settled(self, notices: list[AddressedNotice]) -> list[AddressedNotice]:
        """A bank may notify every credit, and those that were booked at once need nothing more."""
        references = [
            each.ids.uetr or each.ids.transaction if each.notice.outcome == "credited" else None
            for each in notices
        ]
        if not any(references):
            return notices
        rows = await self.pool.fetch(
            """
            SELECT wanted FROM unnest($1::text[]) wanted
            WHERE wanted IS NOT NULL
              AND EXISTS (SELECT FROM party WHERE known_as @> jsonb_build_array(upper(wanted)))
            """,
            references,
        )
        known = {row[0] for row in rows}
        return [each for each, id in zip(notices, references, strict=True) if id not in known]


async def forget_early_notices(pool: Pool) -> None:
    await pool.execute(
        "DELETE FROM bank_early_notice WHERE created_at < now() - $1::interval", NOTICE_LIFETIME
    )


def _strongest_first(each: AddressedNotice) -> int:
    """Of a confirmation and a rejection that are both at hand, the weaker must not act first."""
    return -settlement.STRENGTH.index(each.notice.outcome)
