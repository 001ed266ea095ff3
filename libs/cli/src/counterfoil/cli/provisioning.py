"""What an administrator does once: roles and schemas in PostgreSQL, and topics and ACLs in Kafka.

All are safe to repeat. The services then make their own tables.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code
from aiokafka.protocol.admin import CreateAclsRequest_v1
from aiokafka.protocol.api import Request

from counterfoil.cli.acls import Grant
from counterfoil.cli.stack.folder import RELAY
from counterfoil.common.bus.kafka.connecting import explained
from counterfoil.common.database import Connection
from counterfoil.common.messages import topics
from counterfoil.common.postgres.primary import to_any

_DAY_MS = 86_400_000
# The numbers that Kafka's protocol has for these.
_RESOURCES = {"topic": 2, "group": 3}
_OPERATIONS = {"read": 3, "write": 4, "describe": 8}
_LITERAL, _PREFIXED, _ALLOW, _ANY_HOST = 3, 4, 3, "*"


async def provision_postgres(admin_dsn: str, dsns: Mapping[str, str]) -> None:
    """Make the role and database in each service's DSN, and a schema that only it can use."""
    admin = await to_any(admin_dsn)
    try:
        for dsn in dsns.values():
            await _ensure_login(admin, dsn)
    finally:
        await admin.close()
    for service, dsn in dsns.items():
        if service != RELAY:
            role, _, database = _login(dsn)
            admin = await to_any(admin_dsn, database=database)
            try:
                await _ensure_schema(admin, service, role)
            finally:
                await admin.close()


async def provision_kafka(
    connection: dict[str, Any],
    partitions: int,
    replicas: int,
    naming: topics.Naming = topics.ONE_REGION,
    producers: Sequence[str] = (),
) -> None:
    def topic(name: str, count: int, retention_ms: int) -> NewTopic:
        settings = {"retention.ms": retention_ms, "min.insync.replicas": replicas // 2 + 1}
        if retention_ms > 0:
            settings["segment.ms"] = retention_ms
        return NewTopic(
            naming.topic(name),
            count,
            replicas,
            topic_configs={k: str(v) for k, v in settings.items()},
        )

    commanders = dict.fromkeys((*topics.COMMANDERS, *producers))
    wanted = [
        # Events and commands never expire, so no outage is too long for a consumer.
        *(topic(topics.events(owner), partitions, -1) for owner in topics.OWNERS),
        *(topic(topics.commands(producer), 1, -1) for producer in commanders),
        topic(topics.LOAN_PAYOUTS, 1, -1),
        topic(topics.PAYMENTS_RECOVERY, 1, -1),
        *(topic(topics.crossings(peer), 1, -1) for peer in naming.peers),
        # One partition, so that a replay's end marker comes after all of it.
        *(topic(topics.replay(owner), 1, 7 * _DAY_MS) for owner in topics.OWNERS),
        topic(topics.PROGRESS, 1, _DAY_MS // 24),
        # A query that is lost is asked again, so the names in the replies need not be kept.
        topic(topics.HOLDER_QUERIES, 1, _DAY_MS // 24),
        topic(topics.HOLDER_REPLIES, 1, _DAY_MS // 24),
        # These carry names, so they expire. One partition keeps the bank's messages in order.
        *(topic(name, 1, 30 * _DAY_MS) for name in (topics.TO_BANK, topics.FROM_BANK)),
    ]
    async with _administering(connection) as admin:
        # It reports errors without raising them.
        for name, code, message in (await admin.create_topics(wanted)).topic_errors:
            if for_code(code) not in (NoError, TopicAlreadyExistsError):
                raise for_code(code)(f"{name}: {message}")


async def provision_acls(connection: dict[str, Any], grants: Sequence[Grant]) -> None:
    async with _administering(connection) as admin:
        response = await admin._send_to_controller(_CreateAcls(grants))
    for code, message in response.creation_responses:
        if code:
            raise for_code(code)(message)


class _CreateAcls(Request[CreateAclsRequest_v1]):  # type: ignore[misc]
    """aiokafka has no method for ACLs, and its own request holds only one."""

    API_KEY = CreateAclsRequest_v1.API_KEY

    def __init__(self, grants: Sequence[Grant]) -> None:
        self._creations = [
            (
                *(_RESOURCES[grant.kind], grant.name, _PREFIXED if grant.is_prefix else _LITERAL),
                *(f"User:{grant.user}", _ANY_HOST, _OPERATIONS[grant.operation], _ALLOW),
            )
            for grant in grants
        ]

    def build(self, version: type[CreateAclsRequest_v1]) -> CreateAclsRequest_v1:
        return version(self._creations)


@asynccontextmanager
async def _administering(connection: dict[str, Any]) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection, request_timeout_ms=30_000)
    try:
        async with explained(connection):
            await admin.start()
        yield admin
    finally:
        await admin.close()


def _login(dsn: str) -> tuple[str, str, str]:
    parts = urlsplit(dsn)
    return unquote(parts.username or ""), unquote(parts.password or ""), unquote(parts.path[1:])


async def _ensure_login(admin: Connection, dsn: str) -> None:
    role, password, database = _login(dsn)
    if not await admin.fetchval("SELECT true FROM pg_roles WHERE rolname = $1", role):
        await _run(admin, "CREATE ROLE %I LOGIN PASSWORD %L", role, password)
    if not await admin.fetchval("SELECT true FROM pg_database WHERE datname = $1", database):
        await _run(admin, "CREATE DATABASE %I TEMPLATE template0 ENCODING UTF8", database)


async def _ensure_schema(admin: Connection, schema: str, role: str) -> None:
    if await admin.fetchval("SELECT true FROM pg_namespace WHERE nspname = $1", schema):
        return
    # A managed server's administrator is no superuser, and gives only to roles that it is in.
    if await admin.fetchval(
        "SELECT NOT rolsuper AND rolname <> $1 FROM pg_roles WHERE rolname = current_user", role
    ):
        await _run(admin, "GRANT %I TO CURRENT_USER", role)
    await _run(admin, "CREATE SCHEMA IF NOT EXISTS %I AUTHORIZATION %I", schema, role)


async def _run(admin: Connection, template: str, *values: str) -> None:
    """These statements take no parameters, so the server quotes the values into them."""
    await admin.execute(
        await admin.fetchval("SELECT format($1, VARIADIC $2::text[])", template, values)
    )
