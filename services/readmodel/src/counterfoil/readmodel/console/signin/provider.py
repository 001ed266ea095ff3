"""The console's side of OpenID Connect: the authorization code flow, with PKCE.

Authlib builds the messages and checks the ID token's claims. Its signature is checked with the
keys that check every other token. Authlib is slow to import, so `app` imports this only when
there is a provider.
"""

import asyncio
import logging
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
import jwt
import msgspec
from authlib.common.urls import add_params_to_uri
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError

from counterfoil.common.auth import Verifier, discovery_url
from counterfoil.common.errors import Problem
from counterfoil.common.settings import Settings, unset
from counterfoil.readmodel.console.signin.keys import Secret
from counterfoil.readmodel.console.signin.model import SignInFailed, Tokens

log = logging.getLogger(__name__)
Answer = TypeVar("Answer")

_SECONDS = 8
_CLOCK_SKEW = 60
_RENEWED_AFTER = 0.8  # of an access token's life


class _Endpoints(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    revocation_endpoint: str | None = None
    end_session_endpoint: str | None = None


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60
    refresh_token: str | None = None
    id_token: str | None = None


@dataclass
class Arrival:
    tokens: Tokens
    name: str
    destination: str


class Provider:
    def __init__(self, settings: Settings, verifier: Verifier, http: httpx.AsyncClient) -> None:
        if settings.console_url is None:
            raise unset("CONSOLE_URL")
        if settings.console_client_id in (None, settings.auth_audience):
            detail = "must differ from AUTH_AUDIENCE, or ID tokens would pass for access tokens."
            raise Problem("misconfigured", f"COUNTERFOIL_CONSOLE_CLIENT_ID {detail}")
        self.home = settings.console_url.rstrip("/")
        self._callback = f"{self.home}/sign-in/callback"
        self._settings, self._verifier, self._http = settings, verifier, http
        self._id = str(settings.console_client_id)
        secret = settings.console_client_secret
        method = "client_secret_basic" if secret else "none"
        self._login = ClientAuth(self._id, secret.get_secret_value() if secret else None, method)
        self._known: _Endpoints | None = None

    async def begin(self, browser: Secret, destination: str) -> str:
        """The state is sealed to this browser's cookie: no one else can finish the attempt."""
        # Asked each time, so that a provider that is down is our page and not the browser's.
        endpoints = await self._discover()
        salt = secrets.token_hex(16)
        address: str = prepare_grant_uri(
            endpoints.authorization_endpoint,
            self._id,
            "code",
            self._callback,
            self._settings.console_scope,
            urlsafe_b64encode(browser.seal(f"{salt} {destination}".encode())).decode().rstrip("="),
            nonce=browser.word(f"nonce {salt}"),
            code_challenge=create_s256_code_challenge(browser.word(f"verifier {salt}")),
            code_challenge_method="S256",
        )
        return address

    async def finish(self, browser: Secret | None, query: Mapping[str, str]) -> Arrival:
        state = browser and _opened(browser, query.get("state", ""))
        if not (browser and state) or query.get("iss") not in (None, self._settings.auth_issuer):
            raise SignInFailed("This sign-in took too long, or was begun in another browser.")
        if "error" in query:
            reason = query.get("error_description") or query["error"]
            raise SignInFailed(f"The sign-in provider refused: {reason:.200}")
        salt, _, destination = state.partition(" ")
        grant = await self._grant(
            grant_type="authorization_code",
            code=query.get("code", ""),
            redirect_uri=self._callback,
            code_verifier=browser.word(f"verifier {salt}"),
        )
        if grant is None:
            raise SignInFailed("This sign-in has expired, or has been used already.")
        claims = await self._identity(grant, browser.word(f"nonce {salt}"))
        return Arrival(_tokens(grant, Tokens("")), _name_in(claims), destination)

    async def renew(self, old: Tokens) -> Tokens | None:
        """None if the provider has ended the session."""
        grant = await self._grant(grant_type="refresh_token", refresh_token=old.refresh or "")
        return _tokens(grant, old) if grant else None

    async def end(self, tokens: Tokens) -> str | None:
        """Revoke the refresh token, and give the address that ends the provider's own session."""
        endpoints = await self._discover()
        if tokens.refresh and endpoints.revocation_endpoint:
            form = {"token": tokens.refresh, "token_type_hint": "refresh_token"}
            await self._post(endpoints.revocation_endpoint, form)
        if endpoints.end_session_endpoint is None:
            return None
        query = {"client_id": self._id, "post_logout_redirect_uri": f"{self.home}/signed-out"}
        query |= {"id_token_hint": tokens.identity} if tokens.identity else {}
        return str(add_params_to_uri(endpoints.end_session_endpoint, query))

    async def _identity(self, grant: _Grant, nonce: str) -> dict[str, Any]:
        token = grant.id_token or ""
        expected = {"nonce": nonce, "client_id": self._id, "access_token": grant.access_token}
        try:
            claims = await self._verifier.claims(token.encode(), self._id)
            header = jwt.get_unverified_header(token)
            CodeIDToken(claims, header, params=expected).validate(leeway=_CLOCK_SKEW)
        except (Problem, JoseError) as error:
            raise SignInFailed(f"The provider's ID token was refused: {error}") from None
        return claims

    async def _grant(self, **form: str) -> _Grant | None:
        endpoints = self._known or await self._discover()
        response = await self._post(endpoints.token_endpoint, form)
        if response.status_code in (400, 403) and b'"invalid_grant"' in response.content:
            return None
        return _read(response, _Grant)

    async def _discover(self) -> _Endpoints:
        endpoints = _read(await self._send("GET", discovery_url(self._settings)), _Endpoints)
        if endpoints.issuer != self._settings.auth_issuer:
            raise _unusable(f"calls itself {endpoints.issuer}, which is not our AUTH_ISSUER")
        self._known = endpoints
        return endpoints

    async def _post(self, url: str, form: Mapping[str, str]) -> httpx.Response:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        url, headers, body = self._login.prepare("POST", url, kind, urlencode(form))
        return await self._send("POST", url, headers=headers, content=body)

    async def _send(self, method: str, url: str, **request: Any) -> httpx.Response:
        try:
            async with asyncio.timeout(_SECONDS):
                return await self._http.request(method, url, timeout=None, **request)
        except (httpx.HTTPError, TimeoutError) as error:
            raise _unusable("is not answering", repr(error)) from None


def _opened(browser: Secret, state: str) -> str | None:
    try:
        return (browser.open(urlsafe_b64decode(state + "==")) or b"").decode()
    except ValueError:
        return None


def _read(response: httpx.Response, model: type[Answer]) -> Answer:
    if response.is_client_error:
        fault = f"refused the console ({response.status_code}); its settings need checking"
        raise _unusable(fault, response.text[:200])
    try:
        return msgspec.json.decode(response.content, type=model, strict=False)
    except ValueError as error:
        raise _unusable("is not working", f"{response.status_code}: {error}") from None


def _unusable(fault: str, cause: str = "") -> Problem:
    log.warning("the sign-in provider %s", fault, extra={"cause": cause})
    return Problem("unavailable", f"The sign-in provider {fault}.")


def _tokens(grant: _Grant, old: Tokens) -> Tokens:
    renew_at = time.time() + grant.expires_in * _RENEWED_AFTER
    refresh, identity = grant.refresh_token or old.refresh, grant.id_token or old.identity
    return Tokens(grant.access_token, refresh, identity, renew_at)


def _name_in(claims: Mapping[str, object]) -> str:
    """People can often change their own name, so their login is shown with it."""
    login = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    name = claims.get("name") or login
    shown = f"{login!s:.100}" if name == login else f"{name!s:.100} ({login!s:.100})"
    return "".join(filter(str.isprintable, shown))
