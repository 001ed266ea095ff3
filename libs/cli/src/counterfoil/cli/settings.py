"""The variables that lead an operator's commands to a deployment."""

import httpx
from pydantic import BaseModel, SecretStr

from counterfoil.client import ClientCredentials
from counterfoil.client.wire import BlockingWire, finish
from counterfoil.common.settings import Settings, unset


class Peer(BaseModel):
    """Where `verify` and `rebuild readmodel` reach another region."""

    urls: dict[str, str] = {}
    databases: dict[str, SecretStr] = {}


class OperatorSettings(Settings):
    peers: dict[str, Peer] = {}  # noqa: RUF012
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
