"""The system that an operator's command acts on: the local stack, or one named by variables."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
from pydantic import SecretStr

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.cli.stack.ports import LOOPBACK
from counterfoil.client import AsyncClient, Client, ClientCredentials, Retries
from counterfoil.client.session import Session, Token
from counterfoil.client.wire import AsyncWire
from counterfoil.common.errors import Problem

if TYPE_CHECKING:
    from counterfoil.cli.settings import Peer

# Long enough for a service to be restarted, and short enough for someone at a terminal.
_RETRIES = Retries(attempts=7, seconds=15)


@dataclass(frozen=True)
class Target:
    urls: Mapping[str, str]
    databases: Mapping[str, str]
    token: str | None
    is_local: bool = False
    credentials: ClientCredentials | None = None
    peers: Mapping[str, "Peer"] = field(default_factory=dict)
    # What its variables begin with, after COUNTERFOIL_.
    variables: str = ""

    @classmethod
    def find(cls, data: Path | None, person: str | None = None) -> "Target":
        if person is not None and not (person.strip() and person.isprintable()):
            raise Failure(f"--as takes a name, and not {person!a}.")
        if is_deployment(data):
            if person:
                raise Failure("--as is for the local stack. Here COUNTERFOIL_TOKEN says who acts.")
            return cls._deployed()
        folder = Folder.find(data)
        if not folder.is_running:
            raise Failure(f"The stack in {folder.path} is not running. Start it: counterfoil up")
        return cls.local(Addresses(folder, folder.state().port), (person or "local").strip())

    @classmethod
    def _deployed(cls) -> "Target":
        from counterfoil.cli.settings import OperatorSettings

        settings = OperatorSettings()
        return cls(
            settings.urls,
            _revealed(settings.databases),
            settings.token.get_secret_value() if settings.token else None,
            credentials=settings.credentials(),
            peers=settings.peers,
        )

    @classmethod
    def local(cls, addresses: Addresses, subject: str = "local") -> "Target":
        from counterfoil.cli import tokens

        return cls(
            {service: addresses.url(service) for service in SERVICES},
            {service: addresses.dsn(service) for service in SERVICES},
            tokens.sign(addresses.folder.path, subject=subject),
            is_local=True,
        )

    def peer(self, region: str) -> "Target":
        """It is shown the same token."""
        variables = f"PEERS__{region.upper()}__"
        peer = self.peers.get(region)
        urls, databases = (peer.urls, _revealed(peer.databases)) if peer else ({}, {})
        return replace(self, urls=urls, databases=databases, peers={}, variables=variables)

    def dsn(self, service: str) -> str:
        if service not in self.databases:
            raise self._unset(f"DATABASES__{service.upper()}")
        return self.databases[service]

    def client(self, *needed: str) -> Client:
        token = self._token_for(needed)
        http = httpx.Client(**self._http)
        return Client(self.urls, token, retries=_RETRIES, http=http)

    def async_client(self, *needed: str) -> AsyncClient:
        token = self._token_for(needed)
        http = httpx.AsyncClient(**self._http)
        return AsyncClient(self.urls, token, retries=_RETRIES, http=http)

    @asynccontextmanager
    async def session(self, *needed: str) -> AsyncIterator[Session]:
        """The client's retries and errors without its typed routes, for bulk work."""
        token = self._token_for(needed)
        async with httpx.AsyncClient(**self._http) as http:
            yield Session(AsyncWire(http), self.urls, token, 90, Retries())

    @property
    def _http(self) -> dict[str, Any]:
        return LOOPBACK if self.is_local else {}

    def _token_for(self, services: tuple[str, ...]) -> Token:
        for service in services:
            if service not in self.urls:
                raise self._unset(f"URLS__{service.upper()}")
        token = self.token or self.credentials
        if token is None:
            login = "COUNTERFOIL_CLIENT_ID and COUNTERFOIL_CLIENT_SECRET"
            raise Problem("misconfigured", f"Set COUNTERFOIL_TOKEN, or {login}.")
        return token

    def _unset(self, name: str) -> Problem:
        return Problem("misconfigured", f"Set COUNTERFOIL_{self.variables}{name}.")


def is_deployment(data: Path | None) -> bool:
    """Told without the settings, so that a command on the local stack need not load them."""
    named = ("COUNTERFOIL_URLS", "COUNTERFOIL_DATABASES")
    return data is None and any(v and k.upper().startswith(named) for k, v in os.environ.items())


def _revealed(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
