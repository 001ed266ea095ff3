"""Nothing answers without the right token or session. The routes are read from the routers
themselves, so one that is left out of OpenAPI, or added tomorrow, is walked too."""

import re
import time

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.routing import Mount

from counterfoil.cli import tokens
from support.basics import filled, ok, refusal

OPEN = {"/health/live", "/health/ready", "/openapi.json", "/asyncapi.json"}
# Not a bearer token of ours, but the acquirer's signature or its own API key.
SIGNED = ("/v1/rails/acquirer/callbacks", "/acquirer/")
OPEN_IN_CONSOLE = {"/static", "/sign-in/link", "/sign-out", "/signed-out"}
READS_BY_POST = {"/v1/outcomes/used"}


def routes_of(routes, prefix=""):
    for route in routes:
        if isinstance(route, Mount) and route.routes:
            yield from routes_of(route.routes, prefix + route.path)
        else:
            for method in getattr(route, "methods", {"GET"}) - {"HEAD"}:
                yield method, prefix + route.path


def in_console(service, path):
    return service == "readmodel" and not path.startswith(("/v1/", "/metrics")) and path not in OPEN


@pytest.fixture
async def doors(bank):
    """Each service's routes, with a client that sends no token of its own accord."""
    await bank.start_sandbox()
    for client in bank.clients.values():
        del client.headers["Authorization"]
    return {name: sorted(set(routes_of(api.app.routes))) for name, api in bank.apis.items()}


def bad_tokens(database):
    """Each is the good one, with one thing wrong."""
    ours = (database.addresses.folder.path / tokens.PRIVATE_KEY).read_bytes()
    good = database.token()
    claims = jwt.decode(good, options={"verify_signature": False})
    header = {"kid": jwt.get_unverified_header(good)["kid"]}

    def signed(key=ours, algorithm="ES256", **changes):
        return jwt.encode(claims | changes, key, algorithm, header)

    return signed(), {
        "rubbish": "x.y.z",
        "expired": signed(exp=int(time.time()) - 1),
        "another key": signed(ec.generate_private_key(ec.SECP256R1())),
        "another issuer": signed(iss="another"),
        "another audience": signed(aud="another"),
        "unsigned": signed(None, "none"),
    }


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


async def test_every_route_needs_a_good_token_with_its_scope(bank, doors):
    good, bad = bad_tokens(bank.database)
    attempts = {"none": {}} | {name: bearing(token) for name, token in bad.items()}
    walked = 0
    for service, routes in doors.items():
        client = bank.clients[service]
        described = ok(await client.get("/openapi.json"))["paths"]
        for method, path in routes:
            if path in OPEN or path.startswith(SIGNED) or in_console(service, path):
                continue
            url, walked = filled(path), walked + 1
            for name, headers in attempts.items():
                response = await client.request(method, url, headers=headers)
                assert refusal(response) == (401, "unauthorized"), (service, path, name)

            ways = described[path][method.lower()]["security"]
            enough = {scope for way in ways for scope in way["bearer"]}
            if method != "GET" and path not in READS_BY_POST:
                assert not any(scope.endswith(":read") for scope in enough), path
            others = bearing(bank.database.token(*set(tokens.SCOPES) - enough))
            response = await client.request(method, url, headers=others)
            assert refusal(response) == (403, "forbidden"), (service, path)
            # The unknown parameter is refused just past the door, so nothing is done.
            for token in (good, *map(bank.database.token, enough)):
                response = await client.request(method, f"{url}?x=1", headers=bearing(token))
                assert refusal(response) == (422, "invalid_request"), (service, path)
    assert doors.keys() > {"outbox-relay", "sandbox"}
    assert walked > 140


async def test_the_acquirers_routes_take_no_token_of_ours(bank, doors):
    signed = [(s, m, p) for s, routes in doors.items() for m, p in routes if p.startswith(SIGNED)]
    assert {service for service, _, _ in signed} == {"payments", "sandbox"}
    for service, method, path in signed:
        for headers in ({}, bearing(bank.database.token())):
            response = await bank.clients[service].request(method, filled(path), headers=headers)
            assert response.status_code in (401, 404), path
            assert response.status_code == 401 or service == "payments", path


async def signed_in(bank):
    browser = httpx.AsyncClient(
        transport=httpx.ASGITransport(bank.apis["readmodel"]), base_url="http://127.0.0.1"
    )
    assert ok(await browser.post("/sign-in/link", headers={"X-Token": bank.database.token()})) == {}
    page = await browser.get("/reference")
    return browser, re.search(r'name="csrf-token" content="(.+?)"', page.text)[1]


async def test_every_page_needs_a_session_and_every_action_its_csrf_token_too(bank, doors):
    routes = [(m, p) for m, p in doors["readmodel"] if in_console("readmodel", p)]
    assert {path for _, path in routes} > OPEN_IN_CONSOLE
    (browser, csrf), (_, anothers) = await signed_in(bank), await signed_in(bank)
    strangers = [{}, bearing(bank.database.token()), {"X-CSRF-Token": csrf}]
    strangers += [{"Cookie": f"{name}=x{value[:-1]}"} for name, value in browser.cookies.items()]
    guarded = [(method, filled(path)) for method, path in routes if path not in OPEN_IN_CONSOLE]
    assert len(guarded) > 30
    for method, url in guarded:
        for headers in strangers:
            response = await bank.readmodel.request(method, url, headers=headers)
            assert "default-src 'none'" in response.headers["Content-Security-Policy"], url
            if method == "GET":
                assert "<title>Sign in" in response.text, url
            else:
                assert "signed out" in response.json()["problem"], url
        if method != "GET":
            for headers in ({}, {"X-CSRF-Token": ""}, {"X-CSRF-Token": anothers}):
                response = await browser.request(method, url, headers=headers)
                assert refusal(response) == (403, "forbidden"), url
    # The same request with its own token gets as far as its handler.
    response = await browser.post("/customers", headers={"X-CSRF-Token": csrf})
    assert "Fill in" in response.json()["problem"]
