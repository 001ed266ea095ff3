"""Sends a request until it is decided, and turns the answer into a value or an exception.

A body is encoded once, with its ids in it, and each attempt sends those same bytes. That is what
makes a retry safe.
"""

import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import date
from itertools import count
from typing import Any, Literal, TypeGuard, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from counterfoil.client import errors
from counterfoil.client.credentials import ClientCredentials
from counterfoil.client.listing import Listing, Page
from counterfoil.client.retries import Retries
from counterfoil.client.wire import PIECE, AsyncWire, BlockingWire
from counterfoil.common.vocabulary import Service

Answer = TypeVar("Answer")
Token = str | Callable[[], str] | ClientCredentials
_Content = bytes | AsyncIterable[bytes] | None
Relay = Literal["outbox-relay"]

# Besides the services' own 503, what a proxy in front of them says when it is worth trying again.
_PASSING = {408, 429, 502, 503, 504}


@dataclass(frozen=True)
class Request:
    service: Service | Relay
    method: str
    path: str
    # An iterable gives JSON that is already encoded, and gives it again for each attempt.
    body: Mapping[str, object] | AsyncIterable[bytes] | bytes | None = None
    query: Mapping[str, object] = field(default_factory=dict)
    id: str | None = None
    ids: tuple[str, ...] = ()
    # Seconds for `Prefer: wait`.
    wait: int = 0
    # For work that takes as long as the history is large.
    unhurried: bool = False
    media_type: str = "application/json"
    # Its body is a stream that cannot be read again, so a second attempt would send only its end.
    once: bool = False


class _Problem(msgspec.Struct):
    code: str
    detail: str


def path(template: str, *parts: object) -> str:
    """Fill in a path, so that no value can lead the request to another route."""
    for part in map(str, parts):
        if "/" in part or not part.strip("."):
            raise errors.InvalidRequest(f"{part!r} is not an id or an account code")
    return template.format(*(quote(str(part), errors="replace") for part in parts))


@dataclass(frozen=True)
class Session:
    wire: AsyncWire | BlockingWire
    urls: str | Mapping[str, str]
    token: Token = field(repr=False)
    timeout: float
    retries: Retries

    async def call(self, request: Request, model: type[Answer]) -> Answer:
        response = await self._insist(request)
        try:
            return msgspec.json.decode(response.content, type=model)
        except ValueError as error:
            raise errors.UnreadableAnswer(
                f"the {request.service} service's answer is not as expected: {error}",
                status=response.status_code,
                id=request.id,
                ids=request.ids,
            ) from None

    async def get(self, service: Service, path: str, model: type[Answer], **query: Any) -> Answer:
        return await self.call(Request(service, "GET", path, query=query), model)

    async def create(
        self,
        service: Service,
        path: str,
        body: Mapping[str, object],
        model: type[Answer],
        *,
        dry_run: bool = False,
        wait: int = 0,
    ) -> Answer:
        """Post a body that has an `id`."""
        query = {"dry_run": dry_run or None}
        request = Request(service, "POST", path, body, query, id=str(body["id"]), wait=wait)
        return await self.call(request, model)

    def each(
        self, service: Service, path: str, model: type[Answer], **query: Any
    ) -> Listing[Answer]:
        page = Page[model]  # type: ignore[valid-type]
        return Listing(lambda cursor: self.get(service, path, page, **query, cursor=cursor))

    async def download(self, service: Service, path: str, **query: Any) -> AsyncGenerator[bytes]:
        """A body as it arrives. Once some has been handed over, a retry would repeat it."""
        response = await self._insist(Request(service, "GET", path, query=query), stream=True)
        try:
            async with aclosing(self.wire.chunks(response)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except httpx.RequestError as error:
            raise errors.ConnectionFailed(f"the download was cut short: {error!r}") from error

    async def _insist(self, request: Request, stream: bool = False) -> httpx.Response:
        content = _encoded(request.body) if isinstance(request.body, Mapping) else request.body
        began, attempts = time.monotonic(), count(1)
        while True:
            made, retry_after = next(attempts), None
            try:
                response = await self._send(request, content, stream)
            except httpx.RequestError as cause:
                error: errors.CounterfoilError = errors.ConnectionFailed(
                    f"the {request.service} service did not answer: {cause!r}"
                )
                error.__cause__ = cause
            except errors.Unavailable as cause:  # the provider of tokens
                error = cause
            except Exception as cause:
                # The token's supplier may fail too, and must not lose the id of a write in doubt.
                if made == 1:
                    raise
                raise errors.OutcomeUnknown(repr(cause), id=request.id, ids=request.ids) from cause
            else:
                if response.is_success:
                    return response
                error = _error_in(response, request, made)
                retry_after = response.headers.get("retry-after")
            error.id, error.ids = request.id or error.id, request.ids
            error.service = request.service
            pause = self.retries.pause(made, time.monotonic() - began, retry_after)
            if pause is None or request.once or error.status not in (None, *_PASSING):
                raise error
            await self.wire.pause(pause)

    async def _send(self, request: Request, content: _Content, stream: bool) -> httpx.Response:
        source = self.token
        if not isinstance(source, ClientCredentials):
            token = source() if callable(source) else source
            return await self.wire.send(self._build(request, content, token), stream)
        token = await source.token(self.wire, self.timeout)
        response = await self.wire.send(self._build(request, content, token), stream)
        if response.status_code != 401:
            return response
        # The provider may have withdrawn the key that signed it.
        token = await source.token(self.wire, self.timeout, refused=token)
        if request.once:
            return response
        return await self.wire.send(self._build(request, content, token), stream)

    def _build(self, request: Request, content: _Content, token: str) -> httpx.Request:
        headers = {"Authorization": f"Bearer {token.strip()}"}
        if content is not None:
            headers["Content-Type"] = request.media_type
        if isinstance(content, bytes):
            headers["Content-Length"] = str(len(content))
        if request.wait:
            headers["Prefer"] = f"wait={request.wait}"
        patience = None if request.unhurried else self.timeout + request.wait
        return self.wire.http.build_request(
            request.method,
            self._url_of(request.service) + request.path,
            content=self.wire.pieces(content) if _is_large(content) else content,
            params=_parameters(request.query) or None,
            headers=headers,
            timeout=httpx.Timeout(self.timeout, read=patience),
        )

    def _url_of(self, service: Service | Relay) -> str:
        url = self.urls if isinstance(self.urls, str) else self.urls.get(service)
        if not url or not url.startswith(("http://", "https://")):
            raise errors.NotConfigured(f"the {service} service has no http:// or https:// URL")
        return url.rstrip("/")


def _error_in(response: httpx.Response, request: Request, made: int) -> errors.CounterfoilError:
    status = response.status_code
    try:
        problem = msgspec.json.decode(response.content, type=_Problem)
    except ValueError:
        detail = f"the {request.service} service's address answered {status} with no problem code"
        return errors.UnreadableAnswer(detail, status=status)
    if made > 1 and request.method != "GET" and status in (401, 403):
        # This attempt was stopped at the door, which says nothing of the one before it.
        detail = f"an attempt got no decision, and the next got {problem.code}: {problem.detail}"
        return errors.OutcomeUnknown(detail, status=status)
    # A file that was refused is kept, under an id that the service chose.
    kept = response.headers.get("location", "").rpartition("/")[2] or None
    return errors.error_for(problem.code, problem.detail, status=status, id=kept)


def _is_large(content: object) -> TypeGuard[bytes]:
    """Given it whole, httpcore would copy all that is left after each write to the socket."""
    return isinstance(content, bytes) and len(content) > 16 * PIECE


def _encoded(body: Mapping[str, object]) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=_as_dict)
    except UnicodeEncodeError:
        raise errors.InvalidRequest("some text in the request is not valid Unicode") from None


def _as_dict(value: object) -> dict[object, object]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


_ESCAPES = str.maketrans({":": r"\:", "\\": r"\\"})


def _parameters(query: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    pairs = []
    for name, value in query.items():
        if isinstance(value, Mapping):
            pairs += [(name, f"{key.translate(_ESCAPES)}:{text}") for key, text in value.items()]
        elif isinstance(value, list):
            pairs += [(name, str(each)) for each in value]
        elif isinstance(value, date):
            pairs.append((name, value.isoformat()))
        elif value is not None:
            pairs.append((name, str(value).lower() if isinstance(value, bool) else str(value)))
    _encoded({"query": pairs})  # for its check of the text
    return tuple(pairs)
