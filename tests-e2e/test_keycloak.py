"""The shipped realm on real Keycloak, which is slow to start: so one test, in steps."""

import asyncio
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.async_api import expect

from counterfoil.cli.stack import ports
from counterfoil.client import AsyncClient, ClientCredentials, credit, debit, errors
from counterfoil.common import auth
from counterfoil.common.running import http_server
from counterfoil.readmodel.console.signin.keys import Secret
from counterfoil.readmodel.console.signin.sessions import _opened
from support.basics import eventually
from support.in_process import in_process
from support.keycloak import running_keycloak
from support.local_stack import COUNTERFOIL

FLOAT, FEES = "asset.float.bank.EUR", "revenue.fee.test.EUR"
ENTRIES = [debit(FLOAT, "1.00"), credit(FEES, "1.00")]


@pytest.mark.long
@pytest.mark.timeout(1200)
async def test_keycloak_signs_in_people_and_programs(database, page, tmp_path, monkeypatch):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    first = ports.free_span()
    urls = {"readmodel": f"http://127.0.0.1:{first}", "ledger": f"http://127.0.0.1:{first + 1}"}
    log = tmp_path / "keycloak.log"
    async with (
        running_keycloak(database.addresses, first + 8, urls["readmodel"], log) as keycloak,
        serving(database, keycloak, urls),
    ):
        assert await keycloak.admin("GET", "/users") == []
        it = SimpleNamespace(keycloak=keycloak, page=page, database=database, urls=urls)
        it.home = urls["readmodel"]
        page.set_default_timeout(45_000)
        program = await a_program_gets_only_what_it_is_given(it)
        await each_role_signs_in_with_its_own_rights(it)
        await no_role_gives_nothing_even_when_asked_for(it)
        await a_session_and_a_program_outlive_a_change_of_key(it, program)


async def a_program_gets_only_what_it_is_given(it):
    admin = it.keycloak.admin
    [own] = await admin("GET", "/clients?clientId=counterfoil-cli")
    [api] = await admin("GET", "/clients?clientId=counterfoil")
    secret = (await admin("GET", f"/clients/{own['id']}/client-secret"))["value"]

    def program(**options):
        return client(it, ClientCredentials(it.keycloak.issuer, own["clientId"], secret, **options))

    with pytest.raises(errors.Forbidden):
        await program().days.get()
    with pytest.raises(errors.Unauthorized, match="invalid_scope"):
        await program(scope="ledger:read").days.get()
    user = await admin("GET", f"/clients/{own['id']}/service-account-user")
    roles = await admin("GET", f"/clients/{api['id']}/roles")
    given = [role for role in roles if role["name"] in ("ledger:read", "ledger:write")]
    await admin("POST", f"/users/{user['id']}/role-mappings/clients/{api['id']}", given)
    bank = program()
    await bank.accounts.open(FEES)
    variables = {"AUTH_ISSUER": it.keycloak.issuer, "URLS__LEDGER": it.urls["ledger"]}
    variables |= {"CLIENT_ID": own["clientId"], "CLIENT_SECRET": secret}
    variables = {f"COUNTERFOIL_{name}": value for name, value in variables.items()}
    await counterfoil(variables, "accounts", "open", FLOAT)
    assert (await bank.accounts.get(FLOAT)).code == FLOAT
    return bank


async def each_role_signs_in_with_its_own_rights(it):
    for role in ("viewer", "operator", "approver", "admin"):
        subject = await it.keycloak.add_user(role, f"{role}s")
        await sign_in(it, role)
        await expect(it.page.locator(".person")).to_contain_text(f"Test {role.title()} ({role})")
        await expect(it.page.locator(".person small")).to_have_text(role.title())
        assert it.page.url == f"{it.home}/?from=mail"
        tokens = await tokens_of(it)
        bank = client(it, tokens.access)
        assert await allowed(bank.journals.post(ENTRIES)) == (role == "admin")
        freezing = bank.accounts.freeze(FEES, dry_run=True)
        assert await allowed(freezing) == (role in ("operator", "admin"))
        if role == "operator":
            proposal = await bank.proposals.propose(ENTRIES, reason="A missed fee")
            assert proposal.proposed_by == subject
            assert not await allowed(bank.proposals.approve(proposal.id))
        if role == "approver":
            assert (await bank.proposals.approve(proposal.id)).status == "posted"
        with pytest.raises(errors.Unauthorized):
            await client(it, tokens.identity).days.get()
        await it.page.get_by_role("button", name="Sign out").click()
        await expect(it.page.get_by_role("heading", name="You are signed out")).to_be_visible()
        assert await it.keycloak.admin("GET", f"/users/{subject}/sessions") == []


async def no_role_gives_nothing_even_when_asked_for(it):
    await it.keycloak.add_user("newcomer")
    it.page.expected.append("status of 40[03]")
    await sign_in(it, "newcomer")
    await expect(it.page.get_by_role("alert")).to_contain_text("(newcomer) has no role")
    await it.page.get_by_role("link", name="Use another account").click()
    await expect(it.page.get_by_role("heading", name="You are signed out")).to_be_visible()
    begun = await it.page.request.get(f"{it.home}/sign-in", max_redirects=0)
    await it.page.goto(begun.headers["location"].replace("scope=openid", "scope=admin+openid"))
    assert parse_qs(urlsplit(it.page.url).query)["error"] == ["invalid_scope"]
    await expect(it.page.get_by_role("alert")).to_contain_text("provider refused")


async def a_session_and_a_program_outlive_a_change_of_key(it, program):
    admin = it.keycloak.admin
    await sign_in(it, "viewer")
    await expect(it.page.get_by_role("search")).to_be_visible()
    before = await tokens_of(it)
    kind = "org.keycloak.keys.KeyProvider"
    [old] = await admin("GET", f"/components?type={kind}&name=rsa-generated")
    new = {"name": "next", "providerId": "rsa-generated", "providerType": kind}
    await admin("POST", "/components", new | {"config": {"priority": ["200"]}})
    await admin("DELETE", f"/components/{old['id']}")
    # The services learn of the change from the first token that has the new key.
    scraper = await counterfoil(it.keycloak.variables("metrics-token"), "token")
    for call in (client(it, scraper).days.get, client(it, scraper).readmodel.book):
        assert not await allowed(call())
    headers = {"Authorization": f"Bearer {scraper}"}
    assert (await it.page.request.get(f"{it.home}/metrics", headers=headers)).ok
    with pytest.raises(errors.Unauthorized, match="unknown key"):
        await client(it, before.access).days.get()
    await program.days.get()
    await it.page.reload()
    await expect(it.page.get_by_role("search")).to_be_visible()
    after = await tokens_of(it)
    assert after.refresh != before.refresh
    await client(it, after.access).days.get()


async def counterfoil(variables, *arguments):
    env = os.environ | variables | {"no_proxy": "*"}
    command = await asyncio.create_subprocess_exec(
        COUNTERFOIL, *arguments, env=env, stdout=asyncio.subprocess.PIPE
    )
    printed, _ = await command.communicate()
    assert command.returncode == 0
    return printed.decode().strip()


async def sign_in(it, login):
    await it.page.goto(f"{it.home}/?from=mail")
    await it.page.get_by_role("link", name="Sign in").click()
    await it.page.fill("#username", login)
    await it.page.fill("#password", it.keycloak.password)
    await it.page.click("#kc-login")


async def tokens_of(it):
    """It takes both the browser's cookie and the database."""
    [cookie] = [c for c in await it.page.context.cookies() if "counterfoil-session" in c["name"]]
    secret = Secret(cookie["value"])
    query = "SELECT tokens FROM console_session WHERE id = $1"
    [(sealed,)] = await it.database.sql("readmodel", query, secret.id)
    return _opened(secret, sealed)


def client(it, token):
    limits = httpx.Limits(max_keepalive_connections=0)
    return AsyncClient(it.urls, token, http=httpx.AsyncClient(trust_env=False, limits=limits))


async def allowed(call):
    try:
        await call
    except errors.Forbidden:
        return False
    return True


@asynccontextmanager
async def serving(database, keycloak, urls):
    variables = keycloak.variables("readmodel").items()
    settings = {name.removeprefix("COUNTERFOIL_").lower(): value for name, value in variables}
    settings.setdefault("auth_jwks_file", None)
    async with in_process(database, *urls, urls=urls, **settings) as services:
        servers = [http_server(SimpleNamespace(api=services.apis[name])) for name in urls]
        for server, url in zip(servers, urls.values(), strict=True):
            server.config.port = urlsplit(url).port
        work = asyncio.gather(*(server.serve() for server in servers))
        await eventually(lambda: all(server.started for server in servers))
        try:
            yield
        finally:
            for server in servers:
                server.should_exit = True
            await work
