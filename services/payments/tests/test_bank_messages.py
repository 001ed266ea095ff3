"""What real banks say that the simulated one does not, and what goes to triage."""

import re
from uuid import UUID

import pytest

from counterfoil.common.bus import dead_letters
from counterfoil.common.database import open_pool
from counterfoil.common.messages.topics import BANK_RAIL
from counterfoil.payments.iso20022.schemas import PACKAGED
from support.bank_rail import (
    MINA,
    bank_line,
    because,
    group_status,
    message,
    original,
    returned,
    settlement,
    status,
    statuses,
    transfer,
    transfers,
)
from support.basics import new_id, ok, refusal


@pytest.fixture
async def line(database):
    async with bank_line(database, duplicate_codes=["E910"]) as line:
        yield line


async def is_undecided(line, payment):
    step = (await line.get(payment))["steps"][-1]
    return (step["name"], step["ended_at"]) == ("rail", None)


async def test_only_settlement_completes_and_only_a_definite_rejection_unwinds(line):
    payment, id = await line.unanswered("40.00")
    about_a_question = (
        f"<OrgnlGrpInf>{original('ASK1', 'pacs.028.001.03')}</OrgnlGrpInf><OrgnlTxId>"
    )
    for part in [
        *(status(id, code) for code in ("RCVD", "ACTC", "ACCP", "ACSP", "PDNG", "ACWP")),
        group_status(id, "ACCP"),
        status(id, "RJCT", because("AM05")),
        group_status(id, "RJCT", because("DU01")),
        group_status(id, "RJCT", because("DUPL")) + status(id, "RJCT"),
        status(id, "RJCT", because("E910", "Prtry")),
        status(id, "RJCT", because("NARR", words="Duplicate payment")),
        status(id, "RJCT", because("FF01")).replace("<OrgnlTxId>", about_a_question),
        status(id, "RJCT", because("NOOR")),
    ]:
        await line.hear(statuses(part))
        assert await is_undecided(line, payment), part
    assert await line.triage() == []

    await line.hear(statuses(status(id, "RJCT", because("Herr Würth is dead", "Prtry"))))
    assert (await line.until(payment, "failed"))["detail"] == "the rail rejected it: unspecified"
    assert await line.balance(MINA) == 100
    await line.agrees()


async def test_after_a_resend_a_rejection_that_names_no_question_waits_for_a_person(database):
    async with bank_line(database, pauses=[0.1, 0.1]) as line:
        payment, id = await line.unanswered("40.00")
        await line.until(payment, "needs_attention")
        await line.hear(statuses(status(id, "RJCT", because("AM04"))))
        assert await is_undecided(line, payment)

        await line.hear(statuses(status(id, "ACSC")))
        await line.until(payment, "completed")
        await line.agrees(EUR=-40)


async def test_a_status_may_name_its_transfer_by_any_id_alone_or_with_others(line):
    (a, one), (b, two), (c, three), (d, four) = [await line.unanswered("10.00") for _ in range(4)]
    await line.hear(
        statuses(
            group_status(one, "ACSC"),
            group_status(two, "RJCT", because("AC04")),
            status(UUID(three, version=4), "ACCC", by="OrgnlUETR"),
            status(four.upper(), "ACSC", by="OrgnlInstrId"),
            version="12",
        )
    )
    for payment, outcome in [(a, "completed"), (b, "failed"), (c, "completed"), (d, "completed")]:
        await line.until(payment, outcome)
    assert four.upper() not in (await line.trail(c))[-1]["body"]
    await line.agrees(EUR=-30)


async def test_returns_may_be_partial_for_a_whole_message_or_of_nothing_that_we_know(line):
    (first, one), (second, two) = [await line.unanswered("40.00") for _ in range(2)]
    total = '<GrpRtr>true</GrpRtr><TtlRtrdIntrBkSttlmAmt Ccy="EUR">40</TtlRtrdIntrBkSttlmAmt>'
    group = f"<OrgnlGrpInf>{original(two)}</OrgnlGrpInf>"
    await line.hear(
        returned(one, "15.00"),
        returned(one, "15.00"),
        returned(one, "15.00", "R2"),
        message("pacs.004.001.10", "PmtRtr", group, settlement(1, total)),
        returned("unheard-of", "3.00"),
    )
    await line.agrees(EUR=-7)
    assert [(await line.get(each))["refunded"] for each in (first, second)] == ["30.00", "40.00"]
    assert await line.balance(MINA) == 90
    assert await line.balance("liability.suspense.EUR") == 3


async def test_an_incoming_transfer_is_booked_once_and_two_equal_ones_twice(line):
    uetr, tx_id = f"<UETR>{new_id()}</UETR>", "<TxId>T1</TxId>"
    unnamed = transfers(*[transfer("100.00", "<TxId>NOTPROVIDED</TxId>")] * 2)
    for _ in range(2):
        await line.hear(transfers(transfer("1.00", uetr), transfer("10.00", tx_id)), unnamed)
    await line.agrees(EUR=211)
    assert await line.balance(MINA) == 311

    await line.hear(transfers(transfer("2.00", uetr)))
    assert "with other content" in (await line.triage())[0]["cause"]


async def test_what_can_never_be_handled_goes_to_triage_and_blocks_nothing(line):
    doctype = '<!DOCTYPE d [<!ENTITY name "Omar">]>'
    faulty = {
        "the file is empty": None,
        "this is not XML": b"\xff\x00{1:F01",
        "cut short": transfers(transfer("1.00"))[:-30],
        "DOCTYPE": doctype + transfers(transfer("1.00", name="&name;")),
        "not valid pacs.008.001.08: Element 'Nm'": transfers(transfer("1.00", name="Omar" * 40)),
        "not valid pacs.008.001.08: Element 'IBAN'": re.sub(
            "<Othr>.*</Othr>", "<IBAN>Omar's</IBAN>", transfers(transfer("1.00"))
        ),
        "NbOfTxs 2, but the message holds 1": transfers(transfer("1.00"), count=2),
        "XXQ is not in ISO 4217": transfers(transfer("1.00", currency="XXQ")),
        "no transfer that was sent from here": statuses(status("other", "ACSC")),
        "camt.053.001.08 message, not": message("camt.053.001.08", "BkToCstmrStmt", ""),
        "1 of its 3 entries": transfers(transfer("2.00"), transfer("0.001"), transfer("3.00")),
    }
    await line.hear(*faulty.values(), transfers(transfer("4.00")))

    causes = [letter["cause"] for letter in await line.triage()]
    assert [words for words in faulty if not any(words in cause for cause in causes)] == []
    assert len(causes) == len(faulty)
    assert "Omar" not in "".join(causes)
    await line.agrees(EUR=9)


async def test_a_message_in_triage_is_replayed_once_its_schema_is_there(database, tmp_path):
    async with bank_line(database, schemas=tmp_path) as line:
        payment, id = await line.unanswered("40.00")
        await line.hear(statuses(status(id, "ACSC"), version="03"))
        (letter,) = await line.triage()
        assert letter["cause"] == "there is no XSD here to check pacs.002.001.03 against"
        replay = f"/v1/payments/dead-letters/{letter['id']}/replay"
        assert refusal(await line.http.post(replay)) == (422, "replay_failed")

        (tmp_path / "pacs.002.001.03.xsd").symlink_to(PACKAGED / "pacs.002.001.10.xsd")
        ok(await line.http.post(replay))
        await line.until(payment, "completed")
        await line.agrees(EUR=-40)


async def test_triage_erases_a_message_only_once_it_has_long_been_closed(line, database):
    await line.hear("<old/>", "<recent/>", "<parked/>")
    old, recent, _ = await line.triage()
    for letter in (old, recent):
        ok(await line.http.post(f"/v1/payments/dead-letters/{letter['id']}/discard"))
    aging = "UPDATE dead_letter SET closed_at = closed_at - interval '8 days' WHERE id = $1"
    await database.sql("payments", aging, old["id"])

    async with open_pool(database.dsn("payments"), "payments") as pool:
        await dead_letters.erase_closed(pool, BANK_RAIL.group, 7)
    kept = await database.sql("payments", "SELECT value FROM dead_letter ORDER BY parked_at")
    assert [row["value"] for row in kept] == [None, b"<recent/>", b"<parked/>"]
