"""The system that an operator's command acts on: the local stack, or one named by variables."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import httpx
from pydantic import BaseModel, SecretStr

from counterfoil.cli import tokens
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.client import AsyncClient, Client, ClientCredentials, Retries
from counterfoil.client.session import Session, Token
from counterfoil.client.wire import AsyncWire, BlockingWire, finish
from counterfoil.common.settings import Settings, unset

# Long enough for a service to be restarted, and short enough for someone at a terminal.
_RETRIES = Retries(attempts=7, seconds=15)


class Peer(BaseModel):
    """Where `verify` and `rebuild readmodel` reach another region."""

    urls: dict[str, str] = {}
    databases: dict[str, SecretStr] = {}


class OperatorSettings(Settings):
    peers: dict[str, Peer] = {}  # noqa: RUF012
    urls: dict[str, str] = {}  # noqa: RUF012
    token: SecretStr | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    client_scope: str | None = None

    def credentials(self) -> ClientCredentials | None:
        if self.client_id is None:
            return None
        if self.auth_issuer is None:
            raise unset("AUTH_ISSUER")
        if self.client_secret is None:
            raise unset("CLIENT_SECRET")
        secret = self.client_secret.get_secret_value()
        return ClientCredentials(
            self.auth_issuer,
            self.client_id,
            secret,
            scope=self.client_scope,
            discovery_url=self.auth_discovery_url,
        )


def providers_token() -> str:
    credentials = OperatorSettings().credentials()
    if credentials is None:
        raise unset("CLIENT_ID")
    with httpx.Client() as http:
        return finish(credentials.token(BlockingWire(http), 30))


@dataclass(frozen=True)
class Target:
    urls: Mapping[str, str]
    databases: Mapping[str, str]
    token: str | None
    is_local: bool = False
    credentials: ClientCredentials | None = None
    peers: Mapping[str, Peer] = field(default_factory=dict)
    # What its variables begin with, after COUNTERFOIL_.
    variables: str = ""

    @classmethod
    def find(cls, data: Path | None, person: str | None = None) -> "Target":
        if person is not None and not (person.strip() and person.isprintable()):
            raise Failure(f"--as takes a name, and not {person!a}.")
        settings = OperatorSettings()
        if data is None and (settings.urls or settings.databases):
            if person:
                raise Failure("--as is for the local stack. Here COUNTERFOIL_TOKEN says who acts.")
            databases = {name: dsn.get_secret_value() for name, dsn in settings.databases.items()}
            token = settings.token.get_secret_value() if settings.token else None
            found = cls(settings.urls, databases, token, credentials=settings.credentials())
            return replace(found, peers=settings.peers)
        folder = Folder.find(data)
        if not folder.is_running:
            raise Failure(f"The stack in {folder.path} is not running. Start it: counterfoil up")
        return cls.local(Addresses(folder, folder.state().port), (person or "local").strip())

    @classmethod
    def local(cls, addresses: Addresses, subject: str = "local") -> "Target":
        return cls(
            {service: addresses.url(service) for service in SERVICES},
            {service: addresses.dsn(service) for service in SERVICES},
            tokens.sign(addresses.folder.path, subject=subject),
            is_local=True,
        )

    def peer(self, region: str) -> "Target":
        """It is shown the same token."""
        variables = f"PEERS__{region.upper()}__"
        peer = self.peers.get(region, Peer())
        databases = {name: dsn.get_secret_value() for name, dsn in peer.databases.items()}
        return replace(self, urls=peer.urls, databases=databases, peers={}, variables=variables)

    def dsn(self, service: str) -> str:
        if service not in self.databases:
            raise unset(f"{self.variables}DATABASES__{service.upper()}")
        return self.databases[service]

    def client(self, *needed: str) -> Client:
        token = self._token_for(needed)
        http = httpx.Client(trust_env=not self.is_local)
        return Client(self.urls, token, retries=_RETRIES, http=http)

    def async_client(self, *needed: str) -> AsyncClient:
        token = self._token_for(needed)
        http = httpx.AsyncClient(trust_env=not self.is_local)
        return AsyncClient(self.urls, token, retries=_RETRIES, http=http)

    @asynccontextmanager
    async def session(self, *needed: str) -> AsyncIterator[Session]:
        """The client's retries and errors without its typed routes, for bulk work."""
        token = self._token_for(needed)
        async with httpx.AsyncClient(trust_env=not self.is_local) as http:
            yield Session(AsyncWire(http), self.urls, token, 90, Retries())

    def _token_for(self, services: tuple[str, ...]) -> Token:
        for service in services:
            if service not in self.urls:
                raise unset(f"{self.variables}URLS__{service.upper()}")
        token = self.token or self.credentials
        if token is None:
            raise unset("TOKEN, or COUNTERFOIL_CLIENT_ID and COUNTERFOIL_CLIENT_SECRET")
        return token
