import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from counterfoil.common import auth
from counterfoil.common.errors import Problem
from counterfoil.common.roles import ROLES
from counterfoil.common.settings import Settings
from support.basics import eventually

KEYS = {name: rsa.generate_private_key(65537, 2048) for name in ("old", "new")}


class Provider(HTTPServer):
    """The two OpenID Connect documents that a resource server reads."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Documents)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.published = ["old"]
        self.requests = 0
        self.faulty = {}

    def token(self, key="old", kid=None, **changes):
        claims = {
            "iss": self.issuer,
            "aud": "counterfoil",
            "sub": "a",
            "scope": "openid ledger:read",
        }
        claims |= {"exp": time.time() + 60} | changes
        present = {name: value for name, value in claims.items() if value is not None}
        return b"Bearer " + jwt.encode(present, KEYS[key], "RS256", {"kid": kid or key}).encode()


class Documents(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        keys = [
            jwt.algorithms.RSAAlgorithm.to_jwk(KEYS[name].public_key(), as_dict=True)
            | {"kid": name}
            for name in self.server.published
        ]
        documents = {
            "/.well-known/openid-configuration": {"jwks_uri": f"{self.server.issuer}/keys"},
            "/keys": {"keys": keys},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps((documents | self.server.faulty)[self.path]).encode())


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(provider):
    verifier = auth.Verifier(Settings(auth_issuer=provider.issuer))

    async def ask(token, scope="ledger:read"):
        try:
            return (await verifier.require(token, scope)).subject
        except Problem as problem:
            return problem.code

    return ask


async def test_tokens_are_checked_without_a_call_each(provider, ask):
    assert [await ask(provider.token(sub=name)) for name in "abc"] == ["a", "b", "c"]
    assert [await ask(provider.token(kid=name)) for name in "xyz"] == ["unauthorized"] * 3
    assert provider.requests == 2


async def test_a_scope_is_needed_whole(provider, ask):
    assert await ask(provider.token(), "ledger:write") == "forbidden"
    assert await ask(provider.token(), "ledger") == "forbidden"
    assert await ask(provider.token(scope=None, scp=["admin"]), "admin") == "a"


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"aud": "another"},
        {"iss": "another"},
        {"key": "new", "kid": "old"},
    ],
)
async def test_a_faulty_token_is_refused(provider, ask, fault):
    assert await ask(provider.token(**fault)) == "unauthorized"


@pytest.mark.parametrize(("algorithm", "secret"), [("none", None), ("HS256", "s" * 32)])
async def test_a_token_without_a_real_signature_is_refused(provider, ask, algorithm, secret):
    claims = jwt.decode(provider.token()[7:], options={"verify_signature": False})
    token = jwt.encode(claims, secret, algorithm, {"kid": "old"})
    assert await ask(f"Bearer {token}".encode()) == "unauthorized"


async def test_a_cached_token_still_expires(provider, ask):
    token = provider.token(exp=int(time.time()) + 2)
    assert await ask(token) == "a"

    async def is_refused():
        return await ask(token) == "unauthorized"

    await eventually(is_refused, 10)


async def test_keys_can_be_rotated(provider, ask, monkeypatch):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    old = provider.token()
    assert await ask(old) == "a"
    provider.published = ["new"]
    assert await ask(provider.token("new")) == "a"
    assert await ask(old) == "unauthorized"


@pytest.mark.parametrize(
    "faulty",
    [
        {"/keys": []},
        {"/.well-known/openid-configuration": None},
        {"/.well-known/openid-configuration": {"jwks_uri": None}},
    ],
)
async def test_known_keys_outlast_a_providers_nonsense(provider, ask, monkeypatch, faulty):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    assert await ask(provider.token()) == "a"
    provider.faulty = faulty
    assert await ask(provider.token("new")) == "unauthorized"
    assert await ask(provider.token(sub="b")) == "b"


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("viewer", []),
        ("operator", ["payments:write", auth.FREEZE, auth.OPERATE, "ledger:propose"]),
        ("approver", ["ledger:approve"]),
        ("ledger:write", [auth.FREEZE, "ledger:write"]),
        ("former admin", []),
    ],
)
async def test_a_role_gives_its_scopes_and_no_more(provider, ask, role, allowed):
    writes = ["payments:write", auth.FREEZE, auth.OPERATE, "ledger:propose", "ledger:approve"]
    writes += ["ledger:write", "admin"]
    for claim in ([role, {"odd": 1}], role):
        token = provider.token(counterfoil_roles=claim, roles=["admin"])
        assert [scope for scope in writes if await ask(token, scope) == "a"] == allowed


@pytest.mark.parametrize(
    ("name", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["viewer"]}}),
        ("https://bank.example/roles", {"https://bank.example/roles": ["viewer"]}),
    ],
)
async def test_roles_can_come_from_any_claim_and_be_all_that_counts(provider, name, claims):
    settings = Settings(auth_issuer=provider.issuer, auth_roles_claim=name, auth_roles_only=True)
    token = provider.token(scope="admin", **claims)
    caller = await auth.Verifier(settings).require(token, "ledger:read")
    assert caller.scopes == ROLES["viewer"]


@pytest.mark.parametrize("mark", [{"typ": "ID"}, {"at_hash": "x"}])
async def test_an_id_token_is_not_an_access_token(provider, ask, mark):
    assert await ask(provider.token(**mark)) == "unauthorized"
