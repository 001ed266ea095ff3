"""Commands for running on your own PostgreSQL and Kafka, configured by COUNTERFOIL_* variables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import Service

if TYPE_CHECKING:
    from counterfoil.cli.acls import Access

app = typer.Typer()


def _naming(help: str) -> Any:
    return typer.Option(metavar="NAME", help=help)


@app.command()
def serve(service: Literal[Service, "outbox-relay"]) -> None:
    """Run one service, configured by COUNTERFOIL_* variables."""
    from counterfoil.cli.serving import serve_alone

    serve_alone(service)


@app.command()
def migrate(service: Service) -> None:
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
    acls: Annotated[bool, typer.Option("--acls", help="Give each service its Kafka ACLs.")] = False,
    producer: Annotated[
        list[str] | None, _naming("Make its command topic, and let it send and hear the answers.")
    ] = None,
    reader: Annotated[list[str] | None, _naming("Let it read the events.")] = None,
    bank_bridge: Annotated[list[str] | None, _naming("Let it use the bank rail's topics.")] = None,
    user: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=USER", help="The Kafka user of a service or of such a name."),
    ] = None,
) -> None:
    """Create the roles, schemas, topics and ACLs. Safe to repeat."""
    import asyncio

    from counterfoil.cli.acls import Access
    from counterfoil.cli.provisioning import provision_postgres
    from counterfoil.common.settings import Settings, unset

    settings = Settings()
    users = {name: login for name, _, login in (each.partition("=") for each in user or ())}
    access = Access(settings.naming, acls, producer or (), reader or (), bank_bridge or (), users)
    dsns = {n.replace("_", "-"): dsn.get_secret_value() for n, dsn in settings.databases.items()}
    if not dsns and not access.grants():
        raise unset("DATABASES__LEDGER, and the like for each other service and OUTBOX_RELAY")
    kafka = settings.kafka()
    if dsns:
        asyncio.run(provision_postgres(settings.dsn(), dsns))
    asyncio.run(_provision_kafka(kafka, partitions, replicas, access))
    print("The roles, schemas and topics exist." if dsns else "The topics exist.")
    for login in dict.fromkeys(grant.user for grant in access.grants()):
        print(f"User:{login} has its ACLs.")


async def _provision_kafka(
    kafka: dict[str, Any], partitions: int, replicas: int, access: "Access"
) -> None:
    import logging

    from aiokafka.errors import KafkaError

    from counterfoil.cli.provisioning import provision_acls, provision_kafka

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        await provision_kafka(kafka, partitions, replicas, access.naming, access.producers)
    except KafkaError as error:
        raise Failure(f"The topics could not be created: {error}") from None
    try:
        if grants := access.grants():
            await provision_acls(kafka, grants)
    except KafkaError as error:
        raise Failure(f"The ACLs could not be created: {error}") from None


@app.command()
def keys(private: Path, public: Path) -> None:
    """Make a signing key, for a trial that has no OpenID Connect provider."""
    from counterfoil.cli import tokens

    for folder in (private, public):
        folder.mkdir(parents=True, exist_ok=True)
    tokens.ensure_keys(private, public)
    print(f"Issuer {tokens.ISSUER}, with its public key in {public / tokens.PUBLIC_KEYS}")
