from starlette.requests import Request
from starlette.responses import JSONResponse

from counterfoil.common.http.relaying import for_callers
from support.listening import listening


async def gateway(scope, receive, send):
    response = JSONResponse(Request(scope).cookies)
    response.set_cookie("session", "omar")
    await response(scope, receive, send)


async def test_a_cookie_that_a_gateway_gave_one_caller_is_not_sent_for_the_next():
    async with listening(gateway) as url, for_callers() as http:
        assert (await http.get(url)).headers["set-cookie"].startswith("session=omar")
        assert (await http.get(url)).json() == {}
