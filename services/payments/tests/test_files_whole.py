"""A CSV from SFTP is paid only when it is provably whole, and filed only as it was read."""

import os

import pytest

from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.payments.rails.files import reading, store
from counterfoil.payments.rails.files.working_folder import WorkingFolder
from counterfoil.payments.reconciliation.loading import Loader
from support.basics import eventually, every_item
from support.files import OTHERS, listing, with_funds
from support.in_process import in_process
from support.sftp import Customer, collector, words_of

HEADER = "source,destination,amount,message id"
ROWS = [f"mina omar {amount} M1" for amount in (1, 2, 4, 8)]
HALF, WHOLE = listing(*ROWS[:2], header=HEADER), listing(*ROWS, header=HEADER)
REST = WHOLE.removeprefix(HALF)
FLOAT = "asset.float.bank.EUR"
OPENED = "SELECT 1 FROM system_account WHERE code = $1"


@pytest.fixture
async def customer(tmp_path):
    async with sftp_server(tmp_path / "acme", 0) as server:
        yield Customer(tmp_path / "acme", server)


@pytest.fixture
async def bank(database):
    async with in_process(database, *OTHERS, "payments", parts=["core"]) as services:
        yield await with_funds(services)


def grow_once_after(patch, owner, step, customer, more):
    """The sender's upload is still open, so it goes on writing to the file that was moved."""
    original, left = getattr(owner, step), [more]

    def grow():
        for path in customer.home.glob("working/[0-9]*") if left else ():
            customer.append(path, left.pop())

    def blocking(*arguments):
        result = original(*arguments)
        grow()
        return result

    async def awaited(*arguments, **named):
        result = await original(*arguments, **named)
        grow()
        return result

    patch.setattr(owner, step, blocking if owner is reading else awaited)


async def test_an_upload_that_pauses_after_row_2_of_4_waits_and_is_paid_once(bank, customer):
    async with collector(bank, {"acme": customer.settings}, stalled_seconds=0.05):
        customer.send("may.csv", HALF)
        status, words = await customer.notice("may.csv")
        assert status == ["PDNG NARR"]
        assert all(remedy in words for remedy in ("may.csv.ok", "Total row", "Count row"))
        assert await every_item(bank.payments, "/v1/files") == []
        customer.append(customer.home / "inbox" / "may.csv", REST)
        customer.send("may.csv.ok", b"")
        assert await customer.report("may.csv") == ["ACSC"] * 5
        await eventually(lambda: not customer.names("working"))
    assert (customer.names("inbox"), len(customer.names("reports"))) == ([], 1)
    assert await bank.books.balances("omar") == ["15.00"]


async def test_only_a_matching_total_or_count_after_whole_rows_proves_a_list(bank, customer):
    def rows(name, *amounts):
        return b"".join(
            listing(f"mina omar {amount} {name}").partition(b"\n")[2] for amount in amounts
        )

    head = listing(header=HEADER)
    proven = {
        "total": rows("total", 1, 2) + b"Total,,3",
        "sum": rows("sum", 1, 2) + b",,3\n",
        "count": rows("count", 1, 2) + b"Count,2",
        "first": b"Number of payments,2\n" + rows("first", 1, 2),
    }
    unproven = {
        "blank": rows("blank", 1, 2) + b"Total,,\n",
        "subtotal": rows("subtotal", 1) + b"Total,,1\n" + rows("subtotal", 2),
        "short": b"Count,3\n" + rows("short", 1, 2),
        "cut": b"Count,2\n" + rows("cut", 1, 25).removesuffix(b"5,cut\n"),
        "header": b"",
    }
    wrong = {"AM16": rows("a", 1) + b"Total,,2\n", "AM19": rows("b", 1, 2) + b"Count,1\n"}
    wrong["FF01"] = b"Count,2\n" + rows("c", 1) + rows("c", "2,5")
    async with collector(bank, {"acme": customer.settings}):
        for name, content in (proven | unproven | wrong).items():
            customer.send(name, head + content)
        for name in proven:
            assert await customer.report(name) == ["ACSC"] * 3
        for name in wrong:
            assert (await customer.report(name, "refused"))[0].startswith(f"RJCT {name}")
        for name in unproven:
            await customer.notice(name)
        assert "fewer payments than its Count row" in (await customer.notice("short"))[1]
        assert customer.names("inbox") == sorted(unproven)
        (customer.home / "inbox" / "header").unlink()
        await eventually(lambda: "header.waiting.pain002.xml" not in customer.names("reports"))
    assert await bank.books.balances("omar") == ["12.00"]


async def test_a_sender_that_renames_into_place_needs_no_other_proof(bank, customer):
    async with collector(bank, {"acme": customer.settings | {"renames_into_place": True}}):
        customer.send("may.csv", WHOLE.rstrip())
        assert await customer.report("may.csv") == ["ACSC"] * 5


async def test_a_marker_from_before_the_upload_does_not_vouch_for_it(bank, customer):
    customer.send("old.csv.ok", b"")
    os.utime(customer.home / "inbox" / "old.csv.ok", (1, 1))
    customer.send("old.csv", HALF)
    customer.send("early.csv.done", b"")
    async with collector(bank, {"acme": customer.settings}):
        await customer.notice("old.csv")
        customer.send("early.csv", HALF)
        await customer.notice("early.csv")
        assert await bank.books.balances("omar") == ["0.00"]
        customer.send("early.csv.done", b"2 payments\n")
        assert await customer.report("early.csv") == ["ACSC"] * 3


@pytest.mark.parametrize(("owner", "step"), [(WorkingFolder, "claim"), (reading, "read")])
async def test_a_file_that_grows_before_it_is_paid_goes_back_to_wait(
    bank, customer, monkeypatch, owner, step
):
    grow_once_after(monkeypatch, owner, step, customer, REST)
    customer.send("may.csv", HALF)
    customer.send("may.csv.ok", b"")
    async with collector(bank, {"acme": customer.settings}):
        await customer.notice("may.csv")
        assert await bank.books.balances("omar") == ["0.00"]
        customer.send("may.csv.ok", b"")
        assert await customer.report("may.csv") == ["ACSC"] * 5
    assert await bank.books.balances("omar") == ["15.00"]


async def test_a_file_that_grows_after_it_was_accepted_is_not_reported_complete(
    bank, customer, monkeypatch
):
    grow_once_after(monkeypatch, store, "claim", customer, REST)
    async with collector(bank, {"acme": customer.settings | {"renames_into_place": True}}):
        customer.send("may.csv", HALF)
        assert await customer.report("may.csv", "refused") == ["PART NARR", "ACSC", "ACSC"]
        customer.send("again.csv", WHOLE)
        assert await customer.report("again.csv", "refused") == ["RJCT DU01"]
        advice = words_of(next(customer.home.glob("reports/*-again.csv.*")))
        assert "already had rows 2-3; remove each payment that it had" in advice
        customer.send("rest.csv", listing(header=HEADER) + REST.replace(b"M1", b"M2"))
        await customer.report("rest.csv")
    assert await bank.books.balances("omar") == ["15.00"]


async def test_a_total_that_is_added_late_leaves_the_file_done(bank, customer, monkeypatch):
    grow_once_after(monkeypatch, store, "claim", customer, b"Total,,15\n")
    async with collector(bank, {"acme": customer.settings | {"renames_into_place": True}}):
        customer.send("may.csv", WHOLE)
        assert await customer.report("may.csv") == ["ACSC"] * 5


async def test_a_list_that_the_last_release_had_only_moved_still_needs_its_proof(bank, customer):
    (customer.home / "working").mkdir()
    (customer.home / "working" / "20270101-090000-000000-may.csv").write_bytes(HALF)
    async with collector(bank, {"acme": customer.settings}):
        await customer.notice("may.csv")
    assert await bank.books.balances("omar") == ["0.00"]


async def test_a_statement_that_grew_while_it_was_read_is_loaded_whole(bank, customer, monkeypatch):
    late = b"2025-03-04,4.00,Third\n"
    grow_once_after(monkeypatch, Loader, "load", customer, late)
    server = {name: value for name, value in customer.settings.items() if name != "accounts"}
    quick = {"poll_seconds": 0.02, "quiet_seconds": 0.05}
    rails = {"reconciliation": quick | {"banks": {"main": server | {"account": FLOAT}}}}
    await bank.books.open(FLOAT)
    await eventually(lambda: bank.database.sql("payments", OPENED, FLOAT))
    content = b"date,amount,description\n2025-03-03,1.00,First\n2025-03-04,2.00,Second\n"
    customer.send("march.csv", content)
    async with in_process(bank.database, "payments", parts=["reconciliation"], rails=rails):
        (filed,) = await eventually(lambda: list(customer.home.glob("done/*-march.csv")))
    assert filed.read_bytes() == content + late
    loaded = await bank.database.sql("payments", "SELECT amount FROM item WHERE NOT ours")
    assert sorted(abs(row[0]) for row in loaded) == [100, 200, 400]
