"""Work for a deployment that reaches every service, the bank's rail, an upload and the console."""

from types import SimpleNamespace

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from support.basics import new_id, ok
from support.books import code
from support.files import payroll
from support.outside import PAYEES
from support.traffic import Traffic, insist

# What the user adds to the settings of payments.
RAIL_SETTINGS = {"COUNTERFOIL_RAILS__BANK__BIC": BIC}
_WAIT = {"Prefer": "wait=50"}


async def move_money(client, kafka):
    """`client` gives a signed-in HTTP client for a service's name."""
    traffic = Traffic(SimpleNamespace(client=client))
    await traffic.open_accounts()
    payment = await traffic.pay(**_WAIT)
    assert payment["status"] == "completed"
    path = f"/v1/balances/{payment['source']}?min_version=2"
    assert (await insist(client("readmodel"), "GET", path))["version"] == 2

    bank, payee = Bank(Script()), {"rail": "bank", **PAYEES["bank"]}
    body = {"id": new_id(), "source": code("mina"), "amount": "1", "payee": payee}
    async with bank.running(kafka):
        payout = await insist(traffic.payments, "POST", "/v1/payments", json=body, headers=_WAIT)
    assert (payout["status"], bank.net()) == ("completed", {"EUR": -1})

    ok(await traffic.payments.post("/v1/files", content=payroll("1.00")))
    ok(await client("customers").post("/v1/customers", json={"id": new_id(), "name": "Mina Roy"}))
    return payment


async def read_console(browser, payment):
    """Each page is drawn from another service, at the address that the read model was given."""
    for path, words in {
        f"/payments/{payment['id']}": payment["reference"],
        f"/accounts/{payment['source']}": payment["source"],
        "/customers": "Mina Roy",
    }.items():
        page = await browser.get(path)
        assert page.status_code == 200 and words in page.text, (path, page.text)
    assert (await browser.get("/static/console.css")).status_code == 200
