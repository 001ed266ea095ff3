"""The commands themselves, on the local stack, with the lost events read back from Kafka."""

import json

import pytest

from support.basics import eventually, every_item, new_id, ok
from support.books import Books, code, outcome
from support.local_stack import local_stack
from support.paying import WAIT
from support.releases import PAYEE

pytestmark = pytest.mark.long


def run(stack, *arguments, **variables):
    done = stack.run(*map(str, arguments), **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def test_a_backup_of_a_busy_bank_restores_elsewhere_to_a_clean_audit(stack, tmp_path):
    stack.up("--demo", "--one-process")
    async with stack.client("readmodel") as readmodel:

        async def busy():
            return ok(await readmodel.get("/v1/book"))["payments"]["completed"] > 50

        await eventually(busy, 200)
    run(stack, "backup", tmp_path / "backup")
    assert "already running" in stack.run("restore", tmp_path / "backup", "--replace").stderr
    stack.down()
    assert "--replace" in stack.run("restore", tmp_path / "backup").stderr
    (tmp_path / "elsewhere").mkdir()
    with local_stack(tmp_path / "elsewhere") as copy:
        run(copy, "restore", tmp_path / "backup")
        copy.up("--sandbox", "--one-process").verify()
        assert "The rails are released." in run(copy, "recover", "--wait", "120")
        assert json.loads(run(copy, "verify", "--wait", "120", "--json"))["journals"] > 50


async def test_what_a_backup_lacks_is_recovered_from_kafka_and_paid_once(stack, tmp_path):
    stack.up("--sandbox")
    payee = PAYEE | {"customer_name": "Mina Roy"}
    payout = {"id": new_id(), "source": code("mina"), "amount": "40.00", "payee": payee}
    async with stack.client("ledger") as ledger, stack.client("payments") as payments:
        books = Books(ledger)
        await books.open("float", "mina")
        await books.fund("mina", "10.00")
        # As a deployment is named, and with the ledger as if in a database of its own.
        named = {
            f"COUNTERFOIL_DATABASES__{s.upper()}": d for s, d in stack.status["databases"].items()
        }
        named["COUNTERFOIL_DATABASES__LEDGER"] += "&target_session_attrs=any"
        run(
            stack,
            "backup",
            tmp_path / "backup",
            **named,
            COUNTERFOIL_DATA="",
            COUNTERFOIL_SANDBOX="1",
        )
        assert not json.loads((tmp_path / "backup/manifest.json").read_text())["one_moment"]
        await books.play("""
            id  debit  credit  amount  expect
            a   mina   float   50.00   insufficient_funds
            b   float  mina    90.00   posted
        """)
        paid = ok(await payments.post("/v1/payments", json=payout, headers=WAIT))
        assert paid["status"] == "completed"
    stack.verify()
    stack.down()
    run(stack, "restore", tmp_path / "backup", "--replace")
    stack.up("--sandbox")
    async with stack.client("ledger") as books.http, stack.client("payments") as payments:
        assert outcome(await books.transfer("mina", "float", "1.00")) == "unavailable"
        assert (
            'counterfoil_restore_open{service="payments"} 1'
            in (await payments.get("/metrics")).text
        )
        report = json.loads(run(stack, "recover", "--wait", "120", "--json"))
        assert (report["recovered"]["journals"], report["recovered"]["payments"]) == (3, 1)
        await books.play("""
            id  debit  credit  amount  expect
            a   mina   float   50.00   insufficient_funds
            b   float  mina    90.00   posted
        """)
        assert ok(await payments.post("/v1/payments", json=payout)) == paid
        assert await every_item(payments, f"/v1/payments/{paid['id']}/trail") == []
        assert await books.balances("mina", "float") == ["60.00", "60.00"]
        # A second time, with only what was published since, nothing is found.
        run(stack, "restored", "ledger")
        assert json.loads(run(stack, "recover", "--wait", "120", "--json"))["recovered"] == {}
    stack.verify()
