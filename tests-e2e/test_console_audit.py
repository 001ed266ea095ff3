"""The audit trail, erasure and the API reference, in a browser and on the command line."""

import json

import pytest
from playwright.async_api import expect

from counterfoil.common.roles import ROLES
from support.console import sign_in
from support.local_stack import local_stack


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_stack(tmp_path_factory.mktemp("audit")) as stack:
        yield stack.up("--one-process")


def run(stack, *words):
    done = stack.run(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


async def test_a_customer_is_erased_and_the_trail_says_who_did_it(page, running):
    name = "<b>Quillfeather</b>"
    customer = run(running, "customers", "add", name, "--as", "clerk")
    reference, address = customer["reference"], f"/customers/{customer['id']}"
    account = run(running, "customers", "open", reference, "EUR")["code"]
    assert run(running, "customers", "list", "--name", "quill")["items"] == [customer]
    assert "--yes" in running.run("customers", "erase", reference).stderr
    assert "not closed" in running.run("customers", "erase", reference, "--yes").stderr

    erase = page.get_by_role("button", name="Erase personal data")
    await sign_in(page, running, address, ROLES["operator"])
    await expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    await expect(erase).to_have_count(0)
    await sign_in(page, running, address, subject="officer")
    await erase.click()
    for typed, said in (("yes", "to confirm."), (reference, "is erased")):
        await page.get_by_label(f"Type {reference}").fill(typed)
        await page.get_by_role("button", name="Erase for good").click()
        await expect(page.get_by_text(said)).to_be_visible()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Erased customer")

    await sign_in(page, running, "/audit", ROLES["viewer"])
    rows = page.locator("tbody tr")
    await expect(rows).to_contain_text(["Erased a", "Closed an", "Opened a", "Added a customer"])
    await page.get_by_label("Who").fill("officer")
    await page.get_by_label("What").select_option("controls")
    await page.get_by_role("button", name="Filter").click()
    await expect(rows).to_contain_text(["Closed an account"])
    await expect(rows).to_have_count(1)
    await page.get_by_role("link", name=account).click()
    await expect(page.get_by_role("main")).to_contain_text("Closed")

    assert run(running, "customers", "show", reference)["customer"]["erased_at"]
    logs = list(running.data.rglob("*.log"))
    assert logs
    assert [log for log in logs if b"Quillfeather" in log.read_bytes()] == []
    assert running.run("verify", "--wait", "30").returncode == 0


async def test_the_reference_has_every_part_and_no_dead_link(page, running):
    await sign_in(page, running, "/reference")
    for part, there in {
        "Ledger": "/v1/transfers",
        "Payments": "/v1/payments/{id}/refunds",
        "Customers": "/v1/customers/{id}/erasure",
        "Read model": "/v1/book",
        "Messages": "counterfoil.ledger.journal_posted.v1",
    }.items():
        await page.get_by_label("Parts").get_by_role("link", name=part).click()
        await expect(page.get_by_role("main")).to_contain_text(there)
        dead = await page.locator("a[href^='#']").evaluate_all(
            "links => links.map(a => a.hash.slice(1)).filter(id => !document.getElementById(id))"
        )
        assert dead == []
