"""Signs tokens for a stack that has no OpenID Connect provider, with a key kept in a folder."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from counterfoil.cli.stack.folder import RELAY, SERVICES, write_private

ISSUER = "counterfoil-local"
PRIVATE_KEY, PUBLIC_KEYS = "signing-key.pem", "jwks.json"
SCOPES = (
    *(f"{service}:{right}" for service in SERVICES for right in ("read", "write")),
    f"{RELAY}:read",
    "ledger:propose",
    "ledger:approve",
    "admin",
)
LIFETIME = 12 * 3600
_KEY_ID = "local"


def ensure_keys(private: Path, public: Path) -> None:
    if (private / PRIVATE_KEY).exists():
        return
    key = ec.generate_private_key(ec.SECP256R1())
    jwk = ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": _KEY_ID, "alg": "ES256"}
    write_private(public / PUBLIC_KEYS, json.dumps({"keys": [jwk]}))
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_private(private / PRIVATE_KEY, pem.decode())


def sign(
    folder: Path, scopes: Iterable[str] = SCOPES, subject: str = "local", seconds: int = LIFETIME
) -> str:
    claims = {
        "iss": ISSUER,
        "aud": "counterfoil",
        "sub": subject,
        "scope": " ".join(scopes),
        "exp": int(time.time()) + seconds,
    }
    return jwt.encode(claims, (folder / PRIVATE_KEY).read_bytes(), "ES256", {"kid": _KEY_ID})


def dashboard_link(folder: Path, url: str) -> str:
    return f"{url}/#token={sign(folder)}"
