"""Stores a payment file as release 6574ecc did, when a file's identity included its sender."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json, msgpack

from counterfoil.common.directory import Directory
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.payments.rails.files import reading
from counterfoil.payments.rails.files.model import Arrival, unpack

_FIELDS_OF_A_LINE = 8


async def store_legacy_file(database, content, sender):
    """The rows are as the migration leaves them. No line has been begun. Gives the file's id."""
    spool = reading.Spool(io.BytesIO())
    with TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(content)
        directory = Directory(database.settings("payments"))
        found = reading.read(Arrival(path, sender, "upload", ""), directory, {"EUR": 2}, spool)
    assert not found.defects.kept
    id = derive_id("file", sender, found.message_id or "", "" if found.message_id else found.digest)
    # The file is held back as `done` until its chunks are there, in case a payer is running.
    await database.sql(
        "payments",
        """
        INSERT INTO file (id, status, sender, door, format, message_id, digest, rail, lines, totals,
                          problems, problem_count, traceparent, legacy, indexed)
        VALUES ($1, 'done', $2, 'upload', $3, $4, $5, 'bank', $6, $7, '[]', 0,
                '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00', true, false)
        """,
        *(id, sender, found.format, found.message_id, found.digest, found.lines),
        json.encode(found.totals).decode(),
    )
    for first, size, lines, names in spool:
        shorter = msgpack.encode([line[:_FIELDS_OF_A_LINE] for line in msgpack.decode(lines)])
        await database.sql(
            "payments",
            "INSERT INTO file_chunk (file, first, size, awaited, lines, names) "
            "VALUES ($1, $2, $3, $3, $4, $5)",
            *(id, first, size, shorter, names),
        )
        if found.message_id is None:
            await database.sql(
                "payments",
                "INSERT INTO file_mark SELECT unnest($2::bytea[]), $1 ON CONFLICT DO NOTHING",
                *(id, [_mark(sender, *each) for each in unpack(lines, names)]),
            )
    await database.sql("payments", "UPDATE file SET status = 'paying' WHERE id = $1", id)
    return id


def _mark(sender, line, names):
    accounts = line.source, line.destination, names.account
    return fingerprint(
        sender, accounts, line.amount, line.execute_at, line.end_to_end_id, names.remittance
    )
