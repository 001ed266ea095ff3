"""The payer in a pacs.008 is the account's holder, whatever name came with the request."""

import re
from uuid import uuid4

import pytest

from counterfoil.common import restores
from counterfoil.common.database import connected
from counterfoil.common.messages import topics
from support.bank_rail import MINA, WURTH, bank_line, transfer, transfers
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.files import group, pain, upload
from support.files import transfer as file_line
from support.paying import soon

NAMELESS = WURTH | {"customer_name": None}
TYPED = WURTH | {"customer_name": "Somebody Else"}
# It has a number of the customers service's form, but was opened in the ledger alone.
IMPORTED = "77777777"


@pytest.fixture
async def line(database):
    async with bank_line(database) as line:
        yield line


def payers(line):
    return [re.search(r"<Dbtr><Nm>(.*?)</Nm>", r.value.decode())[1] for r in line.sent]


async def pay(line, source, payee, **more):
    return await line.post("payments", source=source, amount="1", payee=payee, **more)


async def rename(line, name):
    ok(await line.bank.customers.patch(f"/v1/customers/{line.holder['id']}", json={"name": name}))


async def hasten(line):
    for table in ("dispatch", "payment"):
        query = f"UPDATE {table} SET due_at = now() WHERE due_at > now()"
        await line.bank.database.sql("payments", query)


async def open_with_funds(line, *names):
    await line.books.open(*names)
    for name in names:
        await line.books.fund(name, "10")


async def test_every_path_names_the_holder_whatever_was_typed(line):
    published = []
    publish = line.bank.transport.publish
    line.bank.transport.publish = lambda records: published.extend(records) or publish(records)
    await rename(line, "Wilhelmina Zöllner")

    paid = ok(await pay(line, MINA, TYPED))
    only_payments = {"Authorization": f"Bearer {line.bank.database.token('payments:write')}"}
    body = {"id": new_id(), "source": code(MINA), "amount": "1", "payee": NAMELESS}
    ok(await line.http.post("/v1/payments", json=body, headers=only_payments))
    await line.corridor("EUR", "EUR", rail="bank")
    ok(await line.execute(ok(await line.quote(MINA, "1", payee=TYPED))))
    ok(await upload(line.bank, pain(group(MINA, file_line(WURTH["account"], "1.00")))))
    sender = "<DbtrAcct><Id><IBAN>DE89370400440532013000</IBAN></Id></DbtrAcct><DbtrAgt>"
    credit = transfer("5.00", "<TxId>T1</TxId>").replace("<DbtrAgt>", sender)
    credit = re.sub("<Cdtr/>", "<Cdtr><Nm>Somebody Else</Nm></Cdtr>", credit)
    await line.hear(transfers(re.sub("2030-01-31", "2020-01-31", credit)))
    ok(await line.refund(await line.only("incoming", "completed")))

    await eventually(lambda: len(line.sent) == 5)
    assert payers(line) == ["Wilhelmina Zollner"] * 5
    parties = ok(await line.http.get(f"/v1/payments/{paid['id']}/parties"))
    assert parties["payer"]["name"] == "Wilhelmina Zöllner"
    naming = {record.topic for record in published if b"Wilhelmina" in record.value}
    assert naming == {topics.HOLDER_REPLIES, topics.TO_BANK}


async def test_a_scheduled_payout_takes_the_name_of_its_day(line):
    payout = ok(await pay(line, MINA, TYPED, wait=False, execute_at=soon(seconds=1)))
    await rename(line, "Mina Okafor")
    await line.until(payout, "completed")
    assert payers(line) == ["Mina Okafor"]


async def test_a_holders_name_is_cut_to_what_the_message_allows(line):
    await rename(line, "Щ" * 200)
    assert ok(await pay(line, MINA, NAMELESS))["status"] == "completed"
    assert payers(line) == [("Shch" * 200)[:140]]


async def test_only_an_account_with_no_holder_takes_a_given_name_and_it_needs_one(line):
    await open_with_funds(line, "omar", IMPORTED)
    await line.corridor("EUR", "EUR", rail="bank")
    required = (422, "payer_name_required")
    assert refusal(await pay(line, "omar", NAMELESS)) == required
    assert refusal(await line.quote("omar", "1", payee=NAMELESS)) == required
    nameless = pain(group("omar", file_line(WURTH["account"], "1.00")))
    response = await upload(line.bank, nameless.replace(b"<Nm>Mina</Nm>", b""))
    assert response.status_code == 422 and "has no holder" in response.text
    assert await line.find() == []

    failed = ok(await pay(line, IMPORTED, NAMELESS))
    assert (failed["status"], failed["code"]) == ("failed", "payer_name_required")
    assert (await line.balance(IMPORTED), line.sent) == (10, [])

    for source in ("omar", IMPORTED):
        assert ok(await pay(line, source, TYPED))["status"] == "completed"
    assert payers(line) == ["Somebody Else"] * 2


async def test_a_refund_from_an_account_with_no_holder_needs_a_name(line):
    await line.books.open(IMPORTED)
    await line.simulated.pay_in(IMPORTED, "5.00", "EUR", "Omar")
    incoming = await line.only("incoming", "completed")
    assert ok(await line.refund(incoming))["code"] == "payer_name_required"
    assert ok(await line.refund(incoming, customer_name="Pia Lund"))["status"] == "completed"
    assert payers(line) == ["Pia Lund"]


async def test_a_payout_waits_visibly_while_customers_cannot_answer(line):
    database = line.bank.database
    async with connected(database.dsn("customers"), "customers") as customers:
        await restores.begin(customers, str(uuid4()), "restored")
        payout = await line.pay_out("1", customer_name="Somebody Else")

        async def says_why():
            await hasten(line)
            return any("customers service" in each["summary"] for each in await line.trail(payout))

        await eventually(says_why)
        assert line.sent == []
        assert await database.sql("payments", "SELECT FROM dispatch WHERE tries > 0") == []
        await restores.end(customers)
    await hasten(line)
    await line.until(payout, "completed")
    assert payers(line) == ["Mina Roy"]


async def test_every_copy_is_the_same_though_the_holder_is_renamed_between_them(line):
    await line.unanswered("1")
    await rename(line, "Mina Okafor")

    async def sent_again():
        await hasten(line)
        return len(line.sent) > 1

    await eventually(sent_again)
    assert line.sent[0].value == line.sent[1].value
    assert payers(line)[0] == "Mina Roy"


async def test_a_nameless_payout_that_may_have_left_is_asked_about_and_not_unwound(line):
    await open_with_funds(line, IMPORTED)
    line.script(usual="down")
    payout = ok(await pay(line, IMPORTED, TYPED, wait=False))
    await eventually(lambda: line.sent)
    # As after a restore: the rail may have had it, and the row has lost its name.
    await line.bank.database.sql("payments", "UPDATE party SET parties = '{}'")
    await line.bank.database.sql("payments", "UPDATE dispatch SET payer_named = false")

    async def tried_again():
        await hasten(line)
        return len(line.sent) > 1

    await eventually(tried_again)
    assert b"pacs.028" in line.sent[1].value
    assert (await line.get(payout))["status"] != "failed"
