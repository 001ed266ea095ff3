"""Where a webhook may go. Outside the sandbox, that is over TLS and to the public internet only."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from pydantic_core import Url, ValidationError

from counterfoil.common.errors import Problem

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What some supported version of `ipaddress` counts as global, and is not.
_SPECIAL = [
    ip_network(block)
    for block in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2002::/16",  # 6to4, which can wrap any IPv4 address
        "3fff::/20",  # documentation
    )
]


class Target(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    # The host and port, as a URL has them.
    authority: str


def parse(text: str) -> Target:
    """Reads a URL as a browser does, so `0x7f.1` and `2130706433` come out as `127.0.0.1`."""
    try:
        url = Url(text)
    except ValidationError as error:
        raise Problem("invalid_request", f"url: {error.errors()[0]['msg']}") from None
    if url.scheme not in ("http", "https") or not url.host or not url.port:
        raise Problem("invalid_request", "url: must be like https://host/path")
    if url.username or url.password:
        raise Problem("invalid_request", "url: must not hold a user or password; check signatures")
    if url.fragment is not None:
        raise Problem("invalid_request", "url: must not have a #fragment, which is never sent")
    if not all(0 < len(label) < 64 for label in url.host.removesuffix(".").split(".")):
        raise Problem("invalid_request", "url: each part of a host has 1 to 63 characters")
    path = (url.path or "/") + ("" if url.query is None else f"?{url.query}")
    return Target(url.scheme, url.host.strip("[]"), url.port, path, str(url).split("/")[2])


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    special = address.is_multicast or any(address in block for block in _SPECIAL)
    return address.is_global and not special


def require_allowed(target: Target) -> None:
    """All that can be told without looking its name up."""
    if target.scheme != "https":
        raise Problem("target_not_allowed", "outside the sandbox, a webhook's URL must be https")
    # A host that ends in a number is an address, or it would not have been parsed.
    if ":" in target.host or target.host.rpartition(".")[2].isdigit():
        require_public(target.host, [target.host])


def require_public(host: str, addresses: Iterable[str]) -> None:
    # The address is not shown: it would tell the caller how the network inside is laid out.
    if not all(is_public(ip_address(address)) for address in addresses):
        raise Problem(
            "target_not_allowed",
            f"{host} is a private, loopback or other non-public address, or resolves to one",
        )
