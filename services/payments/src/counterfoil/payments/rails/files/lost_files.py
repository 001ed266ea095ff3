"""Files that a restore lost and that no event describes, although their payments came back.

A legacy file published no event. Its id included its sender, so a copy has to be given that id
again for its lines to find their payments.
"""

from collections.abc import Sequence

from counterfoil.common.database import Pool, columns
from counterfoil.common.ids import UUID
from counterfoil.common.messages.payments import Payment
from counterfoil.payments.payments import store as payments
from counterfoil.payments.rails.files import identity, rules
from counterfoil.payments.rails.files.model import Findings, unpack
from counterfoil.payments.rails.files.reading import Spool


async def note(pool: Pool, events: Sequence[Payment]) -> None:
    """Remember the files that these payments name, and that the database lacks."""
    named = {
        file: (file, event.actor, event.source)
        for event in events
        # Anybody may put `file` in metadata, but only a file's payments also have derived ids.
        if UUID.fullmatch(file := event.metadata.get("file", ""))
        and event.id[14] == "8"
        and event.parent is None
        and event.origin is None
    }
    if named:
        await pool.execute(
            """
            INSERT INTO file_lost
            SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[]) named (id)
            WHERE NOT EXISTS (SELECT FROM file WHERE id = named.id)
            ON CONFLICT DO NOTHING
            """,
            *columns(named.values()),
        )


async def outstanding(pool: Pool) -> dict[str, tuple[str, str]]:
    """By id, the sender and a debtor of each lost file that has not come back."""
    rows = await pool.fetch(
        """
        SELECT id::text, sender, account FROM file_lost lost
        WHERE NOT EXISTS (SELECT FROM file WHERE id = lost.id) ORDER BY id
        """
    )
    return {row[0]: (row[1], row[2]) for row in rows}


async def original_of(pool: Pool, found: Findings, spool: Spool) -> str | None:
    """The id of the lost file that this is a copy of. A copy that differs gets a defect."""
    own = identity.file_id(found.message_id, found.digest)
    for id, (sender, account) in (await outstanding(pool)).items():
        legacy = identity.legacy_file_id(sender, found.message_id, found.digest)
        if id in (own, legacy) and account in found.debtors:
            if place := await _first_difference(pool, id, spool):
                found.defects.add("DU01", identity.lost_file_differs(id, found.place, place))
            return id
    return None


async def _first_difference(pool: Pool, file: str, spool: Spool) -> int | None:
    for first, size, lines, names in spool:
        ids = [rules.payment_id(file, first + at) for at in range(size)]
        made = await payments.find(pool, ids)
        for id, (line, _) in zip(ids, unpack(lines, names), strict=True):
            if id in made:
                paid = made[id].payment
                asked = line.source, line.destination or paid.destination, line.amount
                if asked != (paid.source, paid.destination, paid.amount):
                    return line.place
    return None
