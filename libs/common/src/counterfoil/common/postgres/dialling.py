"""Opens a connection to one server, and says plainly why when it cannot."""

import ssl
from typing import Any
from urllib.parse import urlsplit

import asyncpg

from counterfoil.common.postgres.commits import CarefulConnection

CONNECT_SECONDS = 10


class Refused(ConnectionError):
    """Trying again will not help until a setting, a file or the server's rules are changed.

    It stops a service from starting. To one that is running it is an outage like any other.
    """


async def dial(dsn: str, **options: Any) -> CarefulConnection:
    server = f"PostgreSQL at {hosts_of(dsn)}"
    options |= {"connection_class": CarefulConnection, "timeout": CONNECT_SECONDS}
    try:
        connection: CarefulConnection = await asyncpg.connect(dsn, **options)
    except asyncpg.TargetServerAttributeNotMatched:
        raise ConnectionError(f"{server} is a standby, or read-only") from None
    except ssl.SSLCertVerificationError as error:
        raise Refused(
            f"The certificate of {server} is not trusted: {error.verify_message.rstrip('.')}. "
            "Check sslrootcert and the host name."
        ) from None
    except (ssl.SSLError, asyncpg.ConnectionDoesNotExistError) as error:
        # Under TLS 1.3 a client's certificate is refused after the handshake seems to have ended.
        cause = error if isinstance(error, ssl.SSLError) else error.__cause__
        if not isinstance(cause, ssl.SSLError) or "EOF" in str(cause):
            detail = f"{server} hung up. It is stopping, or does not trust our certificate"
            raise ConnectionError(detail) from error
        detail = f"TLS with {server} failed. Check sslrootcert, sslcert and sslkey: {cause}"
        raise Refused(detail) from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        if hosts_of(dsn)[:1] in ("", "%"):  # a socket that is not there yet
            raise
        detail = f"sslrootcert, sslcert or sslkey for {server} cannot be read: {error.strerror}"
        raise Refused(detail) from None
    except asyncpg.ClientConfigurationError as error:
        raise Refused(f"The DSN for {server} cannot be used: {error}") from None
    except ConnectionError as error:
        if "rejected SSL upgrade" in str(error):
            raise Refused(f"{server} does not offer TLS, which sslmode asks for.") from None
        raise
    return connection


def hosts_of(dsn: str) -> str:
    return urlsplit(dsn).netloc.rpartition("@")[2]
