"""Files over SFTP, against the sandbox's server."""

import asyncio

import pytest

from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.cli.sandbox.sftp_home import sender_settings
from counterfoil.common.errors import Problem
from counterfoil.payments.rails.files import collecting, store
from counterfoil.payments.rails.files.receiving import Receiver
from counterfoil.payments.rails.files.remote import Remote
from counterfoil.payments.rails.files.working_folder import WorkingFolder
from support.basics import eventually, every_item, ok
from support.files import OTHERS, hang_after, listing, payroll, upload, with_funds
from support.in_process import in_process
from support.sftp import Customer, collector


@pytest.fixture
async def customer(tmp_path):
    async with sftp_server(tmp_path / "acme", 0) as server:
        yield Customer(tmp_path / "acme", server)


@pytest.fixture
async def bank(database):
    """All but the files rail's own work, which `collector` does."""
    async with in_process(database, *OTHERS, "payments", parts=["core"]) as services:
        yield await with_funds(services)


def warnings(caplog, words):
    return [record for record in caplog.records if words in getattr(record, "cause", "")]


async def test_a_file_is_paid_reported_and_moved_and_pays_once_by_either_door(bank, customer):
    content = payroll("10", "10", "90")
    async with collector(bank, {"acme": customer.settings}) as replica:
        customer.send("may.xml", content)
        assert await customer.report("may.xml") == ["PART", "ACSC", "ACSC", "RJCT AM04"]
        assert (await upload(replica, content, subject="acme")).status_code == 200
        assert (await upload(replica, payroll("1", id="M2"), subject="acme")).status_code == 201
        customer.send("again.xml", content)
        customer.send("june.xml", payroll("1", id="M2"))
        assert await customer.report("again.xml") == await customer.report("may.xml")
        assert await customer.report("june.xml") == ["ACSC", "ACSC"]
    assert customer.names("inbox") == customer.names("working") == []
    assert await bank.books.balances("omar") == ["21.00"]
    files = await every_item(bank.payments, "/v1/files", sender="acme")
    assert [file["door"] for file in files] == ["upload", "sftp"]


async def test_a_refused_file_is_told_why_and_can_be_sent_again_under_its_name(bank, customer):
    async with collector(bank, {"acme": customer.settings}):
        customer.send("theft.csv", listing("mina omar 1", "omar mina 1"))
        customer.send("may.xml", payroll("1", total="2"))
        assert await customer.report("theft.csv", "refused") == ["RJCT AG01"]
        assert await customer.report("may.xml", "refused") == ["RJCT AM16"]
        customer.send("may.xml", payroll("2"))
        assert await customer.report("may.xml") == ["ACSC", "ACSC"]
    assert await bank.books.balances("omar") == ["2.00"]


async def test_a_half_written_file_is_not_read(bank, customer):
    whole = {"a.xml": payroll("1"), "b.csv": listing("mina omar 2", "mina omar 40") + b",,42\n"}
    async with collector(bank, {"acme": customer.settings}):
        for name, content in whole.items():
            customer.send(name, content[:-2])
        customer.send("c.csv.part", listing("mina omar 8"))
        customer.send("d.csv", listing("mina pia 1") + b"Total,,1")
        await customer.report("d.csv")
        assert customer.names("inbox") == ["a.xml", "b.csv", "c.csv.part"]
        for name, content in whole.items():
            with (customer.home / "inbox" / name).open("ab") as file:
                file.write(content[-2:])
            assert set(await customer.report(name)) == {"ACSC"}
    assert await bank.books.balances("omar") == ["43.00"]


async def test_a_file_that_is_still_growing_is_not_read(bank, customer):
    async with collector(bank, {"acme": customer.settings}, quiet_seconds=1.2):
        await eventually(lambda: (customer.home / "refused").exists())
        customer.send("a.csv", listing() + b"Count,30\n")
        for _ in range(30):
            with (customer.home / "inbox" / "a.csv").open("ab") as file:
                file.write(listing("mina omar 1").partition(b"\n")[2])
            await asyncio.sleep(0.05)  # the sender's pace
        assert await customer.report("a.csv") == ["ACSC"] * 31


async def test_a_file_that_stays_cut_short_is_refused_in_the_end(bank, customer):
    async with collector(bank, {"acme": customer.settings}, stalled_seconds=0.2):
        customer.send("a.xml", payroll("1")[:-50])
        customer.send("b.csv", b"")
        for name in ("a.xml", "b.csv"):
            assert await customer.report(name, "refused") == ["RJCT FF01"]
    assert await bank.books.balances("omar") == ["0.00"]


async def test_with_a_marker_only_the_sender_says_when_a_file_is_whole(bank, customer):
    async with collector(bank, {"acme": customer.settings | {"marker": ".ok"}}):
        customer.send("a.csv", listing("mina omar 1"))
        customer.send("b.csv", listing("mina omar 2").rstrip())
        customer.send("b.csv.ok", b"")
        await customer.report("b.csv")
        assert customer.names("inbox") == ["a.csv"]
    assert await bank.books.balances("omar") == ["2.00"]


async def test_a_server_with_another_host_key_is_not_trusted(bank, customer, tmp_path, caplog):
    expected = sender_settings(tmp_path / "another", 0)["host_key"]
    customer.send("a.xml", payroll("1"))
    async with collector(bank, {"acme": customer.settings | {"host_key": expected}}):
        await eventually(lambda: warnings(caplog, "HostKeyNotVerifiable"))
    assert (customer.server.record, customer.names("inbox")) == ([], ["a.xml"])
    both = f"{expected},{customer.settings['host_key']}"
    async with collector(bank, {"acme": customer.settings | {"host_key": both}}):
        await customer.report("a.xml")


async def test_a_sender_needs_a_host_key_and_a_list_of_accounts(bank, customer):
    for name, value in [("host_key", ""), ("host_key", "SHA256:abc"), ("accounts", None)]:
        settings = {n: v for n, v in (customer.settings | {name: value}).items() if v is not None}
        with pytest.raises(Problem, match=f"(?i){name}"):
            async with collector(bank, {"acme": settings}):
                pass


async def test_a_dead_server_stops_nothing_else(bank, customer, tmp_path, caplog):
    async with sftp_server(tmp_path / "dead", 0) as server:
        dead = Customer(tmp_path / "dead", server)
        dead.send("a.xml", payroll("1"))
        senders = {"dead": dead.settings, "acme": customer.settings}
        server.script.usual = "time_out"
        async with collector(bank, senders, timeout_seconds=1) as replica:
            for how, words in [("time_out", "Timeout"), ("refuse", "Denied"), ("down", "Connect")]:
                server.script.usual = how
                caplog.clear()
                await eventually(lambda words=words: warnings(caplog, words))
                customer.send(f"{how}.xml", payroll("1", id=how))
                await customer.report(f"{how}.xml")
            assert ok(await upload(replica, payroll("1", id="M2")))["status"] == "done"
            server.script.usual = "accept"
            await dead.report("a.xml")
    assert await bank.books.balances("omar") == ["5.00"]


async def test_a_fault_at_any_request_to_the_server_pays_and_reports_once(bank, customer):
    script = customer.server.script
    async with collector(bank, {"acme": customer.settings}, timeout_seconds=1):
        customer.send("calm.xml", payroll("1"))
        await customer.report("calm.xml")
        requests = len(customer.server.record)
        plans = [(at, how) for at in range(requests) for how in ("down", "lose_answer")]
        for at, how in [*plans, (3, "time_out"), (4, "refuse")]:
            script.coming.extend([*["accept"] * at, how])
            customer.send(f"{at}{how}.xml", payroll("1", id=f"{at}{how}"))
            assert await customer.report(f"{at}{how}.xml") == ["ACSC", "ACSC"]
            assert not script.coming
    files = 1 + len(plans) + 2
    assert (requests, len(customer.names("reports"))) == (9, files)
    assert await bank.books.balances("omar") == [f"{files}.00"]


async def test_a_kill_after_any_step_of_collecting_pays_and_reports_once(
    bank, customer, monkeypatch
):
    steps = [
        (WorkingFolder, "claim"),
        (Receiver, "receive"),
        (store, "claim"),
        (Remote, "write"),
        (collecting.Collector, "_put_away"),
    ]
    for number, (owner, step) in enumerate(steps):
        name = f"{step}{number}"
        customer.send(f"{name}.csv", listing(f"mina omar 1 {name}", header="from,to,amount,memo"))
        customer.send(f"{name}.csv.ok", b"")
        with monkeypatch.context() as patch:
            reached = hang_after(patch, owner, step)
            async with collector(bank, {"acme": customer.settings}):
                await reached.wait()
        async with collector(bank, {"acme": customer.settings}):
            assert await customer.report(f"{name}.csv") == ["ACSC", "ACSC"]
    assert len(customer.names("reports")) == len(steps)
    assert await bank.books.balances("omar") == [f"{len(steps)}.00"]


async def test_one_replica_collects_and_another_takes_over(bank, customer):
    senders = {"acme": customer.settings}
    async with collector(bank, senders):
        await eventually(lambda: customer.server.connections)
        standby = collector(bank, senders)
        await standby.__aenter__()
        for number in range(3):
            customer.send(f"{number}.xml", payroll("1", id=number + 1))
            await customer.report(f"{number}.xml")
        assert len(customer.server.connections) == 1
    try:
        customer.send("3.xml", payroll("1", id=4))
        await customer.report("3.xml")
    finally:
        await standby.__aexit__(None, None, None)
    assert await bank.books.balances("omar") == ["4.00"]
