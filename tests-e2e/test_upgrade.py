"""An earlier release's data opens whole, and that release still runs on it afterwards."""

import json
import re

import pytest

from counterfoil.cli.verify.audit import verify
from counterfoil.common.messages.envelope import Record
from support.basics import every_item
from support.paying import Paying
from support.releases import ROOT, Bank, copy_of_today, source_of

# The release before this one.
BASELINE = "7159ce2dfb908a2b85e3bc9c1de0872c4728e47c"

CUSTOMERS = "services/customers/src/counterfoil/customers"


async def upgrade_and_roll_back(stack, earlier, later, passed):
    bank = Bank(stack)
    for stage, source in (("written", earlier), ("upgraded", later), ("rolled back", earlier)):
        async with bank.run_by(source):
            if passed:
                await bank.check()
            await bank.write()
            if stage == "rolled back":
                stack.verify()
            else:
                await bank.die_with_work_undone()
        passed.append(stage)


@pytest.mark.long
async def test_the_baselines_books_open_whole_and_it_can_be_rolled_back_to(stack, tmp_path):
    passed = []
    await upgrade_and_roll_back(stack, source_of(BASELINE, tmp_path / "earlier"), ROOT, passed)
    assert passed == ["written", "upgraded", "rolled back"]


def adds(service):
    (service / "migrations/9999_planted.sql").write_text(
        "ALTER TABLE customer ADD tier text NOT NULL DEFAULT 'plain'; CREATE TABLE planted ()"
    )


def drops(service):
    (service / "migrations/9999_planted.sql").write_text("ALTER TABLE customer DROP folded")


def renames(service):
    """With its code, so that only the release before is broken."""
    (service / "migrations/9999_planted.sql").write_text(
        "ALTER TABLE customer RENAME folded TO flat"
    )
    for file in service.rglob("*.py"):
        file.write_text(re.sub(r"\bfolded\b", "flat", file.read_text()))


def edits(service):
    with (service / "migrations/0001_customers.sql").open("a") as applied:
        applied.write("CREATE TABLE planted ();")


@pytest.mark.long
@pytest.mark.parametrize(
    ("plant", "stages", "cause"),
    [
        (adds, 3, None),
        (drops, 1, "folded"),
        (renames, 2, "folded"),
        (edits, 1, "another customers/0001"),
    ],
)
async def test_only_a_migration_that_expands_passes(stack, tmp_path, plant, stages, cause):
    later, passed = copy_of_today(tmp_path / "later"), []
    plant(later / CUSTOMERS)
    if cause:
        with pytest.raises(AssertionError):
            await upgrade_and_roll_back(stack, ROOT, later, passed)
        assert any(cause in log.read_text() for log in (stack.data / "logs").iterdir())
    else:
        await upgrade_and_roll_back(stack, ROOT, later, passed)
    assert len(passed) == stages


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
