"""Signs tokens for a stack that has no OpenID Connect provider, with a key kept in a folder."""

import json
import time
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from counterfoil.cli.stack.folder import write_private
from counterfoil.common import roles

ISSUER = "counterfoil-local"
PRIVATE_KEY, PUBLIC_KEYS = "signing-key.pem", "jwks.json"
SCOPES = roles.SCOPES
LIFETIME = 12 * 3600


def ensure_keys(private: Path, public: Path) -> None:
    if not (private / PRIVATE_KEY).exists():
        rotate(private, public, revoke=True)
    elif (current := _public(_load(private))) not in (published := _published(public)):
        _publish(public, [current, *published])


def rotate(private: Path, public: Path, revoke: bool) -> None:
    """Earlier keys stay published unless revoked, so that their tokens live out their time."""
    key = ec.generate_private_key(ec.SECP256R1())
    # Published first, so that no token is ever signed with a key that the services cannot find.
    _publish(public, [_public(key), *_published(public)])
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_private(private / PRIVATE_KEY, pem.decode())
    if revoke:
        _publish(public, [_public(key)])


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
    key = _load(folder)
    return jwt.encode(claims, key, "ES256", {"kid": _public(key)["kid"]})


def link(url: str, token: str) -> str:
    """A browser sends the fragment to no server."""
    return f"{url}/#token={token}"


def dashboard_link(folder: Path, url: str) -> str:
    return link(url, sign(folder))


def _load(private: Path) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key((private / PRIVATE_KEY).read_bytes(), None)
    return cast(ec.EllipticCurvePrivateKey, key)


def _public(key: ec.EllipticCurvePrivateKey) -> dict[str, Any]:
    jwk = ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
    return jwk | {"kid": sha256(jwk["x"].encode()).hexdigest()[:12], "alg": "ES256"}


def _published(public: Path) -> list[dict[str, Any]]:
    file = public / PUBLIC_KEYS
    return list(json.loads(file.read_bytes())["keys"]) if file.exists() else []


def _publish(public: Path, keys: list[dict[str, Any]]) -> None:
    write_private(public / PUBLIC_KEYS, json.dumps({"keys": keys}))
