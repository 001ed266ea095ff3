"""Cookies, and which requests and addresses are the console's own."""

import re
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

from counterfoil.common.errors import Problem
from counterfoil.readmodel.console.signin.keys import Secret

Kind = Literal["session", "attempt"]

_ATTEMPT_SECONDS = 3600
# Browsers read "//host" and "/\host" as another site, and drop tabs and line ends first.
_OWN_PATH = re.compile(r"/(?!/|sign-|signed-)[!-\[\]-~]{0,1000}")


def own_path(address: str | None) -> str:
    """Where to go after signing in."""
    return address if address and _OWN_PATH.fullmatch(address) else "/"


class Browser:
    def __init__(self, url: str | None) -> None:
        self._url = url.rstrip("/").lower() if url else None

    def secret(self, request: Request, kind: Kind) -> Secret | None:
        return Secret.read(request.cookies.get(self._name(request, kind)))

    def keep(self, request: Request, response: Response, kind: Kind, secret: Secret | None) -> None:
        # Lax, because the way back from the provider, like a link in an email, is cross-site.
        response.set_cookie(
            self._name(request, kind),
            secret.text if secret else "",
            max_age=0 if secret is None else _ATTEMPT_SECONDS if kind == "attempt" else None,
            secure=self._is_secure(request),
            httponly=True,
            samesite="lax",
        )

    def refuse_other_sites(self, request: Request) -> None:
        """Another port or subdomain is the same site to a cookie, but not to this."""
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        if site is not None:
            is_own = site == "same-origin"
        else:
            host = request.headers.get("host")
            is_own = origin in (None, self._url, f"http://{host}", f"https://{host}")
        if not is_own:
            raise Problem("forbidden", "this request came from another site")

    def _is_secure(self, request: Request) -> bool:
        forwarded = request.headers.get("x-forwarded-proto", "")
        ways = (self._url or "", request.scope["scheme"], forwarded)
        return any(way.startswith("https") for way in ways)

    def _name(self, request: Request, kind: Kind) -> str:
        """Cookies ignore ports, so the name keeps two stacks on one host apart."""
        port = re.search(r":[0-9]{1,5}$", self._url or request.headers.get("host", ""))
        name = f"counterfoil-{kind}{port[0].replace(':', '-') if port else ''}"
        return f"__Host-{name}" if self._is_secure(request) else name
