"""A program's own tokens, from an OpenID Connect provider's client credentials grant."""

import time
from base64 import b64encode
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from counterfoil.client import errors
from counterfoil.client.wire import AsyncWire, BlockingWire

Answer = TypeVar("Answer")
_Wire = AsyncWire | BlockingWire

_RENEWED_AFTER = 0.8  # of a token's life
_PAUSE_SECONDS = 5


class _Provider(msgspec.Struct):
    token_endpoint: str


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class _Refusal(msgspec.Struct):
    error: str
    error_description: str = ""


class ClientCredentials:
    """Give it to either client as its `token`. It calls the provider through that client's `http`.

    A token is kept, and renewed before it expires. While the provider is away, the one in hand is
    used for as long as it lasts.
    """

    def __init__(
        self,
        issuer: str,
        client_id: str,
        client_secret: str,
        *,
        scope: str | None = None,
        discovery_url: str | None = None,
    ) -> None:
        self._discovery = discovery_url or f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        if not self._discovery.startswith(("http://", "https://")):
            raise errors.NotConfigured(f"the issuer {issuer!r} is not an http:// or https:// URL")
        # RFC 6749, 2.3.1: each part is URL-encoded first.
        login = f"{quote(client_id, safe='')}:{quote(client_secret, safe='')}"
        self._headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._endpoint: str | None = None
        self._token = ""
        # By the wall clock, which goes on while a machine sleeps.
        self._renew_at = self._expires = 0.0
        self._failure: tuple[float, errors.CounterfoilError] | None = None

    async def token(self, wire: _Wire, seconds: float, refused: str | None = None) -> str:
        """`refused` is a token that a service would not take."""
        asked = time.time()
        if asked < self._renew_at and self._token != refused:
            return self._token
        if asked < self._expires and self._token != refused:
            # This caller renews it, and the others go on with the one in hand.
            self._renew_at = min(asked + seconds, self._expires)
            refused, spare = self._token, True
        else:
            spare = False
        async with wire.alone():
            if time.time() < self._expires and self._token != refused:
                return self._token
            # Those who queued behind a failure share it, and do not each wait for their own.
            if self._failure and self._failure[0] > asked and not spare:
                raise type(self._failure[1])(self._failure[1].detail)
            try:
                await self._renew(wire, seconds)
            except errors.CounterfoilError as error:
                self._failure = time.time(), error
                if not (spare and time.time() < self._expires):
                    raise
                self._renew_at = min(time.time() + _PAUSE_SECONDS, self._expires)
            return self._token

    async def _renew(self, wire: _Wire, seconds: float) -> None:
        build = wire.http.build_request
        if self._endpoint is None:
            request = build("GET", self._discovery, timeout=seconds)
            self._endpoint = (await _ask(wire, request, _Provider)).token_endpoint
        began = time.time()
        request = build(
            "POST", self._endpoint, data=self._form, headers=self._headers, timeout=seconds
        )
        grant = await _ask(wire, request, _Grant)
        self._token = grant.access_token
        self._expires = began + grant.expires_in
        self._renew_at = began + grant.expires_in * _RENEWED_AFTER


async def _ask(wire: _Wire, request: httpx.Request, model: type[Answer]) -> Answer:
    who = f"the sign-in provider at {request.url}"
    try:
        response = await wire.send(request, stream=False)
    except httpx.RequestError as cause:
        raise errors.Unavailable(f"{who} did not answer: {cause!r}") from cause
    if response.is_server_error or response.status_code in (408, 429):
        raise errors.Unavailable(f"{who} answered {response.status_code}")
    try:
        if response.is_success:
            return msgspec.json.decode(response.content, type=model, strict=False)
        refusal = msgspec.json.decode(response.content, type=_Refusal)
    except ValueError:
        detail = f"{who} answered {response.status_code}, and not as OpenID Connect does"
        raise errors.NotConfigured(detail) from None
    raise errors.Unauthorized(f"{who} refused: {refusal.error} {refusal.error_description}".strip())
