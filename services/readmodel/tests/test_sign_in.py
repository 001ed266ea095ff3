import asyncio
import re
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from counterfoil.cli import tokens
from counterfoil.common import auth
from counterfoil.common.errors import Problem
from counterfoil.common.roles import ROLES
from counterfoil.readmodel.console.signin.browser import own_path
from support.basics import eventually
from support.in_process import in_process
from support.provider import SECRET, providing

HOME = "https://console.example"


class Browser(httpx.AsyncClient):
    def __init__(self, services, url=HOME, **options):
        transport = httpx.ASGITransport(services.apis["readmodel"])
        super().__init__(transport=transport, base_url=url, **options)

    async def begin(self, provider, next="/"):
        sent = await self.get("/sign-in", params={"next": next})
        return provider.authorize(sent.headers["location"])

    async def sign_in(self, provider, next="/"):
        return await self.get("/sign-in/callback", params=await self.begin(provider, next))

    async def role(self, **headers):
        """As the page shows it. None when signed out."""
        page = await self.get("/", headers=headers)
        assert page.status_code == 200, page.text
        shown = re.search(r"<small>([^<]*)</small></span>\s*<button[^>]*data-signs-out", page.text)
        return shown and shown[1]

    async def csrf(self):
        return re.search(r'name="csrf-token" content="(.*?)"', (await self.get("/")).text)[1]


@asynccontextmanager
async def replica(database, provider, **changes):
    console = {"console_url": HOME, "console_client_id": "console", "console_client_secret": SECRET}
    settings = provider.settings(urls={}, **console | changes)
    async with in_process(database, "readmodel", **settings) as services:
        yield services


@pytest.fixture
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture
async def console(database, provider):
    async with replica(database, provider) as services:
        yield services


@pytest.fixture
def browser(console):
    return Browser(console)


@pytest.fixture
def later(monkeypatch):
    """Moves the clock by which the console decides to renew a token."""

    def move(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds, monotonic=time.monotonic)
        monkeypatch.setattr("counterfoil.readmodel.console.signin.sessions.time", clock)

    return move


async def age(database, column, interval):
    change = f"UPDATE console_session SET {column} = {column} - interval '{interval}'"
    await database.sql("readmodel", change)


async def test_signing_in_leads_back_to_the_page_and_leaves_nothing_to_steal(
    database, provider, browser
):
    assert 'href="/sign-in?next=%2F%3Fa%3Db"' in (await browser.get("/?a=b")).text
    other_tab = await browser.begin(provider)
    back = await browser.sign_in(provider, "/?a=b")
    assert back.headers["location"] == "/?a=b"
    cookie = r"__Host-counterfoil-session=([\w-]{43}); HttpOnly; Path=/; SameSite=lax; Secure"
    value = re.fullmatch(cookie, back.headers["set-cookie"])[1]
    assert await browser.role() == "Operator"
    [row] = await database.sql("readmodel", "SELECT id || tokens FROM console_session")
    assert not [secret for secret in (value, *provider.issued) if secret.encode() in row[0]]
    assert (await browser.get("/sign-in/callback", params=other_tab)).status_code == 303
    assert len(await database.sql("readmodel", "SELECT FROM console_session")) == 1


@pytest.mark.parametrize(
    "address",
    ["//x.example", "/\\x.example", "https://x.example", "/\t/x", "/a\r\nb", "x", "/sign-in", None],
)
def test_the_way_back_is_never_to_another_site(address):
    assert own_path(address) == "/"


async def test_only_a_sound_answer_in_the_browser_that_asked_signs_in(provider, console, browser):
    async def refusal(who, query):
        answer = await who.get("/sign-in/callback", params=query)
        assert (answer.status_code, await who.role()) == (400, None)
        return answer.text

    query, other = await browser.begin(provider), Browser(console)
    assert "another browser" in await refusal(other, query)
    theirs = await other.begin(provider)
    assert "another browser" in await refusal(other, query)
    assert "has expired" in await refusal(other, theirs | {"code": query["code"]})
    for fault in ({"state": "é"}, {"state": ""}, {"iss": "https://x.example"}):
        assert "another browser" in await refusal(other, theirs | fault)
    assert "refused: &lt;b&gt;" in await refusal(other, theirs | {"error": "<b>"})
    for provider.id_claims in ({"nonce": "x"}, {"aud": "x"}, {"iss": "x"}, {"exp": 1}):
        assert "ID token was refused" in await refusal(browser, await browser.begin(provider))


async def test_a_person_with_no_role_is_told_so(provider, browser):
    provider.roles = []
    page = await browser.sign_in(provider)
    assert (page.status_code, await browser.role()) == (403, None)
    assert "clerk has no role" in page.text
    assert f'href="{provider.issuer}/end_session?' in page.text


async def test_replicas_share_a_session_and_spend_a_refresh_token_once(
    database, provider, browser, monkeypatch
):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    provider.id_claims = {"name": "<Till>\0"}
    await browser.sign_in(provider)
    # With its key withdrawn the access token is no good, so all must wait for the new one.
    provider.rotate()
    provider.roles = ["approver"]
    provider.answering.clear()
    async with replica(database, provider) as second, replica(database, provider) as third:
        tabs = [Browser(each, cookies=browser.cookies) for each in (second, third) * 4]
        roles = asyncio.gather(*(tab.role() for tab in tabs))
        await eventually(lambda: "refresh_token" in provider.grants)
        provider.answering.set()
        assert await roles == ["Approver"] * 8
        assert "&lt;Till&gt; (clerk)" in (await tabs[0].get("/")).text
    assert provider.grants == ["authorization_code", "refresh_token"]


async def test_a_renewal_brings_the_providers_latest_word(provider, browser, later):
    await browser.sign_in(provider)
    provider.roles = ["viewer"]
    assert await browser.role() == "Operator"
    later(250)
    assert await browser.role() == "Viewer"
    provider.roles = []
    assert await browser.role() is None
    provider.roles = ["admin"]
    await browser.sign_in(provider)
    assert await browser.role() == "Admin"
    provider.refresh_tokens.clear()
    assert await browser.role() is None


async def test_an_outage_of_the_provider_signs_nobody_out(provider, console, browser, later):
    await browser.sign_in(provider)
    provider.lifetime, expired = 2, Browser(console)
    await expired.sign_in(provider)
    provider.down, provider.lifetime = True, 300
    later(250)
    assert await browser.role() == "Operator"
    assert "provider is not working" in (await Browser(console).get("/sign-in")).text

    async def is_told():
        page = await expired.get("/")
        return page.status_code == 503 and "You have not been signed out" in page.text

    await eventually(is_told)
    provider.down = False
    assert await expired.role() == "Operator"


async def test_a_key_too_new_to_be_known_signs_nobody_out(provider, browser, later, monkeypatch):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 3600)
    await browser.sign_in(provider)
    provider.rotate()
    later(250)
    assert (await browser.get("/")).status_code == 503
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    assert await browser.role() == "Operator"


async def test_every_action_refuses_another_site_even_with_the_csrf_token(
    provider, console, browser
):
    await browser.sign_in(provider)
    headers = {"X-CSRF-Token": await browser.csrf(), "Sec-Fetch-Site": "same-site"}
    actions = [
        re.sub(r"\{.*?}", "x", route.path)
        for route in console.apis["readmodel"].app.router.routes
        if "POST" in getattr(route, "methods", ()) and not route.path.startswith("/v1/")
    ]
    assert len(actions) > 5
    for path in actions:
        assert "came from another site" in (await browser.post(path, headers=headers)).text, path


async def test_a_session_ends_when_idle_or_old_whatever_a_live_page_asks(
    database, provider, browser
):
    await browser.sign_in(provider)
    for _ in range(2):
        await age(database, "used_at", "20 minutes")
        assert await browser.role()
    await age(database, "used_at", "20 minutes")
    assert await browser.role(**{"X-Refresh": "1"})
    await age(database, "used_at", "11 minutes")
    assert await browser.role() is None
    await browser.sign_in(provider)
    await age(database, "ends_at", "11 hours")
    assert await browser.role()
    await age(database, "ends_at", "1 hour")
    assert await browser.role() is None


async def test_signing_out_takes_our_own_page_and_ends_both_sessions(provider, console, browser):
    await browser.sign_in(provider)
    copy, proof = Browser(console, cookies=browser.cookies), {"X-CSRF-Token": await browser.csrf()}
    for headers in (
        {},
        proof | {"Sec-Fetch-Site": "same-site"},
        proof | {"Origin": f"{HOME}:8443"},
        proof | {"Origin": "null"},
    ):
        assert (await browser.post("/sign-out", headers=headers)).status_code == 403
    assert await browser.role()
    go = (await browser.post("/sign-out", headers=proof | {"Origin": HOME})).json()["go"]
    assert go.startswith(f"{provider.issuer}/end_session?")
    assert parse_qs(urlsplit(go).query)["id_token_hint"] == [provider.issued[1]]
    assert (await copy.role(), provider.refresh_tokens) == (None, set())

    await browser.sign_in(provider)
    provider.down = True
    left = await browser.post("/sign-out", headers={"X-CSRF-Token": await browser.csrf()})
    assert "could not be told" in (await browser.get(left.json()["go"])).text
    assert await browser.role() is None


async def test_with_a_provider_a_link_signs_nobody_in(provider, console, browser):
    await browser.sign_in(provider)
    other = Browser(console)
    await other.post("/sign-in/link", headers={"X-Token": provider.issued[0]})
    assert await other.role() is None


async def test_the_console_cannot_share_the_services_audience(database, provider):
    with pytest.raises(Problem, match="must differ from AUTH_AUDIENCE"):
        async with replica(database, provider, console_client_id="counterfoil"):
            pass


async def test_links_sign_in_to_two_local_stacks_at_once(database):
    async with in_process(database, "readmodel", urls={}) as services:
        one = Browser(services, "http://127.0.0.1:8400")
        two = Browser(services, "http://127.0.0.1:8500", cookies=one.cookies.jar)
        link = {"X-Token": database.token()}
        foreign = await one.post("/sign-in/link", headers=link | {"Sec-Fetch-Site": "cross-site"})
        assert foreign.status_code == 403
        for token, said in (("x", "not valid"), (database.token("admin"), "lacks the scope")):
            assert said in (await one.post("/sign-in/link", headers={"X-Token": token})).text
        assert await one.role() is None
        await one.post("/sign-in/link", headers=link)
        await two.post("/sign-in/link", headers={"X-Token": database.token(*ROLES["viewer"])})
        assert (await one.role(), await two.role()) == ("Admin", "Viewer")


@pytest.mark.parametrize("revoke", [False, True])
async def test_the_local_key_is_rotated_under_a_running_service(
    database, tmp_path, monkeypatch, revoke
):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    tokens.ensure_keys(tmp_path, tmp_path)
    keys = tmp_path / tokens.PUBLIC_KEYS
    async with in_process(database, "readmodel", urls={}, auth_jwks_file=keys) as services:
        old, new = Browser(services), Browser(services)
        await old.post("/sign-in/link", headers={"X-Token": tokens.sign(tmp_path)})
        assert await old.role() == "Admin"
        tokens.rotate(tmp_path, tmp_path, revoke)
        await new.post("/sign-in/link", headers={"X-Token": tokens.sign(tmp_path)})
        assert (await new.role(), await old.role()) == ("Admin", None if revoke else "Admin")
