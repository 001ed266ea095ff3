"""A service's settings, read from `COUNTERFOIL_*` variables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from counterfoil.common.bus.kafka.login import Mechanism, connection
from counterfoil.common.errors import Problem
from counterfoil.common.fields import MustBe
from counterfoil.common.messages.topics import ONE_REGION, Naming
from counterfoil.common.regions import Prefix, RegionName, Regions, SortCode

Url = Annotated[
    str,
    Field(pattern=r"^https?://[^\s/?#]+[^\s?#]*$"),
    MustBe("an http:// or https:// URL, with no query"),
]


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, OSError):
        raise ValueError("must be a time zone such as Europe/London") from None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="COUNTERFOIL_", env_nested_delimiter="__", env_ignore_empty=True
    )

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8000
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    # How long it goes on serving after SIGTERM, unready, so that a load balancer can notice.
    drain_seconds: Annotated[int, Field(ge=0, le=300)] = 0

    database_url: SecretStr | None = None
    # By service name, for the relay and the operator's commands, which reach several.
    databases: dict[str, SecretStr] = {}

    kafka_bootstrap_servers: str | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_sasl_mechanism: Mechanism = "PLAIN"
    # If unset: on where a file for it is given, or a password would leave this machine.
    kafka_tls: bool | None = None
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_key_password: SecretStr | None = None
    # A name that this replica keeps across restarts, so that it rejoins its groups at once.
    instance: str | None = None

    auth_issuer: str | None = None
    auth_audience: str = "counterfoil"
    auth_jwks_file: Path | None = None
    # For a provider that the services reach at another address than browsers do.
    auth_discovery_url: Url | None = None
    # Not "roles": an "admin" that a provider holds for some other system must not be ours.
    auth_roles_claim: str = "counterfoil_roles"
    # For a provider that grants whichever scope is asked for.
    auth_roles_only: bool = False

    # Where browsers reach the console, and who it is to the provider.
    console_url: Annotated[str, Field(pattern=r"^https?://[^\s/?#]+/?$")] | None = None
    console_client_id: str | None = None
    console_client_secret: SecretStr | None = None
    console_scope: str = "openid profile"
    console_idle_minutes: Annotated[int, Field(ge=2, le=44_640)] = 30
    console_session_hours: Annotated[int, Field(ge=1, le=744)] = 12

    region: RegionName = "main"
    # Every region of a bank that has several. It gives this one its prefix and sort code.
    regions: Regions = {}
    reference_prefix: Prefix = ""
    sort_code: SortCode = "990001"
    bic: Annotated[str, Field(pattern=r"^[A-Z]{6}[A-Z0-9]{2}([A-Z0-9]{3})?$")] = "CFOLGB20"
    bank_name: Annotated[str, Field(min_length=1, max_length=70)] = "Counterfoil"
    # The business day turns at midnight there.
    time_zone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    # The part of deposits that must be kept in reserve.
    reserve_ratio: Annotated[str, Field(pattern=r"^0(\.[0-9]{1,6})?$")] = "0.15"
    # An exchange rate that moves by more than this percentage needs confirming.
    max_rate_move_percent: Annotated[
        str,
        Field(pattern=r"^[0-9]{1,9}(\.[0-9]{1,6})?$"),
        MustBe("a percentage such as 10 or 2.5"),
    ] = "10"
    # By service name, where the console, the customers service and commands reach the others.
    urls: dict[str, Url] = {}
    # Another name for `urls["readmodel"]`, which only the customers service reads.
    readmodel_url: Url | None = None
    # The oldest reading of the lending headroom that a loan is made on.
    headroom_max_age_ms: Annotated[int, Field(ge=1)] = 5000

    # Simulated counterparties and private addresses are allowed.
    sandbox: bool = False
    # By rail, its own settings.
    rails: dict[str, dict[str, Any]] = {}
    # Which of "core", "webhooks", "reconciliation" and the rails it works on. All, if unset.
    parts: list[str] | None = None
    # A payment parks once it has waited this long for a rail that no process runs.
    rail_deadline_seconds: Annotated[float, Field(ge=0.1, le=30 * 86_400)] = 900
    retention_days: Annotated[int, Field(ge=1, le=36_500)] = 400

    @model_validator(mode="after")
    def _take_own_region(self) -> Self:
        if not self.regions:
            return self
        own = self.regions.get(self.region)
        if own is None:
            detail = f"COUNTERFOIL_REGIONS does not name this region, {self.region}."
            raise Problem("misconfigured", f"{detail} Set COUNTERFOIL_REGION.")
        for name, value in (("reference_prefix", own.prefix), ("sort_code", own.sort_code)):
            if name in self.model_fields_set and getattr(self, name) != value:
                detail = f"COUNTERFOIL_{name.upper()} differs from COUNTERFOIL_REGIONS. Unset it."
                raise Problem("misconfigured", detail)
            setattr(self, name, value)
        return self

    @property
    def naming(self) -> Naming:
        peers = tuple(sorted(self.regions.keys() - {self.region}))
        return Naming(self.region, peers) if self.regions else ONE_REGION

    def dsn(self) -> str:
        if self.database_url is None:
            raise unset("DATABASE_URL")
        return self.database_url.get_secret_value()

    def kafka(self) -> dict[str, Any]:
        """aiokafka's connection arguments."""
        if self.kafka_bootstrap_servers is None:
            raise unset("KAFKA_BOOTSTRAP_SERVERS")
        if self.kafka_username is not None and self.kafka_password is None:
            raise unset("KAFKA_PASSWORD")
        return connection(
            self.kafka_bootstrap_servers,
            username=self.kafka_username,
            password=_reveal(self.kafka_password),
            mechanism=self.kafka_sasl_mechanism,
            tls=self.kafka_tls,
            ca_file=self.kafka_ca_file,
            cert_file=self.kafka_cert_file,
            key_file=self.kafka_key_file,
            key_password=_reveal(self.kafka_key_password),
        )


def _reveal(secret: SecretStr | None) -> str | None:
    return None if secret is None else secret.get_secret_value()


def unset(name: str) -> Problem:
    return Problem("misconfigured", f"Set COUNTERFOIL_{name}.")
