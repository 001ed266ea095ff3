"""Hashes the sealed records again, and names those that are not as they were."""

from collections.abc import AsyncIterator, Callable
from uuid import UUID

from counterfoil.common.database import Connection
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger.proof import store
from counterfoil.ledger.proof.model import GENESIS, items, link


async def faults(
    snapshot: Connection, exported: Head | None, advance: Callable[[int], None]
) -> AsyncIterator[str]:
    """`advance` is told the record number that has been reached."""
    previous, after, counted = GENESIS, -(2**63), 0
    matches = exported is None or (exported.seal, exported.hash) == (0, GENESIS.hex())
    async for seal in snapshot.cursor("SELECT * FROM seal ORDER BY seal", prefetch=10):
        number, through, records = seal["seal"], seal["through"], seal["records"]
        if seal["hash"] != link(previous, through, records, seal["digest"]):
            yield f"seal {number} does not follow from the one before it"
        now = await store.hash_records(snapshot, after, through)
        if (now.digest, now.manifest, counted + now.count) != (
            seal["digest"],
            seal["manifest"],
            records,
        ):
            yield f"the records under seal {number} are not those that were sealed"
            async for fault in _differences(snapshot, items(seal["manifest"]), items(now.manifest)):
                yield fault
        if exported and exported.seal == number:
            matches = exported.hash == seal["hash"].hex()
        advance(through)
        previous, after, counted = seal["hash"], through, records
    if exported and not matches:
        yield f"seal {exported.seal}, the exported head, is missing or was rewritten"


async def _differences(
    snapshot: Connection, sealed: dict[bytes, bytes], now: dict[bytes, bytes]
) -> AsyncIterator[str]:
    for id in sealed | now:
        if sealed.get(id) != now.get(id):
            how = "added" if id not in sealed else "removed" if id not in now else "altered"
            yield f"{await _name(snapshot, id)} was {how} after sealing"


async def _name(snapshot: Connection, id: bytes) -> str:
    """An account stands in a manifest as its integer id, in a UUIDv8 that no caller can use."""
    number = int.from_bytes(id[8:])
    if int.from_bytes(id[:8]) != 0x8000:
        return f"journal or other record {UUID(bytes=id)}"
    code = await snapshot.fetchval("SELECT code FROM account WHERE id = $1", number)
    return f"account {code or f'number {number}'}"
