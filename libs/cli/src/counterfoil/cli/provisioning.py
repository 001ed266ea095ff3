"""What an administrator does once: roles and schemas in PostgreSQL, and topics in Kafka.

Both are safe to repeat. The services then make their own tables.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import asyncpg
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from counterfoil.cli.stack.folder import RELAY
from counterfoil.common.database import Connection
from counterfoil.common.messages import topics

_DAY_MS = 86_400_000


async def provision_postgres(admin_dsn: str, dsns: Mapping[str, str]) -> None:
    """Make the role and database in each service's DSN, and a schema that only it can use."""
    admin = await asyncpg.connect(admin_dsn, timeout=5)
    try:
        for dsn in dsns.values():
            await _ensure_login(admin, dsn)
    finally:
        await admin.close()
    for service, dsn in dsns.items():
        if service != RELAY:
            role, _, database = _login(dsn)
            admin = await asyncpg.connect(admin_dsn, database=database)
            try:
                await _run(admin, "CREATE SCHEMA IF NOT EXISTS %I AUTHORIZATION %I", service, role)
            finally:
                await admin.close()


async def provision_kafka(
    connection: dict[str, Any],
    partitions: int,
    replicas: int,
    naming: topics.Naming = topics.ONE_REGION,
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

    wanted = [
        # Events and commands never expire, so no outage is too long for a consumer.
        *(topic(topics.events(owner), partitions, -1) for owner in topics.OWNERS),
        *(topic(topics.commands(producer), 1, -1) for producer in topics.COMMANDERS),
        topic(topics.LOAN_PAYOUTS, 1, -1),
        *(topic(topics.crossings(peer), 1, -1) for peer in naming.peers),
        # One partition, so that a replay's end marker comes after all of it.
        *(topic(topics.replay(owner), 1, 7 * _DAY_MS) for owner in topics.OWNERS),
        topic(topics.PROGRESS, 1, _DAY_MS // 24),
        # These carry names, so they expire. One partition keeps the bank's messages in order.
        *(topic(name, 1, 30 * _DAY_MS) for name in (topics.TO_BANK, topics.FROM_BANK)),
    ]
    admin = AIOKafkaAdminClient(**connection, request_timeout_ms=10_000)
    try:
        await admin.start()
        # It reports errors without raising them.
        for name, code, message in (await admin.create_topics(wanted)).topic_errors:
            if for_code(code) not in (NoError, TopicAlreadyExistsError):
                raise for_code(code)(f"{name}: {message}")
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


async def _run(admin: Connection, template: str, *values: str) -> None:
    """These statements take no parameters, so the server quotes the values into them."""
    await admin.execute(
        await admin.fetchval("SELECT format($1, VARIADIC $2::text[])", template, values)
    )
