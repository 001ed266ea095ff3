"""The demo bank and the console's overview of it, in a real browser."""

import re
from pathlib import Path

from playwright.async_api import expect

from support.basics import eventually, every_item, ok
from support.books import Books
from support.console import sign_in


async def test_there_are_no_figures_without_signing_in(demo, page):
    for address in ("/", "/#token=forged"):
        await page.goto(demo.status["urls"]["readmodel"] + address)
        await expect(page.get_by_text("Sign in to see the book")).to_be_visible()
        await expect(page.locator("#counts")).to_be_hidden()
    await expect(page.get_by_role("alert")).to_contain_text("not valid")


async def test_the_demo_bank_moves_on_the_page(demo, page):
    await page.goto(re.search(r"Dashboard: (\S+)", demo.output)[1])
    await expect(page.locator("#customers")).to_have_text("24")
    await expect(page.locator("#freshness")).to_contain_text("Live")
    completed = page.locator("#payments-completed")
    await expect(completed).not_to_have_text("0")
    await expect(completed).not_to_have_text(await completed.inner_text())
    await expect(page.locator("#payments-chart path.s1")).to_be_visible()
    await expect(page.locator("#cover tr", has_text="EUR").locator(".good")).to_contain_text("%")
    await expect(page.locator("#cover tr", has_text="GBP")).to_contain_text("12,000.00")
    assert "token" not in page.url
    await expect(page.locator("#waiting")).to_contain_text(re.compile("[Ww]aiting for a person"))
    await expect(page.locator("#margin")).to_contain_text("business day")
    await page.get_by_role("link", name="GBP", exact=True).click()
    await page.get_by_role("link", name="Year").click()
    await expect(page.locator("#lending-chart svg")).to_have_accessible_name(
        re.compile(r"Loans [1-9][\d,]+\.\d\d")
    )
    await expect(page.locator("#payments-chart")).to_contain_text("each week")
    demo.verify()


async def test_the_demo_uses_every_rail(demo):
    wanted = {
        ("charge", "acquirer", "completed", False),
        ("payout", "bank", "completed", True),
        ("payout", "bank", "failed", True),
        ("incoming", "bank", "completed", False),
        ("return", "bank", "completed", True),
        ("loan_payout", None, "completed", False),
        ("loan_repayment", None, "completed", False),
    }

    async def all_have_happened():
        payments = await every_item(demo.client("payments"), "/v1/payments", limit=1000)
        return wanted <= {(p["kind"], p["rail"], p["status"], bool(p["price"])) for p in payments}

    await eventually(all_have_happened)
    reports = Path(demo.status["sandbox"]["sftp"]["folder"], "reports")
    report = (await eventually(lambda: list(reports.glob("*-salaries-*.xml"))))[0]
    assert "ACSC" in report.read_text()
    assert (demo.data / "logs/demo.log").read_text() == ""


async def test_a_large_amount_is_exact_and_a_shortfall_shows_on_a_phone(demo, page):
    await page.set_viewport_size({"width": 360, "height": 700})
    await sign_in(page, demo)
    books = Books(demo.client("ledger"))
    await books.open("asset.loan.1.KWD", "mina.KWD")
    ok(await books.transfer("asset.loan.1.KWD", "mina.KWD", "90071992547409931.001"))
    row = page.locator("#cover tr", has_text="KWD")
    await expect(row).to_contain_text("-90,071,992,547,409,931.001")
    await expect(row.locator(".bad")).to_have_text("0.00%, short")
    await expect(row.locator(".negative").last).to_have_text("-13,510,798,882,111,489.651")
    await page.get_by_role("link", name="KWD", exact=True).click()
    await expect(page.locator("#cover-chart")).to_contain_text("owe 90,071,992,547,409,931.001")
    assert await page.locator("html").evaluate("page => page.scrollWidth") <= 360


async def test_the_page_says_when_its_figures_are_old(demo, page):
    await sign_in(page, demo)
    await expect(page.locator("#freshness")).to_contain_text("Live")
    demo.live("services").suspend()
    try:
        await expect(page.locator("#freshness")).to_contain_text("these figures are old")
    finally:
        demo.live("services").resume()
    await expect(page.locator("#freshness")).to_contain_text("Live")


async def test_a_live_page_does_not_cut_signing_out_short(demo, page):
    async def answer_late(route):
        response = await route.fetch()
        await expect(page.locator("#freshness")).to_contain_text("Signed out")
        await route.fulfill(response=response)

    await sign_in(page, demo)
    await page.route("**/sign-out", answer_late)
    await page.get_by_role("button", name="Sign out").click()
    await expect(page).to_have_url(re.compile("/signed-out$"))
