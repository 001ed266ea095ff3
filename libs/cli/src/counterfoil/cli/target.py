"""The system that an operator's command acts on: the local stack, or one named by variables."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from pydantic import SecretStr

from counterfoil.cli import tokens
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.client import AsyncClient, Client, Retries
from counterfoil.common.settings import Settings, unset

# Long enough for a service to be restarted, and short enough for someone at a terminal.
_RETRIES = Retries(attempts=7, seconds=15)


class OperatorSettings(Settings):
    urls: dict[str, str] = {}  # noqa: RUF012
    token: SecretStr | None = None


@dataclass(frozen=True)
class Target:
    urls: Mapping[str, str]
    databases: Mapping[str, str]
    token: str | None
    is_local: bool = False

    @classmethod
    def find(cls, data: Path | None) -> "Target":
        settings = OperatorSettings()
        if data is None and (settings.urls or settings.databases):
            databases = {name: dsn.get_secret_value() for name, dsn in settings.databases.items()}
            token = settings.token.get_secret_value() if settings.token else None
            return cls(settings.urls, databases, token)
        folder = Folder.find(data)
        if not folder.is_running:
            raise Failure(f"The stack in {folder.path} is not running. Start it: counterfoil up")
        return cls.local(Addresses(folder, folder.state().port))

    @classmethod
    def local(cls, addresses: Addresses, subject: str = "local") -> "Target":
        return cls(
            {service: addresses.url(service) for service in SERVICES},
            {service: addresses.dsn(service) for service in SERVICES},
            tokens.sign(addresses.folder.path, subject=subject),
            is_local=True,
        )

    def dsn(self, service: str) -> str:
        if service not in self.databases:
            raise unset(f"DATABASES__{service.upper()}")
        return self.databases[service]

    def client(self, *needed: str) -> Client:
        token = self._token_for(needed)
        http = httpx.Client(trust_env=not self.is_local)
        return Client(self.urls, token, retries=_RETRIES, http=http)

    def async_client(self, *needed: str) -> AsyncClient:
        token = self._token_for(needed)
        http = httpx.AsyncClient(trust_env=not self.is_local)
        return AsyncClient(self.urls, token, retries=_RETRIES, http=http)

    def _token_for(self, services: tuple[str, ...]) -> str:
        for service in services:
            if service not in self.urls:
                raise unset(f"URLS__{service.upper()}")
        if self.token is None:
            raise unset("TOKEN")
        return self.token


class Services:
    """Calls the public API, and turns a problem into a Failure."""

    def __init__(self, target: Target, http: httpx.AsyncClient) -> None:
        self._target = target
        self._http = http

    async def call(self, service: str, method: str, path: str, **request: Any) -> Any:
        if service not in self._target.urls:
            raise unset(f"URLS__{service.upper()}")
        try:
            response = await self._http.request(
                method, self._target.urls[service] + path, **request
            )
            body = response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise Failure(f"The {service} service did not answer: {error!r}") from None
        if response.is_error:
            raise Failure(f"The {service} service said {body.get('code')}: {body.get('detail')}")
        return body


@asynccontextmanager
async def calling(target: Target) -> AsyncIterator[Services]:
    if target.token is None:
        raise unset("TOKEN")
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {target.token}"},
        timeout=90,
        trust_env=not target.is_local,
    ) as http:
        yield Services(target, http)
