from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from counterfoil.readmodel.console.signin.sessions import COOKIE, Sessions
from counterfoil.readmodel.console.site import Site


def add_pages(site: Site, sessions: Sessions) -> None:
    async def by_link(request: Request) -> Response:
        person = await sessions.bearer_of(request.headers.get("x-token", ""))
        if person is None:
            return JSONResponse({"problem": "This link is not valid, or has expired."})
        response = JSONResponse({})
        response.set_cookie(COOKIE, person.token, httponly=True, samesite="lax")
        return response

    site.route("POST", "/sign-in/link", by_link)
