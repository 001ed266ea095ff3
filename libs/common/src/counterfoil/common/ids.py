"""Identity is minted by whoever creates a thing, before any write, and is its idempotency key.

An id is held as its canonical lower-case text, which hashes and serialises many times faster than
`uuid.UUID`. Ids that a service derives are UUIDv8. No outside caller may supply one, so nobody
can take an id that a service will need later.

Fingerprints and derived ids are stored. Changing how they are computed would turn every old
replay into a conflict, or into a second payment.
"""

import re
from hashlib import blake2b
from typing import Annotated

from msgspec import json
from pydantic import Field, StringConstraints

from counterfoil.common.errors import Problem
from counterfoil.common.fields import MustBe

UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

Id = Annotated[
    str,
    StringConstraints(pattern=f"^{UUID.pattern}$", to_lower=True),
    MustBe("a UUID such as 0f8fad5b-d9cb-469f-a165-70867728950e"),
    Field(json_schema_extra={"format": "uuid"}),
]

# Stands for the fingerprint of a request that a restore lost, and whose outcome was recovered.
RECOVERED = b"recovered"


def fingerprint(*meaning: object) -> bytes:
    """A digest of JSON-like values. Callers put mappings in a fixed order first."""
    return blake2b(json.encode(meaning), digest_size=16).digest()


def derive_id(*parts: str | int) -> str:
    digits = fingerprint(*parts).hex()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def is_derived(id: str) -> bool:
    return id[14] == "8"


def refuse_derived(id: str) -> str:
    if is_derived(id):
        raise Problem(
            "reserved_id", f"{id} is a UUIDv8, which only Counterfoil mints; use v4 or v7"
        )
    return id


def id_conflict(id: str) -> Problem:
    return Problem("id_conflict", f"{id} was already used for a request with other content")
