"""The console in a real browser. A test fails if the page logs an error or asks another host."""

import re
import shutil
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from playwright.async_api import async_playwright, expect

from counterfoil.cli import tokens

expect.set_options(timeout=30_000)

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@asynccontextmanager
async def browsing():
    """A page. Add to `page.expected` a pattern for each console error that the test provokes."""
    chromium = shutil.which("chromium")
    which = {"executable_path": chromium} if chromium else {"channel": "chrome"}
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(args=_QUIET, **which)
        page = await browser.new_page(viewport={"width": 1280, "height": 900})
        page.expected, errors, hosts = [], [], set()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
        await browser.close()
    assert [e for e in errors if not any(re.search(p, e) for p in page.expected)] == []
    assert hosts <= {"127.0.0.1"}


async def sign_in(page, stack, path="/", scopes=tokens.SCOPES, subject="local"):
    """By a link, as the local stack prints one."""
    home = stack.status["urls"]["readmodel"]
    await page.context.clear_cookies()
    await page.goto(f"{home}/#token={tokens.sign(stack.data, scopes, subject)}")
    await expect(page.get_by_role("search")).to_be_visible()
    await page.goto(home + path)
