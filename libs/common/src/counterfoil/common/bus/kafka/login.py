"""How we identify ourselves to Kafka, and check who it is."""

import ssl
from ipaddress import ip_address
from os import PathLike
from typing import Any, Literal
from urllib.parse import urlsplit

from counterfoil.common.errors import Problem

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
File = str | PathLike[str]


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
        raise Problem("misconfigured", "Kafka needs both a user name and a password, or neither.")
    if key_file and not cert_file:
        raise Problem("misconfigured", "A key for Kafka needs its certificate.")
    if tls is False and (ca_file or cert_file):
        raise Problem(
            "misconfigured", "TLS to Kafka is turned off, yet a certificate is given for it."
        )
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


def _context(
    ca_file: File | None, cert_file: File | None, key_file: File | None, key_password: str | None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Problem(
            "misconfigured", f"Kafka's CA file {ca_file} cannot be used: {error}"
        ) from None
    try:
        if cert_file:
            # With no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(cert_file, key_file, key_password or "")
    except OSError as error:
        raise Problem(
            "misconfigured",
            f"The certificate {cert_file} and its key cannot be used for Kafka. Both must be PEM "
            f"and match, and an encrypted key needs its password: {error}",
        ) from None
    return context


def _is_loopback(servers: str) -> bool:
    try:
        hosts = [urlsplit(f"//{each.strip()}").hostname or "" for each in servers.split(",")]
        return all(host == "localhost" or ip_address(host).is_loopback for host in hosts)
    except ValueError:
        return False
