"""What commit 6574ecc allowed and today's code does not, and what must hold after the upgrade."""

from support.basics import eventually, every_item, new_id, ok, refusal
from support.paying import WAIT, soon
from support.releases import FLOAT, PAYEE

FROZEN, DATED, OVERDRAWN = (f"liability.customer.{name}.USD" for name in ("ice", "later", "minus"))
DOLLARS, SUSPENSE = "asset.float.bank.USD", "liability.suspense.USD"
IMPORTED = [f"liability.customer.{number}.CHF" for number in range(10000004, 10000130)]


def _payroll(bank):
    source = bank.ends["source"]
    row = f"{source},{PAYEE['account']},3.00,EUR,Payee One,payroll-1\n"
    return "source,destination,amount,currency,name,message id\n" + row


async def write(bank):
    codes = [{"code": code} for code in (FROZEN, DATED, DOLLARS, SUSPENSE, *IMPORTED)]
    accounts = [*codes, {"code": OVERDRAWN, "floor": "-50.00"}]
    ok(await bank.http["ledger"].post("/v1/accounts/batch", json={"accounts": accounts}))
    await bank.post("ledger", f"accounts/{SUSPENSE}/close")
    await bank.post("ledger", "transfers", debit=OVERDRAWN, credit=FROZEN, amount="50.00")
    await bank.post("ledger", f"accounts/{FROZEN}/freeze", reason="court order")
    dated = {"amount": "70.00", "effective_date": soon(days=900)[:10]}
    await bank.post("ledger", "transfers", debit=DOLLARS, credit=DATED, **dated)
    source = bank.ends["source"]
    await bank.post("ledger", "transfers", debit=source, credit=source, amount="1.00")
    for pair, rate in ((("EUR", "USD"), "1.2"), (("USD", "EUR"), "0.9")):
        currencies = {"source_currency": pair[0], "destination_currency": pair[1]}
        await bank.post("payments", "corridors", **currencies, fees=[])
        await bank.post("payments", "rates", **currencies, rate=rate, valid_until=soon(hours=1))
    bank.payroll = ok(
        await bank.http["payments"].post("/v1/files", content=_payroll(bank), headers=WAIT)
    )
    assert bank.payroll["status"] == "done"


async def check(bank):
    ledger, payments = bank.http["ledger"], bank.http["payments"]

    async def post(http, path, **body):
        return await http.post(f"/v1/{path}", json={"id": new_id(), **body}, headers=WAIT)

    other_sender = {
        "Authorization": f"Bearer {bank.stack.run('token', '--subject', 'other').stdout.strip()}"
    }
    before = ok(await ledger.get(f"/v1/accounts/{FLOAT}"))["version"]
    again = await payments.post("/v1/files", content=_payroll(bank), headers=WAIT | other_sender)
    assert (again.status_code, again.json()["id"]) == (200, bank.payroll["id"])
    assert ok(await ledger.get(f"/v1/accounts/{FLOAT}"))["version"] == before

    (freeze,) = ok(await ledger.get(f"/v1/accounts/{FROZEN}/freezes"))["items"]
    assert freeze["reason"] == "court order"
    assert ok(await post(ledger, f"accounts/{FROZEN}/unfreeze"))["status"] == "open"

    spent = await post(ledger, "transfers", debit=DATED, credit=FROZEN, amount="70.00")
    assert refusal(spent) == (422, "insufficient_funds")
    quote = await post(
        payments, "quotes", source=bank.ends["source"], destination=FROZEN, amount="1"
    )
    assert refusal(quote) == (422, "round_trip_gain")

    (reserve,) = ok(await ledger.get("/v1/reports/reserve?currency=USD"))["items"]
    assert reserve["deposits"] == "50.00"
    async with bank.stack.client("sandbox") as sandbox:
        stray = {"account": "99999999", "amount": "9.00", "currency": "USD"}
        ok(await sandbox.post("/v1/sandbox/bank/pay-in", json=stray))

    async def booked():
        return ok(await ledger.get(f"/v1/accounts/{SUSPENSE}"))["posted"] == "9.00"

    await eventually(booked)


async def check_numbers(bank):
    """No account that was opened since has the number of one that was imported."""
    accounts = await every_item(bank.http["ledger"], "/v1/accounts", prefix="liability.customer.1")
    numbers = [account["code"].split(".")[2] for account in accounts]
    assert len(numbers) == len(set(numbers))
