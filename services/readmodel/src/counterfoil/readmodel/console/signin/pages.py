"""The ways in and out. With a provider there is no way in by link, which would get round its
second factor and its record of sign-ins."""

from contextlib import suppress
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from counterfoil.common.database import FAULTS
from counterfoil.common.errors import Problem
from counterfoil.readmodel.console.signin.browser import own_path
from counterfoil.readmodel.console.signin.keys import Secret
from counterfoil.readmodel.console.signin.model import NoRole, SignInFailed, Tokens
from counterfoil.readmodel.console.signin.sessions import Sessions
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.visit import View

if TYPE_CHECKING:
    from counterfoil.readmodel.console.signin.provider import Provider


def add_pages(site: Site, sessions: Sessions) -> None:
    site.route("POST", "/sign-in/link", partial(_by_link, sessions))
    site.route("POST", "/sign-out", partial(_sign_out, sessions))
    site.route("GET", "/signed-out", partial(_signed_out, site))
    if provider := sessions.provider:
        site.route("GET", "/sign-in", partial(_begin, site, sessions, provider))
        site.route("GET", "/sign-in/callback", partial(_finish, site, sessions, provider))


async def _by_link(sessions: Sessions, request: Request) -> Response:
    sessions.browser.refuse_other_sites(request)
    if sessions.provider:
        return JSONResponse({"problem": "Links do not sign anyone in here."})
    try:
        secret = await sessions.open(Tokens(request.headers.get("x-token", "")))
    except NoRole:
        return JSONResponse({"problem": "This link's token lacks the scope readmodel:read."})
    except SignInFailed:
        return JSONResponse({"problem": "This link is not valid, or has expired."})
    return await _admit(sessions, request, JSONResponse({}), secret)


async def _begin(
    site: Site, sessions: Sessions, provider: "Provider", request: Request
) -> Response:
    destination = own_path(request.query_params.get("next"))
    if "home" not in request.query_params and request.url.netloc != urlsplit(provider.home).netloc:
        # The cookie must be set at the address that the provider comes back to. Only once,
        # because a proxy may be changing the Host header.
        query = urlencode({"next": destination, "home": 1})
        return RedirectResponse(f"{provider.home}/sign-in?{query}", 303)
    # One secret for all of a browser's attempts, so that two tabs do not spoil each other's.
    secret = sessions.browser.secret(request, "attempt") or Secret()
    try:
        response = RedirectResponse(await provider.begin(secret, destination), 303)
    except Problem as problem:
        return _page(site, request, 503, problem=problem.detail, destination=destination)
    sessions.browser.keep(request, response, "attempt", secret)
    return response


async def _finish(
    site: Site, sessions: Sessions, provider: "Provider", request: Request
) -> Response:
    attempt = sessions.browser.secret(request, "attempt")
    try:
        arrival = await provider.finish(attempt, request.query_params)
        secret = await sessions.open(arrival.tokens, arrival.name)
    except NoRole as refusal:
        # The provider would sign the same person straight in again, so offer to leave it.
        leave = None
        with suppress(Problem):
            leave = await provider.end(arrival.tokens)
        return _page(site, request, 403, problem=str(refusal), no_role=True, leave=leave)
    except SignInFailed as refusal:
        return _page(site, request, 400, problem=str(refusal))
    except Problem as problem:
        return _page(site, request, 503, problem=problem.detail)
    except FAULTS:
        return _page(site, request, 503, problem="The console cannot reach its database.")
    return await _admit(sessions, request, RedirectResponse(arrival.destination, 303), secret)


async def _admit(
    sessions: Sessions, request: Request, response: Response, secret: Secret
) -> Response:
    await sessions.close(request)
    sessions.browser.keep(request, response, "session", secret)
    return response


async def _sign_out(sessions: Sessions, request: Request) -> Response:
    """It does not ask who is there, so it works while the provider is away."""
    sessions.browser.refuse_other_sites(request)
    secret = sessions.browser.secret(request, "session")
    proof = request.scope["header_map"].get(b"x-csrf-token", b"")
    if secret and not compare_digest(proof, secret.word("csrf").encode()):
        raise Problem("forbidden", "This page is from an earlier sign-in. Reload it.")
    tokens, go = await sessions.close(request), "/signed-out"
    if sessions.provider:
        try:
            # Though our session has run out, the provider's may not have.
            go = await sessions.provider.end(tokens or Tokens("")) or "/signed-out?only=here"
        except Problem:
            go = "/signed-out?only=here"
    response = JSONResponse({"go": go})
    sessions.browser.keep(request, response, "session", None)
    return response


async def _signed_out(site: Site, request: Request) -> Response:
    return _page(site, request, 200, signed_out=True)


def _page(site: Site, request: Request, status: int, **values: object) -> Response:
    return site.render(
        request, None, View("signin/page.html", {"destination": "/"} | values, status)
    )
