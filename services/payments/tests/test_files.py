"""Files by upload: checked whole, paid once and in order, and reported on."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.common.database import open_pool
from counterfoil.common.directory import Directory
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.rails.files import chunks, paying, reading, store
from support.basics import eventually, every_item, ok, refusal
from support.books import code
from support.files import (
    OTHERS,
    group,
    hang_after,
    lines_of,
    listing,
    pain,
    payroll,
    report_of,
    transfer,
    until_counted,
    upload,
    with_funds,
)
from support.in_process import InProcess, in_process

ABROAD = "DE89370400440532013000"


@pytest.fixture
async def bank(database):
    async with in_process(database, *OTHERS, "payments") as services:
        yield await with_funds(services)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_LINES", 2)


async def count_payments(services):
    return (await services.database.sql("payments", "SELECT count(*) FROM payment"))[0][0]


async def test_two_equal_salary_lines_are_two_payments_and_a_file_sent_again_pays_nothing(bank):
    content = payroll("10.00", "10.00")
    first = await upload(bank, content)
    file = first.json()
    assert (first.status_code, first.headers["location"]) == (201, f"/v1/files/{file['id']}")
    assert (file["status"], file["sender"], file["message_id"]) == ("done", "tester", "M1")
    assert (file["totals"], file["counts"]["completed"]) == ({"EUR": "20.00"}, 2)
    resaved = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n").replace(b"10.00", b"10")
    for again in await asyncio.gather(upload(bank, content), upload(bank, resaved)):
        assert (again.status_code, again.json()) == (200, file)
    assert await bank.books.balances("mina", "omar") == ["80.00", "20.00"]
    assert await report_of(bank, file) == ["ACSC"] * 3
    assert await every_item(bank.payments, "/v1/files") == [file]
    line = (await lines_of(bank, file))[1]
    payment = ok(await bank.payments.get(f"/v1/payments/{line['payment']}"))
    assert (line["line"], line["name"], line["end_to_end_id"]) == (2, "Omar Würth", None)
    assert (payment["reference"], payment["metadata"]) == (line["reference"], {"file": file["id"]})


async def test_a_message_id_belongs_to_one_debtor_and_one_content(bank):
    ok(await upload(bank, payroll("1")))
    other = await upload(bank, payroll("2"))
    assert refusal(other) == (409, "id_conflict")
    assert await report_of(bank, ok(await bank.payments.get(other.headers["location"]))) == [
        "RJCT DU01"
    ]
    assert (await upload(bank, payroll("1"), subject="another")).status_code == 200
    assert (await upload(bank, payroll("1", id="M2"))).status_code == 201
    unnamed = [payroll(amount, id="NOTPROVIDED") for amount in ("10", "20", "10")]
    assert [(await upload(bank, each)).status_code for each in unnamed] == [201, 201, 200]
    assert await bank.books.balances("omar") == ["32.00"]


async def test_a_list_is_known_by_its_payments_unless_it_has_a_message_id(bank):
    rows = ["mina omar 1.50", "mina omar 1.50", "mina pia 2"]
    named = "source,destination,amount,message id"
    sent = [
        listing(*rows),
        listing(*reversed(rows)).replace(b",", b";").replace(b"1.50", b"1,5"),
        listing(*rows[:2], "mina pia 2.50"),
        listing("mina pia 2 May", header=named),
        listing("mina pia 2 June", header=named),
        listing("mina pia 3 June", header=named),
    ]
    statuses = [(await upload(bank, each)).status_code for each in sent]
    assert statuses == [201, 200, 409, 201, 201, 409]
    assert "already had rows 2-3;" in (await upload(bank, sent[2])).json()["detail"]
    assert (await upload(bank, listing("mina pia 2.50"))).status_code == 201
    await bank.database.sql("payments", "UPDATE file SET received_at = now() - interval '30 days'")
    next_month = await upload(bank, sent[0])
    assert refusal(next_month) == (409, "id_conflict")
    assert "so do not send them again" in next_month.json()["detail"]
    assert (await upload(bank, sent[3])).status_code == 200
    assert await bank.books.balances("omar", "pia") == ["3.00", "8.50"]


async def test_a_wrong_count_or_sum_refuses_the_file_which_can_then_be_corrected(bank):
    lines = transfer("omar", "1.10"), transfer("pia", "2.20")
    cases = [
        (pain(group("mina", *lines), count=3), "wrong_count", "AM19", "GrpHdr has NbOfTxs 3"),
        (pain(group("mina", *lines, count=1)), "wrong_count", "AM20", "PmtInf has NbOfTxs 1"),
        (pain(group("mina", *lines), total="3.31"), "wrong_control_sum", "AM16", "up to 3.3"),
        (pain(group("mina", *lines, total="3")), "wrong_control_sum", "AM17", "CtrlSum 3,"),
        (pain(group("mina", *lines))[:-40], "invalid_file", "FF01", "cut short"),
        (listing("mina omar 1") + b"Total,,2\n", "wrong_control_sum", "AM16", "row 3"),
        (payroll("1", "0.015"), "invalid_file", "AM12", "line 6: 0.015 has more than"),
        (pain(group("mina", lines[0], transfer(ABROAD, "1"))), "invalid_file", "NARR", "no rail"),
        (listing("float omar 1"), "invalid_file", "AC02", "not one of ours"),
        (b"", "invalid_file", "FF01", "empty"),
    ]
    for content, problem, reason, words in cases:
        response = await upload(bank, content)
        assert refusal(response) == (422, problem)
        assert words in response.json()["detail"]
        assert (await upload(bank, content)).json() == response.json()
        file = ok(await bank.payments.get(response.headers["location"]))
        assert await report_of(bank, file) == [f"RJCT {reason}"]
    assert len(await every_item(bank.payments, "/v1/files", status="refused", limit=3)) == len(
        cases
    )
    assert await count_payments(bank) == 0
    assert ok(await upload(bank, pain(group("mina", *lines))))["counts"]["completed"] == 2


async def test_lines_and_files_are_paid_in_order_and_a_failed_line_stops_no_other(
    bank, small_chunks
):
    there_and_back = ["mina omar 100", "omar pia 100", "pia mina 100"] * 5
    first = listing(*there_and_back, "mina omar 101", "mina nobody 1", "mina omar 100")
    assert (await upload(bank, first, wait=False)).status_code == 202
    second = listing("omar pia 100 M2", header="source,destination,amount,message id")
    assert ok(await upload(bank, second))["counts"]["completed"] == 1
    file = await until_counted(bank, ok(await upload(bank, first)), completed=16, failed=2)
    assert await report_of(bank, file) == ["PART", *["ACSC"] * 15, "RJCT AM04", "RJCT AC01", "ACSC"]
    assert [line["line"] for line in await lines_of(bank, file, limit=5)] == list(range(1, 19))
    failed = await lines_of(bank, file, status="failed", limit=1)
    assert [line["code"] for line in failed] == ["insufficient_funds", "unknown_account"]
    completed = await lines_of(bank, file, status="completed", limit=4)
    assert [line["line"] for line in completed] == [*range(1, 16), 18]
    assert await lines_of(bank, file, status="pending") == []
    assert await bank.books.balances("pia") == ["100.00"]


async def test_lines_are_found_by_the_status_that_they_have_now(bank, small_chunks):
    file = await until_counted(bank, ok(await upload(bank, payroll(*["1"] * 5))), completed=5)
    ok(await upload(bank, payroll("1", id="M2")))
    fourth = (await lines_of(bank, file))[3]
    # As if the other file's payment had been begun in the same transaction, and both came back.
    await bank.database.sql(
        "payments",
        """UPDATE payment SET status = 'returned',
            created_at = (SELECT created_at FROM payment WHERE id = $1)
        WHERE id = $1 OR created_at = (SELECT max(created_at) FROM payment)""",
        fourth["payment"],
    )
    assert [line["line"] for line in await lines_of(bank, file, status="returned")] == [4]


async def test_a_line_that_made_no_payment_is_found_as_failed(database):
    """The rail that was to carry it is gone by the time that the file is paid."""
    rails = {"bank": {"bic": "BANKGB2L"}}
    async with in_process(database, "payments", rails=rails, sandbox=True, parts=[]) as before:
        lines = transfer("omar", "1"), transfer(ABROAD, "2")
        file = ok(await upload(before, pain(group("mina", *lines)), wait=False))
    async with in_process(database, "payments") as after:
        (failed,) = await eventually(lambda: lines_of(after, file, status="failed"))
        assert (failed["line"], failed["code"], failed["payment"]) == (2, "unknown_rail", None)
        assert [line["line"] for line in await lines_of(after, file, status="pending")] == [1]


async def test_a_later_day_schedules_its_lines_and_does_not_hold_up_the_report(bank):
    day = (datetime.now(UTC) + timedelta(days=3)).date()
    later = group("mina", transfer("omar", "5"), day=day, id="G2")
    file = ok(await upload(bank, pain(later, group("mina", transfer("pia", "1")))))
    assert (file["status"], file["counts"]["pending"]) == ("done", 1)
    assert await report_of(bank, file) == ["ACCP", "ACCP", "ACSC"]
    path = f"/v1/payments/{(await lines_of(bank, file))[0]['payment']}"
    assert ok(await bank.payments.get(path))["execute_at"] == f"{day}T00:00:00Z"
    ok(await bank.payments.post(f"{path}/cancel"))
    await until_counted(bank, file, pending=0, failed=1)
    assert await report_of(bank, file) == ["PART", "RJCT DS02", "ACSC"]


async def test_our_own_creditors_are_paid_inside_and_others_by_the_rail(database, monkeypatch):
    monkeypatch.setattr(paying, "MOST_IN_FLIGHT", 1)
    rails = {"bank": {"bic": "BANKGB2L"}}
    async with in_process(database, *OTHERS, "payments", rails=rails, sandbox=True) as bank:
        await with_funds(bank)
        await bank.books.open("10000001")
        iban = Directory(database.settings("payments")).iban(code("10000001"))
        elsewhere = "<CdtrAgt><FinInstnId><BICFI>NWBKGB2L</BICFI></FinInstnId></CdtrAgt>"
        mistyped = await upload(bank, pain(group("mina", transfer(ABROAD[:-1] + "1", "1"))))
        assert refusal(mistyped) == (422, "invalid_file")
        assert "line 5" in mistyped.json()["detail"]
        lines = [transfer(iban, "1"), transfer("10000001", "2"), transfer(ABROAD, "4", id="E4")]
        lines.append(transfer("10000001", "8", more=elsewhere))
        file = ok(await upload(bank, pain(group("mina", *lines)), wait=False))

        async def dispatched():
            return len(await database.sql("payments", "SELECT FROM dispatch WHERE sends > 0")) == 2

        await eventually(dispatched)
        assert await report_of(bank, file) == ["ACSP", "ACSC", "ACSC", "ACSP", "ACSP"]
        assert await bank.books.balances("mina", "10000001") == ["85.00", "3.00"]
        payout = (await lines_of(bank, file))[2]
        path = f"/v1/payments/{payout['payment']}/trail"
        (sent,) = await eventually(lambda: every_item(bank.payments, path))
        assert ABROAD in sent["body"]
        assert "<EndToEndId>E4<" in sent["body"]
        # The bank is silent, and the next file does not wait for it.
        assert ok(await upload(bank, payroll("1", id="M2")))["status"] == "done"


async def test_only_so_many_lines_await_the_ledger(database, small_chunks, monkeypatch):
    monkeypatch.setattr(paying, "MOST_IN_FLIGHT", 4)
    async with in_process(database, "payments") as alone:
        file = ok(await upload(alone, payroll(*["1"] * 10), wait=False))

        async def looked_again():
            query = "SELECT FROM file_chunk WHERE count_at > begun_at + interval '0.3 s'"
            return len(await database.sql("payments", query)) >= 2

        await eventually(looked_again)
        assert await count_payments(alone) == 4
        pending = await lines_of(alone, file, status="pending", limit=3)
        assert [bool(line["payment"]) for line in pending] == [True] * 4 + [False] * 6


STEPS = [
    (chunks, "insert"),
    (chunks, "next_work"),
    (Intake, "accept"),
    (chunks, "mark_begun"),
    (chunks, "count_outcomes"),
    (chunks, "end_files"),
]


async def test_a_kill_after_any_step_resumes_without_doubling(database, small_chunks, monkeypatch):
    """The service is torn down while it hangs just after the step, and another is started."""
    async with in_process(database, *OTHERS) as bank:
        await with_funds(bank)
        for owner, name in STEPS:
            content = payroll(*["1"] * 5, id=name)
            with monkeypatch.context() as patch:
                reached = hang_after(patch, owner, name)
                async with AsyncExitStack() as stack:
                    doomed = InProcess(database, stack)
                    await doomed.start("payments", parts=["files"])
                    sending = asyncio.create_task(upload(doomed, content))
                    await reached.wait()
                    sending.cancel()
                    await asyncio.wait([sending])
            async with in_process(database, "payments", parts=["files"]) as again:
                if name == STEPS[0][1]:
                    await bank.start("payments", parts=["core"])
                resent = await upload(again, content)
                assert resent.status_code == (201 if name == "insert" else 200)
                assert resent.json()["counts"]["completed"] == 5
        assert await count_payments(bank) == 5 * len(STEPS)
        assert await bank.books.balances("omar") == [f"{5 * len(STEPS)}.00"]


async def test_two_replicas_given_one_file_at_once_pay_it_once_and_in_order(bank, small_chunks):
    content = listing(*["mina omar 100", "omar mina 100"] * 10)
    async with in_process(bank.database, "payments") as replica:
        answers = await asyncio.gather(*(upload(door, content) for door in [bank, replica] * 2))
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201]
    assert {answer.json()["counts"]["completed"] for answer in answers} == {20}
    assert await count_payments(bank) == 20


async def test_names_are_erased_after_their_retention(bank):
    old = ok(await upload(bank, payroll("1")))
    refused = (await upload(bank, listing("mina omar Würth"))).headers["location"]
    await bank.database.sql("payments", "UPDATE file SET received_at = now() - interval '401 days'")
    recent = ok(await upload(bank, payroll("1", id="M2")))
    assert "Würth" in (await bank.payments.get(refused)).text
    async with open_pool(bank.database.dsn("payments"), "payments") as pool:
        await store.erase(pool, 400)
    assert [(await lines_of(bank, file))[0]["name"] for file in (old, recent)] == [
        None,
        "Omar Würth",
    ]
    assert "Würth" not in (await bank.payments.get(refused)).text
    assert (await upload(bank, payroll("1"))).status_code == 200


async def test_an_upload_names_its_encoding_and_is_refused_past_its_limit(bank):
    header = "source,destination,amount,name"
    western = listing("mina omar 1 Würth", header=header).decode().encode("cp1252")
    assert "charset=cp1252" in (await upload(bank, western)).json()["detail"]
    file = ok(await upload(bank, western, **{"Content-Type": "text/csv; charset=cp1252"}))
    assert (await lines_of(bank, file))[0]["name"] == "Würth"
    for kind in ("text/csv; charset=rot13", "multipart/form-data; boundary=x"):
        response = await upload(bank, western, **{"Content-Type": kind})
        assert refusal(response) == (422, "invalid_request")
    huge = await upload(bank, western, **{"Content-Length": str(513 << 20)})
    assert refusal(huge) == (413, "too_large")
    reader = {"Authorization": f"Bearer {bank.database.token('payments:read')}"}
    assert refusal(await upload(bank, western, **reader)) == (403, "forbidden")
