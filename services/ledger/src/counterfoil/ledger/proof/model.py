"""Each seal hashes the one before it and the records since, so the last vouches for them all.

Whoever controls the database can rewrite records and seals together. They cannot make the result
match a head that was exported earlier and kept somewhere else.
"""

from hashlib import sha256

GENESIS = bytes(32)
# A manifest item is a record's id and then the start of its digest.
ID_BYTES, DIGEST_BYTES = 16, 6


def link(previous: bytes, through: int, records: int, digest: bytes) -> bytes:
    return sha256(previous + through.to_bytes(8) + records.to_bytes(8) + digest).digest()


def items(manifest: bytes) -> dict[bytes, bytes]:
    size = ID_BYTES + DIGEST_BYTES
    return {
        manifest[at : at + ID_BYTES]: manifest[at + ID_BYTES : at + size]
        for at in range(0, len(manifest), size)
    }
