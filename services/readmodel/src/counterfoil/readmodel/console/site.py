"""Turns a function into a page or an action: signed in, guarded, and civil when it fails."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from hmac import compare_digest
from typing import TypeVar
from urllib.parse import quote
from uuid import uuid4

from markupsafe import Markup
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from counterfoil.client import errors
from counterfoil.common.errors import Problem
from counterfoil.common.http.api import BODY_LIMIT, Api
from counterfoil.common.http.calls import read_body
from counterfoil.common.settings import Settings
from counterfoil.readmodel.console import templates
from counterfoil.readmodel.console.owners import Owners
from counterfoil.readmodel.console.signin.browser import own_path
from counterfoil.readmodel.console.signin.model import Person
from counterfoil.readmodel.console.signin.sessions import Sessions
from counterfoil.readmodel.console.visit import Done, Fields, Question, View, Visit

Page = TypeVar("Page", bound=Callable[..., Awaitable[View | Response]])
Action = TypeVar("Action", bound=Callable[..., Awaitable[Done | Question]])
Endpoint = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Site:
    def __init__(self, api: Api, sessions: Sessions, owners: Owners, settings: Settings) -> None:
        self.settings = settings
        self._routes = api.app.router.routes
        self._sessions = sessions
        self._owners = owners
        self._templates = templates.environment(settings)
        self._templates.filters["who"] = sessions.who
        self._templates.globals.update(
            people=sessions.names.copy, has_provider=sessions.provider is not None
        )
        files = StaticFiles(packages=[("counterfoil.readmodel.console", "static")])
        self._routes.append(Mount("/static", files))

    def page(self, path: str) -> Callable[[Page], Page]:
        """Its handler takes a `Visit`, then the path's parameters."""

        def register(handler: Page) -> Page:
            async def endpoint(request: Request) -> Response:
                try:
                    person = await self._sessions.person(request)
                except Problem as outage:
                    return self._sign_in(request, 503, outage=True, problem=outage.detail)
                if person is None:
                    return self._sign_in(request)
                bank = self._owners.client(person.token, writing=False)
                visit = Visit(request, person, bank, Fields(request.query_params))
                try:
                    shown = await handler(visit, **request.path_params)
                except errors.Unauthorized:
                    return self._sign_in(request)
                except errors.CounterfoilError as error:
                    shown = View("failure.html", {"error": error}, _status_of(error))
                return self.render(request, person, shown) if isinstance(shown, View) else shown

            self.route("GET", path, endpoint)
            return handler

        return register

    def action(self, path: str, upload: bool = False) -> Callable[[Action], Action]:
        """A form's target. An upload's body is the file, and its fields are in the query.

        Every form has a field `id`, minted with the page. Pass it on, and a repeat acts once.
        """

        def register(handler: Action) -> Action:
            async def endpoint(request: Request) -> Response:
                try:
                    visit = await self._acting(request, upload)
                    done = await handler(visit, **request.path_params)
                except errors.CounterfoilError as error:
                    return _not_done(error)
                if isinstance(done, Question):
                    return JSONResponse({"ask": self.fragment(done.template, done.values)})
                return JSONResponse({"said": done.said, "go": done.go})

            self.route("POST", path, endpoint)
            return handler

        return register

    def route(self, method: str, path: str, endpoint: Endpoint) -> None:
        """For what needs no session."""

        async def guarded(request: Request) -> Response:
            request.scope["route"] = route
            response = await endpoint(request)
            response.headers.update(_HEADERS)
            return response

        route = Route(path, guarded, methods=[method], include_in_schema=False)
        self._routes.append(route)

    def render(self, request: Request, person: Person | None, view: View) -> Response:
        common = {"person": person, "path": request.url.path, "query": Fields(request.query_params)}
        page = self._templates.get_template(view.template).render(common | dict(view.values))
        return HTMLResponse(page, view.status)

    def fragment(self, template: str, values: Mapping[str, object]) -> Markup:
        """A part of a page. It knows nothing of who asks, and so may be kept."""
        return Markup(self._templates.get_template(template).render(values))

    def _sign_in(self, request: Request, status: int = 200, **values: object) -> Response:
        asked = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        values["destination"] = own_path(asked.decode("latin-1").removesuffix("?"))
        return self.render(request, None, View("signin/page.html", values, status))

    async def _acting(self, request: Request, upload: bool) -> Visit:
        person = await self._sessions.person(request)
        if person is None:
            raise errors.Unauthorized("you are signed out; sign in in another tab, then try again")
        proof = request.scope["header_map"].get(b"x-csrf-token", b"")
        if not compare_digest(proof, person.csrf.encode()):
            raise Problem("forbidden", "this page is from an earlier sign-in; reload it")
        values = request.query_params
        if not upload:
            body = await read_body(request.scope["header_map"], request.receive, BODY_LIMIT)
            values = QueryParams(body)
        bank = self._owners.client(person.token, writing=True)
        return Visit(request, person, bank, Fields(values))


async def download(pieces: AsyncGenerator[bytes], name: str, media_type: str) -> Response:
    """Waits for the first piece, so that a refusal is a page and not a broken file."""
    first = await anext(pieces, b"")

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(whole(), 200, {"Content-Disposition": disposition}, media_type)


def _status_of(error: errors.CounterfoilError) -> int:
    return 503 if isinstance(error, errors.OutcomeUnknown) else error.status or 422


def _not_done(error: errors.CounterfoilError) -> Response:
    """A refused id stays refused, so the form gets a new one. In doubt, it must keep its own.

    `doubt` is left out where this answer says nothing of an earlier attempt.
    """
    said = templates.sentence(error.detail.replace(": Value error, ", ": "))
    if isinstance(error, errors.OutcomeUnknown):
        return JSONResponse({"problem": templates.explain(error), "doubt": True})
    if isinstance(error, errors.IdConflict):
        said = "This form was sent before with other values, and those stand. See what it did "
        return JSONResponse({"problem": said + "before you reload it to send another."})
    if isinstance(error, errors.Unauthorized | errors.Forbidden | errors.NotConfigured):
        return JSONResponse({"problem": said})
    if isinstance(error, errors.InvalidRequest):
        return JSONResponse({"problem": said, "doubt": False})
    return JSONResponse({"problem": said, "doubt": False, "id": str(uuid4())})
