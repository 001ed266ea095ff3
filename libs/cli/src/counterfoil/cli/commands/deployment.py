"""Commands for running on your own PostgreSQL and Kafka, configured by COUNTERFOIL_* variables."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from counterfoil.cli.failure import Failure

app = typer.Typer()


@app.command()
def serve(service: Literal["ledger", "payments", "customers", "readmodel", "outbox-relay"]) -> None:
    """Run one service, configured by COUNTERFOIL_* variables."""
    from counterfoil.cli.serving import serve_alone

    serve_alone(service)


@app.command()
def migrate(service: Literal["ledger", "payments", "customers", "readmodel"]) -> None:
    """Bring one service's tables up to date, as it does itself when it starts."""
    import asyncio
    from importlib import import_module

    from counterfoil.common import migrating
    from counterfoil.common.settings import Settings
    from counterfoil.common.telemetry import logs

    settings = Settings()
    logs.configure(service, settings.log_level)
    shared = import_module(f"counterfoil.{service}.app").SHARED_TABLES
    asyncio.run(migrating.migrate(settings.dsn(), service, *shared))
    print(f"The {service} schema is up to date.")


@app.command()
def provision(
    partitions: Annotated[int, typer.Option(min=1, help="Of each event topic.")] = 3,
    replicas: Annotated[int, typer.Option(min=1, help="Of every topic.")] = 3,
) -> None:
    """Create the roles, schemas and topics. Safe to repeat."""
    import asyncio

    from aiokafka.errors import KafkaError

    from counterfoil.cli.provisioning import provision_kafka, provision_postgres
    from counterfoil.common.settings import Settings, unset

    settings = Settings()
    dsns = {n.replace("_", "-"): dsn.get_secret_value() for n, dsn in settings.databases.items()}
    if not dsns:
        raise unset("DATABASES__LEDGER, and the like for each other service and OUTBOX_RELAY")
    asyncio.run(provision_postgres(settings.dsn(), dsns))
    try:
        asyncio.run(provision_kafka(settings.kafka(), partitions, replicas, settings.naming))
    except KafkaError as error:
        raise Failure(f"The topics could not be created: {error}") from None
    print("The roles, schemas and topics exist.")


@app.command()
def keys(private: Path, public: Path) -> None:
    """Make a signing key, for a trial that has no OpenID Connect provider."""
    from counterfoil.cli import tokens

    for folder in (private, public):
        folder.mkdir(parents=True, exist_ok=True)
    tokens.ensure_keys(private, public)
    print(f"Issuer {tokens.ISSUER}, with its public key in {public / tokens.PUBLIC_KEYS}")
