"""Finds a broker that lets us in, or says why none does."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from counterfoil.common.errors import Problem

_PATIENCE_MS = 2000


async def admits(arguments: Mapping[str, Any]) -> bool:
    """Whether some broker lets us in. If none does, and waiting would not help, it raises.

    aiokafka's clients report a wrong password or CA just as they do a broker that is down.
    """
    return await _first_to_admit(arguments) is not None


async def answering(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The same arguments, but starting from a broker that answers now, if there is a choice.

    aiokafka tries one at random, and would wait 40 seconds on a machine that has gone silent.
    """
    if len(_hosts(arguments)) > 1:
        with suppress(Problem):
            if broker := await _first_to_admit(arguments):
                return {**arguments, "bootstrap_servers": broker}
    return dict(arguments)


def _hosts(arguments: Mapping[str, Any]) -> list[tuple[str, int]]:
    servers = arguments.get("bootstrap_servers", "localhost")
    return [(host, port) for host, port, _ in collect_hosts(servers)]


async def _first_to_admit(arguments: Mapping[str, Any]) -> str | None:
    knocks = [asyncio.create_task(_knock(*each, arguments)) for each in _hosts(arguments)]
    refusal = None
    try:
        for knock in asyncio.as_completed(knocks):
            try:
                if broker := await knock:
                    return broker
            except Problem as problem:
                refusal = problem
    finally:
        for each in knocks:
            each.cancel()
        await asyncio.gather(*knocks, return_exceptions=True)
    if refusal:
        raise refusal
    return None


@asynccontextmanager
async def explained(arguments: Mapping[str, Any]) -> AsyncIterator[None]:
    """Around a client's start: if it cannot connect, the error says why."""
    try:
        yield
    except KafkaConnectionError as error:
        try:
            if await admits(arguments):
                raise
        except Problem as refusal:
            raise KafkaConnectionError(refusal.detail) from error
        raise KafkaConnectionError(_silence(arguments)) from error


def _silence(arguments: Mapping[str, Any]) -> str:
    """A broker hangs up without a word on a client that speaks another protocol than its own."""
    protocol = arguments.get("security_protocol", "PLAINTEXT")
    return (
        f"Kafka at {arguments.get('bootstrap_servers')} does not answer. It is down, or its "
        f"listener is not {protocol}, or it wants a client certificate."
    )


async def _knock(host: str, port: int, arguments: Mapping[str, Any]) -> str | None:
    login = {k: v for k, v in arguments.items() if k.startswith(("sasl_", "ssl_", "security_"))}
    broker = f"Kafka at {host}:{port}"
    try:
        opened = await create_conn(host, port, request_timeout_ms=_PATIENCE_MS, **login)
        try:
            # A listener that wants a password answers the greeting without one, but not this.
            await opened.send(MetadataRequest([]))
        finally:
            opened.close()
    except ssl.SSLCertVerificationError as error:
        raise Problem(
            "misconfigured",
            f"The certificate of {broker} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check the CA file and the host name.",
        ) from None
    except SaslAuthenticationFailed:
        user, mechanism = login["sasl_plain_username"], login.get("sasl_mechanism", "PLAIN")
        raise Problem(
            "misconfigured", f"{broker} refused the {mechanism} password of {user}."
        ) from None
    except UnsupportedSaslMechanismError:
        mechanism = login.get("sasl_mechanism", "PLAIN")
        raise Problem(
            "misconfigured", f"{broker} does not offer the SASL mechanism {mechanism}."
        ) from None
    except IllegalSaslStateError:
        raise Problem("misconfigured", f"{broker} takes no password on this listener.") from None
    except (OSError, KafkaError) as error:
        # Under TLS 1.3 a client's certificate is refused after the handshake seems to have ended.
        for cause in (error, error.__cause__):
            if isinstance(cause, ssl.SSLError) and "ALERT" in (cause.reason or ""):
                detail = f"{broker} refused TLS ({cause.reason}). Check the client certificate."
                raise Problem("misconfigured", detail) from None
        return None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
