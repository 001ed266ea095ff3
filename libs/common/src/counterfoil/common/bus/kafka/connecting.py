"""How we identify ourselves to Kafka and check who it is, and why a connection was refused."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from os import PathLike
from typing import Any, Literal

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

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
File = str | PathLike[str]

_PATIENCE_MS = 2000


def connection(
    servers: str,
    *,
    username: str | None = None,
    password: str | None = None,
    mechanism: Mechanism = "PLAIN",
    tls: bool | None = None,
    ca_file: File | None = None,
    cert_file: File | None = None,
    key_file: File | None = None,
    key_password: str | None = None,
) -> dict[str, Any]:
    """aiokafka's connection arguments.

    Unless `tls` says otherwise, TLS is used if a file for it is given, or if a password would
    leave this machine. The broker's certificate and host name are always checked.
    """
    if (username is None) != (password is None):
        raise _misconfigured("Kafka needs both a user name and a password, or neither.")
    if key_file and not cert_file:
        raise _misconfigured("A key for Kafka needs its certificate.")
    if tls is False and (ca_file or cert_file):
        raise _misconfigured("TLS to Kafka is turned off, yet a certificate is given for it.")
    if tls is None:
        tls = bool(ca_file or cert_file) or (password is not None and not _is_loopback(servers))
    arguments: dict[str, Any] = {"bootstrap_servers": servers}
    if tls:
        context = _context(ca_file, cert_file, key_file, key_password)
        arguments |= {"security_protocol": "SSL", "ssl_context": context}
    if username is not None:
        arguments |= {
            "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
            "sasl_mechanism": mechanism,
            "sasl_plain_username": username,
            "sasl_plain_password": password,
        }
    return arguments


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
        raise _misconfigured(
            f"The certificate of {broker} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check the CA file and the host name."
        ) from None
    except SaslAuthenticationFailed:
        user, mechanism = login["sasl_plain_username"], login.get("sasl_mechanism", "PLAIN")
        raise _misconfigured(f"{broker} refused the {mechanism} password of {user}.") from None
    except UnsupportedSaslMechanismError:
        mechanism = login.get("sasl_mechanism", "PLAIN")
        raise _misconfigured(f"{broker} does not offer the SASL mechanism {mechanism}.") from None
    except IllegalSaslStateError:
        raise _misconfigured(f"{broker} takes no password on this listener.") from None
    except (OSError, KafkaError) as error:
        # Under TLS 1.3 a client's certificate is refused after the handshake seems to have ended.
        for cause in (error, error.__cause__):
            if isinstance(cause, ssl.SSLError) and "ALERT" in (cause.reason or ""):
                detail = f"{broker} refused TLS ({cause.reason}). Check the client certificate."
                raise _misconfigured(detail) from None
        return None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _context(
    ca_file: File | None, cert_file: File | None, key_file: File | None, key_password: str | None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise _misconfigured(f"Kafka's CA file {ca_file} cannot be used: {error}") from None
    try:
        if cert_file:
            # With no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(cert_file, key_file, key_password or "")
    except OSError as error:
        raise _misconfigured(
            f"The certificate {cert_file} and its key cannot be used for Kafka. Both must be PEM "
            f"and match, and an encrypted key needs its password: {error}"
        ) from None
    return context


def _is_loopback(servers: str) -> bool:
    try:
        hosts = [host for host, _, _ in collect_hosts(servers)]
        return all(host == "localhost" or ip_address(host).is_loopback for host in hosts)
    except ValueError:
        return False


def _misconfigured(detail: str) -> Problem:
    return Problem("misconfigured", detail)
