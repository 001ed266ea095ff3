"""What the last release stored opens whole, and its unfinished work ends."""

import json

import pytest

from counterfoil.cli.verify.audit import verify
from counterfoil.common.messages.envelope import Record
from support import released_faults
from support.basics import every_item
from support.paying import Paying
from support.releases import PAYEE, ROOT, Bank, copy_of_today

CUSTOMERS = "services/customers/src/counterfoil/customers"


async def test_the_released_books_and_events_open_whole(stack, released):
    bank = Bank(stack)
    async with bank.run_by(released):
        await bank.write()
        await released_faults.write(bank)
        await bank.die_with_work_undone()
    async with bank.run_by(ROOT):
        await bank.check()
        await released_faults.check(bank)
        await bank.write()
        await released_faults.check_numbers(bank)
        stack.verify()


@pytest.mark.long
async def test_the_released_backup_is_restored_and_its_events_recovered(stack, released, tmp_path):
    bank, backup = Bank(stack), str(tmp_path / "backup")
    async with bank.run_by(released):
        await bank.write()
        assert stack.run("backup", backup).returncode == 0
        source, destination = bank.ends.values()
        await bank.post("ledger", "transfers", debit=source, credit=destination, amount="5.00")
        await bank.post("payments", "payments", source=source, payee=PAYEE, amount="6.00")
        stack.verify()
        before = await every_item(bank.http["ledger"], "/v1/accounts")
        stack.down()
    bank.use(ROOT)
    restored = stack.run("restore", backup, "--replace")
    assert restored.returncode == 0, restored.stderr
    async with bank.run_by(ROOT):
        recovered = stack.run("recover", "--wait", "120")
        assert recovered.returncode == 0, recovered.stdout + recovered.stderr
        after = await every_item(bank.http["ledger"], "/v1/accounts")
        assert [(a["code"], a["posted"]) for a in after] == [
            (a["code"], a["posted"]) for a in before
        ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "planted", "cause"),
    [
        ("9999_planted.sql", "ALTER TABLE customer DROP folded", "folded"),
        ("9999_planted.sql", "UPDATE customer SET name = 'Lost'", "Lost"),
        ("0001_customers.sql", "CREATE TABLE planted ();", "another customers/0001"),
    ],
)
async def test_a_migration_that_breaks_loses_or_is_edited_fails_the_upgrade(
    stack, tmp_path, file, planted, cause
):
    later = copy_of_today(tmp_path / "later")
    with (later / CUSTOMERS / "migrations" / file).open("a") as migration:
        migration.write(planted)
    bank = Bank(stack, "--one-process")
    async with bank.run_by(ROOT):
        await bank.write()
        await bank.die_with_work_undone()
    with pytest.raises(AssertionError) as failure:
        async with bank.run_by(later):
            await bank.check()
            await bank.write()
    logs = [log.read_text() for log in (stack.data / "logs").iterdir()]
    assert any(cause in text for text in (str(failure.value), *logs))


async def test_events_from_a_later_release_are_read_and_their_new_parts_ignored(bank, monkeypatch):
    publish, widened = bank.transport.publish, []

    def wider(body):
        lists = {k: list(map(wider, v)) for k, v in body.items() if k in ("entries", "steps")}
        return body | lists | {"added_later": {"any": [1]}}

    async def from_a_later_release(records):
        for record in records:
            if record.topic.endswith((".events", ".progress")):
                record = record._replace(value=json.dumps(wider(json.loads(record.value))).encode())
                widened.append(record.topic)
                await publish([Record(record.topic, None, b"{}", [("ce_type", b"new.type.v1")])])
            await publish([record])

    monkeypatch.setattr(bank.transport, "publish", from_a_later_release)
    await bank.books.fund("mina", "5.00")
    assert (await Paying(bank).pay("mina", "omar", "2.00"))["status"] == "completed"
    assert (await verify(bank.database.target(), 30)).first_faults == []
    assert {"ledger.events", "payments.events"} <= set(widened)
    for service in ("payments", "customers", "readmodel"):
        assert await every_item(bank.clients[service], f"/v1/{service}/dead-letters") == []
