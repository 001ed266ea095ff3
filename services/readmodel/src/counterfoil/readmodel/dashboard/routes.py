"""The page and its files hold no figures, so they need no token. The script sends one."""

from importlib.resources import files

from starlette.responses import Response
from starlette.routing import Route

from counterfoil.common.http.api import Api

_FILES = {
    "/": ("index.html", "text/html"),
    "/static/dashboard.css": ("dashboard.css", "text/css"),
    "/static/dashboard.js": ("dashboard.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_routes(api: Api) -> None:
    folder = files("counterfoil.readmodel.dashboard") / "static"
    for path, (name, media_type) in _FILES.items():
        response = Response((folder / name).read_bytes(), 200, _HEADERS, media_type)
        api.app.router.routes.append(Route(path, response, methods=["GET"]))
