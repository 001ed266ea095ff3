"""The console's way to the services. It has no rights of its own: each call carries a person's."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, get_args

import httpx

from counterfoil.client import AsyncClient, Retries, errors
from counterfoil.common.http.api import Api
from counterfoil.common.http.relaying import for_callers
from counterfoil.common.vocabulary import Service

SERVICES: tuple[Service, ...] = get_args(Service)

_HERE = "http://readmodel.invalid"
# A page says at once that a service is away. The second try is for a connection that went stale.
_ONCE_MORE = Retries(attempts=2, seconds=0.5, first_pause=0.01)
_READ_SECONDS, _WRITE_SECONDS = 5, 60


class Owners:
    def __init__(self, http: httpx.AsyncClient, urls: Mapping[str, str]) -> None:
        self._http = http
        self._urls = {name.replace("_", "-"): url for name, url in urls.items()}
        self._urls["readmodel"] = _HERE

    def client(self, token: str, writing: bool) -> AsyncClient:
        timeout = _WRITE_SECONDS if writing else _READ_SECONDS
        return AsyncClient(self._urls, token, timeout=timeout, retries=_ONCE_MORE, http=self._http)

    async def document(self, service: str) -> Any:
        """A service's OpenAPI document, which needs no token."""
        if service not in self._urls:
            raise errors.NotConfigured(f"the {service} service has no URL")
        try:
            address = f"{self._urls[service].rstrip('/')}/openapi.json"
            return (await self._http.get(address, timeout=15)).raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            detail = f"the {service} service did not answer: {error!r}"
            raise errors.ConnectionFailed(detail) from error


@asynccontextmanager
async def open_owners(api: Api, urls: Mapping[str, str]) -> AsyncIterator[Owners]:
    async with for_callers(mounts={_HERE: httpx.ASGITransport(api)}) as http:
        yield Owners(http, urls)
