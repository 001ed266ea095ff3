"""The stack's ports, as offsets from its first. All are on loopback."""

import random
import socket
from collections.abc import Mapping
from typing import Any

from counterfoil.cli.failure import Failure

HOST = "127.0.0.1"
# For httpx: no proxy from the environment, and no certificates to load, as it is all plain HTTP.
LOOPBACK: dict[str, Any] = {"trust_env": False, "verify": False}
SPAN = 20
SANDBOX, SFTP = "sandbox", "sftp"
OFFSETS = {
    "readmodel": 0,
    "ledger": 1,
    "payments": 2,
    "customers": 3,
    "outbox-relay": 4,
    SANDBOX: 5,
    SFTP: 6,
    "postgres": 10,
    "kafka": 11,
    "kafka-controller": 12,
}
# For rails that run as processes of their own.
RAIL_OFFSETS = range(13, SPAN)


def require_free(ports: Mapping[str, int]) -> None:
    for name, port in ports.items():
        if not _is_free(port):
            raise Failure(
                f"Port {port}, wanted for {name}, is not free. "
                f"Stop what is using it, or choose {SPAN} other ports with --port."
            )


def free_span() -> int:
    """For a throwaway stack. Below the range that the kernel gives to outgoing connections."""
    while True:
        first = random.SystemRandom().randrange(10_000, 32_000, SPAN)
        if all(_is_free(first + offset) for offset in range(SPAN)) and _claimed(first):
            return first


def _claimed(first: int) -> bool:
    """Until this process ends. The span looks free until its servers start, seconds later."""
    with socket.socket(type=socket.SOCK_DGRAM) as claim:
        try:
            claim.bind((HOST, first))
        except OSError:
            return False
        claim.detach()
    return True


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
