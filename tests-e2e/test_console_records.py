"""Finding records in the console, reading them, and moving money, in a real browser."""

import re
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.async_api import expect

from counterfoil.cli import tokens
from counterfoil.client import AsyncClient, Client, NewFee, Outsider, Retries
from counterfoil.common.roles import ROLES
from counterfoil.readmodel.console.search.finding import find
from support.console import sign_in
from support.local_stack import local_stack

FLOAT = "asset.float.bank.EUR"
MARKUP = "<img src=x onerror=alert(1)>"
IBAN = "DE89370400440532013000"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_stack(tmp_path_factory.mktemp("records")) as stack:
        stack.up("--one-process", "--sandbox")
        with Client(stack.status["urls"], stack.token, http=httpx.Client(trust_env=False)) as bank:
            stack.bank, stack.home = bank, stack.status["urls"]["readmodel"]
            bank.accounts.open(FLOAT)
            yield stack


def holder(bank, name, currency="EUR"):
    """With 5,000.00, if it is in euros."""
    customer = bank.customers.create(name)
    account = bank.customers.open_account(customer.id, currency, wait=60)
    if currency == "EUR":
        bank.journals.transfer(FLOAT, account.code, "5000")
    return SimpleNamespace(
        customer=customer, id=account.id, code=account.code, number=account.account_number
    )


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def fill(page, **fields):
    for name, value in fields.items():
        await page.locator(f"[name={name}]:visible").fill(value)


async def press_twice(page, name):
    """A double click, and then the request again, as if its answer had been lost."""
    async with page.expect_request(lambda request: request.method == "POST") as sending:
        await button(page, name).dblclick()
    request = await sending.value
    headers = {"X-CSRF-Token": request.headers["x-csrf-token"]}
    again = await page.request.post(request.url, data=request.post_data, headers=headers)
    assert "said" in await again.json()


async def test_a_customer_is_added_given_an_account_frozen_and_erased(running, page):
    await sign_in(page, running, "/customers", ROLES["operator"])
    await button(page, "Add a customer").click()
    await fill(page.get_by_role("dialog"), name=MARKUP)
    await press_twice(page, "Add")
    await expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    (customer,) = running.bank.customers.search(name="onerror")
    await button(page, "Open an account").click()
    await fill(page, currency="eur")
    await press_twice(page, "Open")
    await page.get_by_role("link", name=re.compile(r"EUR \d{8}")).click()
    (account,) = running.bank.customers.accounts(customer.id)
    for verb, status in (("Freeze", "frozen"), ("Unfreeze", "open")):
        await button(page, verb).click()
        await fill(page, reason="Asked for")
        await button(page.get_by_role("dialog"), verb).click()
        await expect(page.locator("h1 .badge")).to_have_text(status.title())
        assert running.bank.accounts.get(account.code).status == status
    running.bank.customers.erase(customer.id, close_accounts=True)
    await page.reload()
    await page.get_by_role("link", name=f"{customer.reference} (erased)").click()
    await expect(page.get_by_text("were erased at")).to_be_visible()
    await expect(page.locator("main button")).to_have_count(0)
    assert list(running.bank.customers.search(name="onerror")) == []


async def test_a_payment_is_made_once_refunded_and_shown_in_the_books(running, page):
    bank = running.bank
    mina, omar = holder(bank, "Mina"), holder(bank, "Omar")
    await sign_in(page, running, f"/accounts/{mina.code}", ROLES["operator"])
    await page.get_by_role("link", name="Pay from this account").click()
    for amount, said in (("1,000", "write 1000 or 1.0000"), ("0.001", "the 2 decimals of EUR")):
        await fill(page, to=f"99-00-01 {omar.number}", amount=amount)
        await button(page, "Review").click()
        await expect(page.get_by_role("alert")).to_contain_text(said)
    await fill(page, amount="1.000,50")
    await button(page, "Review").click()
    await expect(page.get_by_role("link", name="Omar")).to_be_visible()
    confirmation = page.url
    await press_twice(page, "Pay 1,000.50 EUR")
    await expect(page.locator("h1")).to_have_text("1,000.50 EUR Completed")
    paid = page.url
    await page.goto(confirmation)
    assert (page.url, bank.accounts.get(mina.code).posted) == (paid, "3999.50")

    await button(page, "Refund").click()
    await fill(page, amount="0,50")
    await press_twice(page, "Send it back")
    await expect(page.locator("h1")).to_have_text("0.50 EUR Completed")
    assert bank.accounts.get(mina.code).posted == "4000.00"
    await page.goto(paid)
    reference = (await page.title()).split()[0]
    await page.get_by_role("link", name="Journal", exact=True).click()
    await expect(page.get_by_role("link", name=reference)).to_be_visible()
    await expect(page.locator("tfoot")).to_have_text("Total in EUR1,000.50 EUR1,000.50 EUR")
    await page.get_by_role("link", name="Mina").click()
    await expect(page.get_by_role("link", name=re.compile("^PAY-"))).to_have_count(2)
    await page.get_by_role("link", name=f"EUR {mina.number}").click()
    balances = ["4,000.00", "4,000.00", "3,999.50", "5,000.00"]
    await expect(page.locator("#statement tbody td:last-child")).to_have_text(balances)
    for name, inside in (("Download CSV", "3999.50"), ("Download camt.053", "camt.053")):
        async with page.expect_download() as download:
            await button(page, name).click()
        assert inside in Path(await (await download.value).path()).read_text()
    await page.goto(f"{running.home}/journals?account={mina.number}&min=1 000,5&max=2000")
    await expect(page.locator("tbody .lead")).to_have_text(["1,000.50 EUR"])


async def test_a_payout_is_priced_confirmed_and_followed_to_its_end(running, page):
    bank, until = running.bank, datetime.now(UTC) + timedelta(hours=1)
    lea = holder(bank, "Lea")
    for code in ("asset.float.bank.GBP", "equity.capital.GBP"):
        bank.accounts.open(code)
    bank.journals.transfer("asset.float.bank.GBP", "equity.capital.GBP", "1000")
    fee = NewFee("revenue.fee.abroad.EUR", fixed="0.50", percent="1.5")
    bank.corridors.set("EUR", "GBP", rail="bank", fees=[fee])
    bank.rates.set("EUR", "GBP", "0.8567", valid_until=until)
    await sign_in(page, running, f"/payments/new?way=outside&source={lea.code}", ROLES["operator"])
    await fill(page, amount="100.10", name="Anna", account=IBAN, currency="gbp")
    await press_twice(page, "Review")
    lines = ["100.10 EUR", "- 2.00 EUR", "- 0.01 EUR", "= 98.09 EUR", "x 0.8567", "= 84.03 GBP"]
    signs = str.maketrans("-x", "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}")
    await expect(page.locator(".sum .number")).to_have_text([s.translate(signs) for s in lines])
    await expect(page.get_by_text("Rounded from 84.033703")).to_be_visible()
    await expect(page.get_by_text(IBAN)).to_be_visible()
    assert bank.accounts.get(lea.code).held == "100.10"
    await press_twice(page, "Pay 100.10 EUR")
    await expect(page.locator("h1")).to_have_text("100.10 EUR Completed")
    answer = page.locator(".timeline li", has_text="The bank reported its status").last
    await answer.get_by_text("The message").click()
    await expect(answer.locator("pre")).to_contain_text("TxSts>ACSC")
    assert bank.accounts.get(lea.code).available == "4899.90"

    later = bank.payments.pay(lea.code, Outsider("bank", IBAN, "Anna"), "1", execute_at=until)
    await sign_in(page, running, f"/payments/{later.id}", ROLES["viewer"])
    await expect(page.get_by_text("It is scheduled")).to_be_visible()
    await expect(page.locator("main button")).to_have_count(0)
    await sign_in(page, running, f"/payments/{later.id}", ROLES["operator"])
    await button(page, "Cancel payment").click()
    await button(page, "Stop the payment").click()
    await expect(page.locator("h1")).to_have_text("1.00 EUR Cancelled")


async def test_a_plain_payout_is_confirmed_and_leaves_once_whatever_goes_wrong(running, page):
    bank, ana = running.bank, holder(running.bank, "Ana")
    await sign_in(page, running, f"/payments/new?way=outside&source={ana.code}", ROLES["operator"])
    await fill(page, amount="9000", name=MARKUP, account=IBAN)
    await button(page, "Review").click()
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text(MARKUP)
    await button(page, "Pay 9,000.00 EUR").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("not enough money")
    await page.keyboard.press("Escape")
    await fill(page, amount="40")
    await button(page, "Review").click()

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    page.expected += ["ERR_FAILED", "403"]
    await page.route("**/outside/confirm", lose_the_answer, times=1)
    await button(page, "Pay 40.00 EUR").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("may or may not have happened")
    await page.context.clear_cookies()
    await button(page, "Pay 40.00 EUR").click()
    await expect(dialog.get_by_role("alert")).to_contain_text(re.compile("signed out.*may not"))
    token = tokens.sign(running.data, ROLES["operator"], "local")
    await page.request.post(f"{running.home}/sign-in/link", headers={"X-Token": token})
    await button(page, "Pay 40.00 EUR").click()
    await expect(page.locator("h1")).to_have_text("40.00 EUR Completed")
    assert bank.accounts.get(ana.code).posted == "4960.00"
    await page.get_by_role("link", name="Ana", exact=True).click()
    await page.get_by_role("link", name="Ana", exact=True).first.click()
    await expect(page.locator("tr:has(.lead) .badge")).to_have_text(["Completed", "Failed"])


async def test_a_fee_on_top_is_shown_before_a_payment_is_confirmed(running, page):
    bank, ida, uma = running.bank, holder(running.bank, "Ida"), holder(running.bank, "Uma")
    ours = bank.customers.holders([uma.code])[0].iban
    dialog, sums = page.get_by_role("dialog"), page.locator(".sum .number")

    def charge(fixed, rail, **more):
        fees = [NewFee("revenue.fee.plain.EUR", fixed=fixed)] if fixed else []
        bank.corridors.set("EUR", "EUR", rail=rail, fees=fees, **more)

    async def review(account):
        await page.keyboard.press("Escape")
        await fill(page, amount="40", name="Anna", account=account)
        await button(page, "Review").click()

    await sign_in(page, running, f"/payments/new?way=outside&source={ida.code}", ROLES["operator"])
    try:
        charge("1", "bank", enabled=False)
        await review(IBAN)
        await expect(page.get_by_role("alert")).to_contain_text("by bank is closed")
        await review(ours)
        await expect(dialog).to_contain_text(re.compile("within the bank.*no fee", re.S))
        charge("1", "bank")
        await review(IBAN)
        await expect(sums).to_contain_text(["41.00 EUR", "1.00 EUR", "40.00 EUR"])
        charge("2", "bank")
        await button(page, "Pay 41.00 EUR").click()
        await expect(dialog.get_by_role("alert")).to_contain_text("fee has changed")
        await review(IBAN)
        await button(page, "Pay 42.00 EUR").click()
        await expect(page.locator("h1")).to_have_text("40.00 EUR Completed")
        await expect(sums).to_contain_text(["42.00 EUR", "2.00 EUR", "40.00 EUR"])

        charge("0.25", None)
        await page.goto(f"{running.home}/payments/new?source={ida.code}&destination={uma.code}")
        await fill(page, amount="10")
        await button(page, "Review").click()
        await button(page, "Pay 10.25 EUR").click()
        await expect(page.locator("h1")).to_have_text("10.00 EUR Completed")
        assert bank.accounts.get(ida.code).posted == "4947.75"
    finally:
        # The other tests share this bank.
        charge(None, "bank")
        charge(None, None)


async def test_a_refund_in_doubt_cannot_be_changed(running, page):
    bank = running.bank
    eva, max = holder(bank, "Eva"), holder(bank, "Max")
    paid = bank.payments.pay(eva.code, max.code, "10", wait=60)
    await sign_in(page, running, f"/payments/{paid.id}", ROLES["operator"])
    page.expected.append("ERR_FAILED")
    await page.route("**/refund", lambda route: route.abort(), times=1)
    await button(page, "Refund").click()
    await fill(page, amount="11")
    for said, locked in (("may or may not", True), ("10.00 EUR of PAY", False)):
        await button(page, "Send it back").click()
        await expect(page.get_by_role("alert")).to_contain_text(said)
        await expect(page.locator("[name=amount]")).to_have_js_property("inert", locked)


async def test_a_payment_file_is_shown_with_outsiders_names_to_operators_only(running, page):
    kim = holder(running.bank, "Kim")
    rows = f"source,destination,amount,currency,name\n{kim.number},{IBAN},12.50,EUR,{MARKUP}\n"
    file = running.bank.files.send(rows.encode(), wait=0)
    await sign_in(page, running, "/audit?kind=files", ROLES["viewer"])
    await page.locator(f"[href='/files/{file.id}']").click()
    await expect(page.locator("td.party")).to_have_text(["Kim", "Outside the bank"])
    await sign_in(page, running, "/files", ROLES["operator"])
    await page.get_by_role("row", name="12.50 EUR").get_by_role("link").click()
    await expect(page.locator("td.party")).to_have_text(["Kim", MARKUP])
    report = await page.request.get(f"{page.url}/report")
    assert "CstmrPmtStsRpt" in await report.text()


async def test_one_box_finds_each_record(running, page):
    bank = running.bank
    zoe, jan = holder(bank, "Zoë Müller"), holder(bank, "Jan Mullerova")
    paid = bank.payments.pay(zoe.code, jan.code, "1", metadata={"reference": "Order 7"}, wait=60)
    short = bank.payments.pay(zoe.code, jan.code, "9000", wait=60)
    payee = Outsider("bank", IBAN, "Anna", end_to_end_id="Inv-42")
    out = bank.payments.pay(zoe.code, payee, "1", wait=60)
    bank.corridors.set("EUR", "EUR")
    quote = bank.quotes.create(zoe.code, jan.code, "2", wait=60)
    hold, iban = bank.holds.place(zoe.code, "3"), bank.customers.holders([zoe.code])[0].iban
    await sign_in(page, running, scopes=ROLES["viewer"])
    for address, texts in {
        f"/customers/{zoe.customer.id}": (
            *(zoe.customer.id.upper(), zoe.customer.reference.upper(), " zoë  MÜLLER\u200b"),
        ),
        f"/accounts/{zoe.code}": (
            *(zoe.code.lower(), zoe.id, zoe.number, f"99-00-01 {zoe.number}", hold.id),
            re.sub("(....)", r"\1 ", iban.lower()),
        ),
        f"/payments/{paid.id}": (paid.id.replace("-", ""), paid.reference.lower(), "Order 7"),
        f"/payments/{short.id}": (short.steps[0].id,),
        f"/payments/{out.id}": ("INV-42", *(step.id for step in out.steps[1:3])),
        f"/payments/quotes/{quote.id}": (quote.id, quote.hold),
        f"/journals/{paid.journals[0]}": (paid.journals[0],),
    }.items():
        for text in texts:
            found = await page.request.get(f"{running.home}/search", params={"q": text})
            assert (found.status, found.url) == (200, running.home + address), text
    for text, names in (
        ("ulle", ["Jan Mullerova", "Zoë Müller"]),
        (zoe.code[:-2], [zoe.code]),
        ("%' <b>\\", []),
    ):
        await page.get_by_role("searchbox").fill(text)
        await page.keyboard.press("Enter")
        await expect(page.locator("h1")).to_contain_text(text)
        await expect(page.locator(".hits a")).to_have_text(names)
        await expect(page.locator("main .problem")).to_have_count(0)
    await page.goto(f"{running.home}/payments/{short.id}")
    await expect(page.locator(".standing")).to_contain_text("There was not enough money")


async def test_a_search_says_what_it_could_not_reach(running):
    ivo = holder(running.bank, "Ivo")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = running.status["urls"] | {"payments": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        options = {"retries": Retries(attempts=1), "http": httpx.AsyncClient(trust_env=False)}
        async with AsyncClient(urls, running.token, **options) as bank:
            by_name, by_id = await find(bank, "Ivo"), await find(bank, ivo.customer.id)
    assert (list(by_name.failures), len(by_name.hits), by_name.only()) == (["payments"], 1, None)
    assert by_id.only().address == f"/customers/{ivo.customer.id}"
