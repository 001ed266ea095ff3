"""The console's work queues and reports, in a real browser, on a bank that starts empty."""

import csv
import html
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from counterfoil.common.bus import dead_letters
from counterfoil.common.database import open_pool
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Record
from counterfoil.common.roles import ROLES
from support.basics import eventually, every_item, new_id, ok
from support.books import Books, code, journal, transfer
from support.console import sign_in
from support.local_stack import local_stack
from support.reconciling import IBAN, Line, Reconciling, camt

MARKUP = "<b>Rent</b> & 'fees'"


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    home = tmp_path_factory.mktemp("queues")
    with local_stack(home, COUNTERFOIL_RAILS__BANK__PAUSES="[0.1]") as stack:
        yield stack.up("--sandbox", "--one-process")


@pytest.fixture
def books(bank):
    return Books(bank.client("ledger"))


async def as_role(page, bank, role, path):
    await sign_in(page, bank, path, scopes=ROLES[role], subject=role)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def act(page, opener, submit, *, choose=None, twice=False, **fields):
    """Open a dialog, fill it in and send it."""
    await button(page, opener).first.click()
    dialog = page.get_by_role("dialog")
    if choose:
        await dialog.get_by_label(choose).check()
    for name, value in fields.items():
        await dialog.locator(f"[name={name}]").fill(value)
    await button(dialog, submit).click(click_count=2 if twice else 1)


async def says(page, text):
    await expect(page.locator("#notice")).to_contain_text(text)


async def refuses(page, text):
    await expect(page.locator(".problem:not(:empty)")).to_contain_text(text)


async def has(books, name, balance):
    return await books.balances(name) == [balance]


async def test_each_page_is_civil_with_no_data_and_fits_a_phone(bank, page):
    await page.set_viewport_size({"width": 360, "height": 700})
    await as_role(page, bank, "operator", "/")
    for path, text in {
        "/parked": "No payment is parked",
        "/dead-letters": "No dead letter is waiting",
        "/reconciliation": "No statement has been loaded",
        "/reconciliation/breaks": "No break is open",
        "/reconciliation/matches": "No suggestion is waiting",
        "/reconciliation/breaks?reference=soon": "such as BRK-000012",
        "/approvals?show=decided": "No journal has been decided",
        "/reports": "Nothing is closed",
        "/reports/trial-balance": "Nothing is booked",
        "/reports/interest-margin?from=2030-01-02&to=2030-01-01": "must not be after",
    }.items():
        await page.goto(bank.status["urls"]["readmodel"] + path)
        await expect(page.get_by_role("main")).to_contain_text(text)
        assert await page.locator("html").evaluate("page => page.scrollWidth") <= 360, path


async def test_each_page_says_so_when_its_service_refuses(bank, page):
    await sign_in(page, bank, scopes=["readmodel:read"])
    lists = ("", "/breaks", "/matches", "/statements")
    paths = ["/parked", "/approvals", "/reports", "/reports/reserve"]
    for path in paths + [f"/reconciliation{each}" for each in lists]:
        await page.goto(bank.status["urls"]["readmodel"] + path)
        await refuses(page, "Your role does not allow this")


async def parked_for_frozen(bank, books, number, amount):
    """Money comes in by the bank for an account that is frozen."""
    await books.open(f"{number}.USD")
    ok(await books.control("freeze", f"{number}.USD"))
    money = {"account": number, "amount": amount, "currency": "USD"}
    key = ok(await bank.client("sandbox").post("/v1/sandbox/bank/pay-in", json=money))["key"]
    parked = {"known_as": key, "status": "needs_attention"}
    payments = bank.client("payments")
    (payment,) = await eventually(lambda: every_item(payments, "/v1/payments", **parked))
    return payment


async def test_a_parked_payment_is_replayed_once_its_account_is_mended(bank, books, page):
    payments = bank.client("payments")
    await books.open("mina", "omar", "lena", "lena.USD")
    for number, amount in (("00000011", "10.00"), ("00000012", "20.00")):
        await parked_for_frozen(bank, books, number, amount)
    await books.open("asset.float.bank.USD")
    money = {"account": "00000003", "amount": "30.00", "currency": "USD"}
    ok(await bank.client("sandbox").post("/v1/sandbox/bank/pay-in", json=money))

    async def all_are_parked():
        return len(await every_item(payments, "/v1/payments", status="needs_attention")) == 3

    await eventually(all_are_parked)
    await as_role(page, bank, "viewer", "/parked")
    await expect(page.get_by_role("heading", name="Money in suspense")).to_have_count(3)
    await expect(button(page, "Replay")).to_have_count(0)

    await as_role(page, bank, "operator", "/parked")
    await act(page, "Replay", "Replay payment")
    await refuses(page, "still stuck")
    await books.open("00000003.USD")
    await button(page, "Replay payment").click()
    await says(page, "was replayed")
    await eventually(lambda: has(books, "00000003.USD", "30.00"))
    move = {"choose": "Use another account", "account": "revenue.fees.EUR", "reason": "Hers"}
    await act(page, "Resolve", "Resolve payment", **move)
    await refuses(page, "takes an admin")
    await page.keyboard.press("Escape")
    await act(
        page, "Resolve", "Resolve payment", twice=True, **move | {"account": code("lena.USD")}
    )
    await says(page, "Resolved")
    await eventually(lambda: has(books, "lena.USD", "20.00"))
    await act(page, "Replay all", "Replay all")
    await says(page, "Replayed 1 payment.")


async def test_parked_money_is_sent_back_or_left_in_suspense(bank, books, page):
    await as_role(page, bank, "operator", "/parked")
    for choice, standing in (("Send it back", "goes back"), ("Leave it", "a manual journal")):
        incoming = await parked_for_frozen(bank, books, "00000013", "1.00")
        await page.goto(f"{bank.status['urls']['readmodel']}/payments/{incoming['id']}")
        await act(page, "Resolve", "Resolve payment", choose=choice, reason="Frozen for good")
        await expect(page.locator(".standing")).to_contain_text(standing)
        await expect(button(page, "Refund")).to_have_count(0)


async def test_a_payout_that_got_no_answer_is_decided_on_its_own_page(bank, books, page):
    await books.open("float.GBP", "sami.GBP")
    ok(await books.transfer("float.GBP", "sami.GBP", "9.00"))
    ok(await bank.client("sandbox").post("/v1/sandbox/bank/script", json={"usual": "down"}))
    payee = {"rail": "bank", "account": IBAN, "name": "Sami", "customer_name": "Sami"}
    payout = {"id": new_id(), "source": code("sami.GBP"), "amount": "4.00", "payee": payee}
    patient = {"Prefer": "wait=60"}
    made = ok(await bank.client("payments").post("/v1/payments", json=payout, headers=patient))
    assert (made["code"], await books.balances("sami.GBP")) == ("outcome_unknown", ["5.00"])
    await as_role(page, bank, "operator", "/parked?cause=outcome_unknown")
    await page.get_by_role("link", name=made["reference"]).click()
    await page.wait_for_url("**/payments/*")
    await act(page, "Resolve", "Resolve payment", choose="did not carry it", reason="By phone")
    await says(page, "Resolved")
    await eventually(lambda: has(books, "sami.GBP", "9.00"))


async def test_a_cover_that_has_not_come_is_confirmed_on_its_own_page(bank, books, page):
    await books.open("00000004.CHF")
    money = {"account": "00000004", "amount": "8.00", "currency": "CHF", "kind": "cover"}
    key = ok(await bank.client("sandbox").post("/v1/sandbox/bank/pay-in", json=money))["key"]
    (cover,) = await every_item(bank.client("payments"), "/v1/payments", known_as=key)
    await as_role(page, bank, "operator", f"/payments/{cover['id']}")
    await expect(page.locator(".standing")).to_contain_text("has not settled")
    await expect(button(page, "Replay")).to_have_count(0)
    await act(page, "Resolve", "Resolve payment", choose="The money came", reason="On statement")
    await says(page, "Resolved")
    await eventually(lambda: has(books, "00000004.CHF", "8.00"))


async def test_dead_letters_are_replayed_and_one_that_still_fails_is_discarded(bank, books, page):
    await books.open("asset.cash.EUR", "noor")
    headers = [("ce_type", b"counterfoil.ledger.post_transfer.v1")]
    commands = [json.dumps(transfer("asset.cash.EUR", "noor", each)) for each in ("1", "2")]
    async with open_pool(bank.status["databases"]["ledger"], "ledger") as pool:
        for value in (commands[0], MARKUP, commands[1]):
            record = Record("ledger.commands.cards", None, value.encode(), headers)
            await dead_letters.park(pool, topics.LEDGER.group, record, "a fault since mended")
    await as_role(page, bank, "operator", "/dead-letters")
    await act(page, "Replay", "Replay message", twice=True)
    await says(page, "has been handled")
    assert await books.balances("noor") == ["1.00"]
    await act(page, "Replay all", "Replay all")
    await says(page, "1 dead letter replayed, and 1 still fails.")
    assert await books.balances("noor") == ["3.00"]
    await page.get_by_text("Show the message").click()
    await expect(page.locator("pre")).to_have_text(MARKUP)
    await act(page, "Discard", "Discard message")
    await expect(page.get_by_text("No dead letter is waiting")).to_be_visible()
    await page.get_by_role("link", name="Discarded").click()
    await expect(page.get_by_text("discarded by operator")).to_be_visible()


async def upload(page, content, account=""):
    await page.reload()
    await button(page, "Upload a statement").click()
    file = {"name": "march.xml", "mimeType": "text/xml", "buffer": content}
    await page.get_by_role("dialog").locator("[name=file]").set_input_files(file)
    await page.get_by_label("Float account").select_option(account)
    await button(page, "Upload and match").click()


async def test_a_statement_is_uploaded_and_its_breaks_are_worked(bank, books, page):
    desk = Reconciling(SimpleNamespace(payments=bank.client("payments"), ledger=books.http))
    # With two floats in euros, an upload must say which one it is for.
    await books.open("float", "asset.float.acquirer.EUR", "equity.capital.EUR", floor=None)
    await desk.book(Line(2, "1000.00", "INV-1"), Line(3, "70.00"), Line(4, "5"), Line(5, "6"))
    theirs = [Line(2, "1000.00", "INV-1"), Line(20, "70.00"), Line(21, "11.00"), Line(22, "-4.00")]
    statement = camt(1, 31, "0", theirs)
    await as_role(page, bank, "operator", "/reconciliation")
    await upload(page, statement[:-40])
    await refuses(page, "XML")
    await upload(page, statement)
    await refuses(page, "choose its float account")
    await page.get_by_label("Float account").select_option(code("float"))
    await button(page, "Upload and match").click()
    await says(page, "Loaded 1 statement with 4 lines. Matched 1 line with 1 entry. 6 breaks")

    async def open_break(difference):
        await page.goto(bank.status["urls"]["readmodel"] + "/reconciliation/breaks")
        amount = page.get_by_role("cell", name=f"{difference} EUR", exact=True)
        await page.get_by_role("row").filter(has=amount).get_by_role("link").click()

    await open_break("70.00")
    await act(page, "Assign", "Save")
    await expect(page.locator("#owner")).to_have_text("operator")
    await act(page, "Match", "Match them", twice=True, reason="Paid in late")
    await expect(page.locator("#status")).to_have_text("Resolved")
    await open_break("11.00")
    await page.get_by_text("several smaller items").click()
    await page.get_by_label("5.00 on").check()
    await page.locator("details [name=reason]").fill("Paid in together")
    await button(page, "Match the chosen items").click()
    await refuses(page, "by 6.00")
    await page.get_by_label("6.00 on").check()
    await button(page, "Match the chosen items").click()
    await says(page, "Matched")
    await open_break("-4.00")
    await page.get_by_role("link", name="Propose a journal").click()
    await expect(page.locator("[name=credit_1]")).to_have_value("4.00")
    await page.go_back()
    await act(page, "Resolve", "Resolve break", choose="Accept the difference", reason="Charges")
    await says(page, "is resolved")
    assert (await desk.proof())["accepted"] == "-4.00"

    await page.get_by_role("link", name="Reconciliation").click()
    await expect(page.get_by_text("Reconciled", exact=True)).to_be_visible()
    await expect(page.get_by_role("row", name="Balance at the bank")).to_contain_text("1,077.00")
    await page.get_by_role("link", name="Statements").click()
    await act(page, "Withdraw", "Withdraw statement", reason="The wrong month")
    await expect(page.get_by_text("No statement has been loaded")).to_be_visible()


async def test_suggestions_are_confirmed_as_shown_and_a_match_is_undone(bank, books, page):
    desk = Reconciling(SimpleNamespace(payments=bank.client("payments"), ledger=books.http))
    float, console = code("float.SEK"), bank.status["urls"]["readmodel"]
    await books.open(float, "equity.capital.SEK", floor=None)
    await desk.book(*(Line(2, f"{amount}.00", currency="SEK") for amount in range(1, 8)))

    async def suggest(on, opening, *amounts):
        lines = [Line(on, amount, text=html.escape(MARKUP)) for amount in amounts]
        await desk.load(camt(1 if on == 2 else on, on, opening, lines, currency="SEK"))
        await desk.run()

    await suggest(2, "0", "1.00", "2.00", "3.00", "4.00")
    await as_role(page, bank, "operator", "/")
    await page.get_by_role("link", name="4 match suggestions").click()
    await expect(page.get_by_text(MARKUP)).to_have_count(4)
    await button(page.get_by_role("row", name="1.00 SEK"), "Confirm").click()
    await says(page, "Confirmed 1 suggestion.")
    await act(page, "Undo", "Undo match", reason="A stranger's")
    await says(page, "undone")
    await expect(button(page, "Confirm these 2")).to_be_visible()
    await suggest(3, "10", "5.00", "6.00")
    await button(page, "Confirm these 2").dblclick()
    await says(page, "Confirmed 2 suggestions.")
    assert (await desk.proof(float))["suggestions"] == 2

    await page.goto(console + "/reconciliation")
    await suggest(4, "21", "7.00")
    await act(page, "Confirm all", "Confirm 2")
    await expect(page.get_by_text("wait for confirmation: 1.")).to_be_visible()

    await page.goto(f"{console}/reconciliation/matches?status=matched&account={float}")
    await act(page, "Undo", "Undo match", reason="Confirmed in haste")
    await says(page, "undone")
    assert len(await desk.matches(account=float, status="matched")) == 4

    # Saving other settings does not make the IBAN that a statement gave a person's own.
    await page.goto(f"{console}/reconciliation/settings/{float}")
    await page.locator("[name=auto_confirm]").select_option("yes")
    await button(page, "Save").click()
    await says(page, "Saved")
    for each in await every_item(desk.http, "/v1/statements", account=float):
        ok(await desk.post(f"statements/{each['id']}/withdraw", id=new_id(), reason="A test"))
    proof = await desk.proof(float)
    assert (proof["auto_confirm"], proof["identifiers"]) == (True, [])


async def test_a_csv_statement_is_loaded_once_its_profile_is_set(bank, books, page):
    await books.open("float.CHF")
    content = b"Date,Amount,Text\n01/02/2024,5.00,In\n03/02/2024,-2.00,Out\n"
    await as_role(page, bank, "operator", "/reconciliation")
    await upload(page, content, code("float.CHF"))
    await refuses(page, "under the float account's Settings")
    await page.keyboard.press("Escape")
    await page.get_by_role("row", name=code("float.CHF")).get_by_text("Settings").click()
    await page.get_by_label("Dates").select_option("dmy")
    await page.get_by_text("Columns", exact=True).click()
    await page.get_by_label("Description column").fill("-")
    await button(page, "Save").click()
    await says(page, "Saved")
    await upload(page, content, code("float.CHF"))
    await says(page, "Loaded 1 statement with 2 lines")
    saved = ok(await bank.client("payments").get(f"/v1/reconciliations/{code('float.CHF')}"))
    assert (saved["first_day"], saved["last_day"]) == ("2024-02-01", "2024-02-03")
    assert saved["profile"]["columns"] == {"description": None}


async def test_a_journal_is_proposed_by_one_person_and_approved_once_by_another(bank, books, page):
    rent, fees, cash = "expense.rent.GBP", "expense.fees.GBP", "asset.cash.GBP"
    await books.open(rent, fees, cash, floor=None)
    await sign_in(page, bank, "/approvals/new", subject="proposer")
    await page.get_by_label("Reason").fill(MARKUP)
    for _ in range(2):
        await button(page, "Add a line").click()
    typed = {"account_1": rent, "debit_1": "1200", "account_3": fees, "debit_3": "0.505"}
    for name, text in (typed | {"account_4": cash, "credit_4": "1200.50"}).items():
        await page.locator(f"[name={name}]").fill(text)
    await expect(page.locator("#balance")).to_have_text("Debits exceed credits by 0.005 GBP.")
    await button(page, "Propose").click()
    await refuses(page, "decimal")
    await page.locator("[name=debit_3]").fill("0,50")
    await page.locator("[name=debit_1]").fill("1.200")
    await button(page, "Propose").click()
    await refuses(page, "two ways")
    await page.locator("[name=debit_1]").fill("1,200.00")
    await button(page, "Propose").dblclick()
    await expect(page.get_by_text("so you cannot approve it")).to_be_visible()
    await expect(button(page, "Approve")).to_have_count(0)

    await as_role(page, bank, "approver", "/approvals")
    await page.get_by_role("link", name=MARKUP).click()
    await expect(page.get_by_role("row", name="Total")).to_contain_text("1,200.50 GBP")
    await act(page, "Approve", "Approve and post", twice=True)
    await says(page, "The journal is posted")
    assert await books.balances(rent, fees, cash) == ["1200.00", "0.50", "-1200.50"]
    assert len(await every_item(books.http, "/v1/proposals")) == 1
    await page.goto(bank.status["urls"]["readmodel"] + "/approvals?show=decided")
    await expect(page.get_by_role("row", name=MARKUP)).to_contain_text("Posted")

    (proposal,) = await every_item(books.http, "/v1/proposals")
    await as_role(page, bank, "operator", f"/journals/{proposal['journal']}")
    await page.get_by_role("link", name="Propose a reversal").click()
    await page.get_by_label("Reason").fill("The wrong month")
    await button(page, "Propose").click()
    await expect(page.get_by_role("row", name=cash).get_by_role("cell").nth(1)).to_have_text(
        "1,200.50 GBP"
    )
    await act(page, "Withdraw", "Withdraw proposal")
    await says(page, "Withdrawn")


async def test_a_second_correction_of_a_break_is_refused_in_the_console(bank, books, page):
    desk = Reconciling(SimpleNamespace(payments=bank.client("payments"), ledger=books.http))
    float, charges = code("float.NOK"), "expense.charges.NOK"
    await books.open(float, charges, floor=None)
    await desk.load(camt(1, 9, "0", [Line(2, "-4.00")], currency="NOK"))
    await desk.run()
    (case,) = await desk.breaks(account=float)
    terms = {"reason": "Charges", "metadata": {"reference": case["reference"]}}
    await as_role(page, bank, "approver", "/")
    for shows, text in ((says, "The journal is posted"), (refuses, "is resolved already")):
        body = journal(f"debit {charges} 4", f"credit {float} 4", **terms)
        id = ok(await books.http.post("/v1/proposals", json=body))["id"]
        await page.goto(f"{bank.status['urls']['readmodel']}/approvals/{id}")
        await act(page, "Approve", "Approve and post")
        await shows(page, text)
    assert await books.balances(float) == ["-4.00"]


async def test_reports_are_read_and_downloaded_and_a_period_is_closed(bank, books, page):
    large = "90071992547409931.001"
    await books.open("asset.float.bank.KWD", "revenue.fees.KWD")
    day = {"effective_date": "2024-05-01"}
    ok(await books.transfer("asset.float.bank.KWD", "revenue.fees.KWD", large, **day))
    await sign_in(page, bank, "/reports")
    await act(page, "Close a period", "Close the period", through="2024-05-31")
    await says(page, "closed through 2024-05-31")
    reports = bank.status["urls"]["readmodel"] + "/reports"
    for name, row in {
        "float-cover": "KWD",
        "fx-exposure": "KWD",
        "profit-and-loss": "Profit for the period",
        "trial-balance": "Total",
        "balance-sheet": "Total liabilities and equity",
    }.items():
        await page.goto(f"{reports}/{name}?currency=KWD&on=2024-05-31&to=2024-05-31")
        await expect(page.get_by_role("row", name=row)).to_contain_text("992,547,409,931.001")
        await expect(page.get_by_text("the figures are final")).to_be_visible()
    async with page.expect_download() as started:
        await page.get_by_role("link", name="Download CSV").click()
    download = await started.value
    assert download.suggested_filename == "balance-sheet-KWD-2024-05-31.csv"
    rows = csv.DictReader(Path(await download.path()).read_text("utf-8-sig").splitlines())
    assert {row["heading"]: row["amount"] for row in rows}["asset.float.bank.KWD"] == large
    await page.goto(reports)
    await act(page, "Reopen", "Reopen the period", since="2024-05-01", reason="A late invoice")
    await expect(page.get_by_role("row", name="A late invoice")).to_contain_text("2024-04-30")
