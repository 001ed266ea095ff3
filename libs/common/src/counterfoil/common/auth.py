"""Bearer tokens from any OpenID Connect provider, checked in process against cached keys."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx
import jwt

from counterfoil.common.errors import Problem
from counterfoil.common.roles import allows, scopes_of
from counterfoil.common.settings import Settings, unset

log = logging.getLogger(__name__)

# Never HS256: whoever can read a shared secret can also sign with it.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
_KEYS_LIFETIME = 300
_UNKNOWN_KEY_PAUSE = 5
_CACHED_TOKENS = 10_000

# For routes that take either of two scopes. The second is what an operator has.
OPERATE = "admin or operate"
FREEZE = "ledger:write or ledger:freeze"


@dataclass(frozen=True, slots=True)
class Caller:
    subject: str
    scopes: frozenset[str]
    expires: float


class Verifier:
    def __init__(self, settings: Settings) -> None:
        if settings.auth_issuer is None:
            raise unset("AUTH_ISSUER")
        self._issuer = settings.auth_issuer
        self._audience = settings.auth_audience
        self._file = settings.auth_jwks_file
        self._discovery = discovery_url(settings)
        self._roles_claim = settings.auth_roles_claim
        self._roles_only = settings.auth_roles_only
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = float("-inf")
        self._fetching = asyncio.Lock()
        self._callers: dict[bytes, Caller] = {}

    async def require(self, authorization: bytes, scope: str) -> Caller:
        caller = self._callers.get(authorization)
        if caller is None or caller.expires <= time.time():
            caller = await self._verify(authorization)
            if len(self._callers) >= _CACHED_TOKENS:
                self._callers.clear()
            self._callers[authorization] = caller
        if scope not in caller.scopes and not allows(caller.scopes, scope):
            raise Problem("forbidden", f"the token lacks the scope {scope}")
        return caller

    async def keep_keys_fresh(self) -> None:
        """A key that the provider withdraws stops working here too, with its cached tokens."""
        while True:
            await asyncio.sleep(_KEYS_LIFETIME)
            await self._refresh()

    async def claims(self, token: bytes, audience: str) -> dict[str, Any]:
        """Of a token that the provider signed for this audience, and that has not expired."""
        try:
            return jwt.decode(
                token,
                await self._key(jwt.get_unverified_header(token).get("kid")),
                algorithms=_ALGORITHMS,
                issuer=self._issuer,
                audience=audience,
                # The provider's clock may run a little ahead of ours.
                options={"require": ["exp", "sub"], "verify_iat": False},
            )
        except jwt.PyJWTError as error:
            raise Problem("unauthorized", f"the token is not valid: {error!s:.200}") from None

    async def _verify(self, authorization: bytes) -> Caller:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Problem("unauthorized", "send the header Authorization: Bearer TOKEN")
        claims = await self.claims(token, self._audience)
        # Its audience keeps an ID token out too, unless the provider was set up to widen it.
        if claims.get("typ") == "ID" or "at_hash" in claims:
            raise Problem("unauthorized", "this is an ID token; send the access token")
        scopes = scopes_of(_names(_claim_at(claims, self._roles_claim)))
        if not self._roles_only:
            granted = claims.get("scope") or claims.get("scp")
            scopes = scopes.union(granted.split() if isinstance(granted, str) else _names(granted))
        return Caller(claims["sub"], scopes, float(claims["exp"]))

    async def _key(self, key_id: str | None) -> jwt.PyJWK:
        if key_id not in self._keys:
            await self._refresh()
        if not self._keys:
            raise Problem("unavailable", "the keys that sign tokens could not be fetched")
        if key_id not in self._keys:
            raise jwt.InvalidTokenError("it was signed with an unknown key")
        return self._keys[key_id]

    async def _refresh(self) -> None:
        async with self._fetching:
            # Tokens with made-up key ids must not become a flood of calls to the provider.
            if time.monotonic() - self._fetched < _UNKNOWN_KEY_PAUSE:
                return
            try:
                keys = jwt.PyJWKSet.from_json(await self._fetch_keys()).keys
            except Exception as error:  # whatever the provider sends, the known keys serve on
                log.warning("could not fetch the signing keys", extra={"cause": repr(error)})
            else:
                self._keys = {key.key_id: key for key in keys if key.public_key_use != "enc"}
                self._callers.clear()
            self._fetched = time.monotonic()

    async def _fetch_keys(self) -> str:
        if self._file is not None:
            return self._file.read_text(encoding="utf-8")
        async with httpx.AsyncClient(timeout=5) as http:
            provider: dict[str, Any] = (await http.get(self._discovery)).raise_for_status().json()
            return (await http.get(provider["jwks_uri"])).raise_for_status().text


def discovery_url(settings: Settings) -> str:
    usual = f"{(settings.auth_issuer or '').rstrip('/')}/.well-known/openid-configuration"
    return settings.auth_discovery_url or usual


def _claim_at(claims: Mapping[str, object], path: str) -> object:
    """Dots lead into nested claims, unless a claim has the whole name, as a URL would be."""
    if path in claims:
        return claims[path]
    first, _, rest = path.partition(".")
    inner = claims.get(first)
    return _claim_at(inner, rest) if isinstance(inner, dict) else None


def _names(claim: object) -> list[str]:
    """A lone role is never split: "former admin" is not "admin"."""
    listed = claim if isinstance(claim, list) else [claim]
    return [name for name in listed if isinstance(name, str)]
