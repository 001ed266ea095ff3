"""After a restore and `recover`, no payment file can be paid twice, by any sender."""

from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.common.bus.outbox import MAX_MESSAGE_BYTES
from counterfoil.common.errors import Problem
from counterfoil.common.messages import files
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.rails.files import model, reading
from support.bank_rail import MINA
from support.basics import eventually, every_item, ok, refusal
from support.books import code
from support.files import (
    lines_of,
    listing,
    report_of,
    stop_paying_after,
    until_counted,
    upload,
)
from support.legacy_files import store_legacy_file
from support.restoring import Outlasting, type_of
from support.sftp import Customer, collector

OMAR, ABROAD = "00000002", "DE89370400440532013000"
HEADER = "source,destination,amount,message id"


@pytest.fixture
async def world(database, tmp_path, monkeypatch):
    """Mina has EUR 100.00, and Omar an empty account. A chunk has two lines."""
    monkeypatch.setattr(reading, "CHUNK_LINES", 2)
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    async with world.running() as line:
        await line.fund("100.00")
        await line.books.open(OMAR)
    return world


def to_omar(id, *amounts):
    return listing(*(f"{MINA} {OMAR} {amount} {id}" for amount in amounts), header=HEADER)


def abroad(id, day=""):
    row = f"{code(MINA)},{ABROAD},5,{id},Ngozi Würth,Mina,Rent for flat 7,NGOZI-1,{day}"
    return f"{HEADER},name,debtor name,remittance,end to end id,date\n{row}\n".encode()


async def omar_has(line, amount):
    async def reached():
        return await line.books.balances(OMAR) == [amount]

    await eventually(reached)


async def test_files_of_the_lost_time_are_recognised_whoever_sends_them(world):
    named, unnamed = to_omar("M1", 1, 2, 3), listing(f"{MINA} {OMAR} 4", f"{MINA} {OMAR} 5")
    later = abroad("M3", (datetime.now(UTC) + timedelta(days=3)).date())
    contents = named, unnamed, abroad("M2"), later
    await world.back_up()
    async with world.running() as line:
        first = [ok(await upload(line.bank, each, subject="ada")) for each in contents]
        await world.audit()
    published = b"".join(each.value for each in world.events if type_of(each).startswith("file_"))
    assert first[2]["id"].encode() in published
    assert not any(text in published for text in (ABROAD.encode(), b"Ngozi", b"NGOZI", b"Rent"))
    await world.restore()

    async with world.running() as line:
        bank = line.bank
        assert refusal(await upload(bank, to_omar("M1", 1, 2))) == (503, "unavailable")
        report = await world.recover_fully()
        assert report.recovered["files"] == 4
        (to_do,) = report.to_do
        assert to_do.startswith(f"file {first[3]['id']} from ada: 1 of its unfinished payouts")
        for file in first:
            again = await until_counted(bank, file, **file["counts"])
            assert again | {"ended_at": None} == file | {"ended_at": None}
        assert await report_of(bank, first[0]) == ["ACSC"] * 4
        corrected = to_omar("M1", 1, 2, 4), listing(f"{MINA} {OMAR} 4", f"{MINA} {OMAR} 6")
        for each in corrected:
            assert refusal(await upload(bank, each, subject="ben")) == (409, "id_conflict")
        for each, file in zip(contents, first, strict=True):
            response = await upload(bank, each, subject="ben")
            assert (response.status_code, response.json()["id"]) == (200, file["id"])
        (scheduled,) = await lines_of(bank, first[3])
        assert (scheduled["name"], scheduled["end_to_end_id"]) == ("Ngozi Würth", "NGOZI-1")
        payee = "SELECT parties FROM party WHERE id = $1"
        ((parties,),) = await world.database.sql("payments", payee, scheduled["payment"])
        assert ABROAD.encode() in parties
        assert (await line.books.balances(OMAR), world.paid()) == (["15.00"], ["5.00"])


async def test_a_half_paid_file_pays_only_its_remainder_when_it_is_sent_again(
    world, monkeypatch, tmp_path
):
    """Line 2 made no payment, so its sender may have paid it since. The copy is in reverse."""
    accept = Intake.accept

    async def refusing_the_second(self, actor, traceparent, requests):
        first = await accept(self, actor, traceparent, requests[:1])
        return [*first, Problem("unknown_rail", "no rail is set up to carry it")]

    await world.back_up()
    with monkeypatch.context() as patch:
        stop_paying_after(patch, 1)
        patch.setattr(Intake, "accept", refusing_the_second)
        async with world.running() as line:
            file = ok(await upload(line.bank, to_omar("M1", 1, 2, 4, 8, 16), wait=False))
            await omar_has(line, "1.00")
            await eventually(lambda: "file_lines_refused" in map(type_of, world.events))
            await world.audit()
    await world.restore()

    async with world.running() as line, sftp_server(tmp_path / "acme", 0) as server:
        (to_do,) = (await world.recover_fully()).to_do
        assert to_do == (
            f"file {file['id']} from tester: 2 of its 5 lines were begun; send the same file "
            "again, with the same message id, which pays only the other 3"
        )

        async def counted():
            (listed,) = await every_item(line.bank.payments, "/v1/files", status="interrupted")
            return listed["counts"] == {
                "pending": 3,
                "completed": 1,
                "failed": 1,
                "needs_attention": 0,
            }

        await eventually(counted)
        assert await report_of(line.bank, file) == ["PDNG NARR", "ACSC", "RJCT NARR", *["PDNG"] * 3]
        customer = Customer(tmp_path / "acme", server)
        customer.send("may.csv", to_omar("M1", 16, 8, 4, 2, 1) + b"Count,5\n")
        async with collector(line.bank, {"acme": customer.settings | {"accounts": "*"}}):
            assert await customer.report("may.csv") == ["PART", "ACSC", "RJCT NARR", *["ACSC"] * 3]
        assert await line.books.balances(OMAR) == ["29.00"]
        await world.audit()


@pytest.mark.long
async def test_files_from_before_the_upgrade_are_paid_once_in_or_after_the_backup(
    world, monkeypatch
):
    """The first is in the backup unpaid. The second is not, and published no event."""
    kept, lost = to_omar("M1", 1, 2), to_omar("M2", 4, 8, 16)
    await store_legacy_file(world.database, kept, "ada")
    await world.back_up()
    lost_id = await store_legacy_file(world.database, lost, "ada")
    with monkeypatch.context() as patch:
        stop_paying_after(patch, 2)
        async with world.running() as line:
            await omar_has(line, "15.00")
            await world.audit()
    await world.restore()

    async with world.running() as line:
        (to_do,) = (await world.recover_fully()).to_do
        assert to_do.startswith(f"file {lost_id} from ada: only its payments came back")
        reordered = await upload(line.bank, to_omar("M2", 16, 8, 4), subject="ben")
        assert refusal(reordered) == (409, "id_conflict")
        assert (await upload(line.bank, kept, subject="ben")).status_code == 200
        assert ok(await upload(line.bank, lost, subject="ben"))["id"] == lost_id
        assert await line.books.balances(OMAR) == ["31.00"]


def test_the_largest_event_of_a_files_lines_fits_a_kafka_record():
    count, longest = model.CHUNK_LINES, "liability.customer." + "x" * 250
    event = files.FileLinesAccepted(
        file="0f8fad5b-d9cb-869f-a165-70867728950e",
        first=model.MAX_LINES,
        sources=[longest] * count,
        destinations=[longest] * count,
        amounts=["9" * 40] * count,
        execute_at=[datetime.now(UTC)] * count,
        digests=["f" * 16] * count,
        marks=["f" * 32] * count,
    )
    assert len(files.FILE_LINES_ACCEPTED.encode(event)) < MAX_MESSAGE_BYTES
