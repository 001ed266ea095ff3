"""An HTTP client that is shared by many callers, and carries each one's own token."""

from collections.abc import Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx


def for_callers(mounts: Mapping[str, httpx.AsyncBaseTransport] | None = None) -> httpx.AsyncClient:
    """No token goes to a proxy that the environment names, and no cookie to the next caller."""
    keeps_none = CookieJar(DefaultCookiePolicy(allowed_domains=()))
    return httpx.AsyncClient(mounts=mounts, trust_env=False, cookies=keeps_none)
