"""Money that the bank announces is not booked, on a customer or on the float, until it settles."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from counterfoil.cli.sandbox.bank import BIC
from counterfoil.common.directory import Directory
from support.bank_rail import (
    MINA,
    US,
    agent,
    bank_line,
    because,
    group_status,
    message,
    original,
    settlement,
    status,
    statuses,
    transfer,
    transfers,
)
from support.basics import eventually, new_id, ok, refusal
from support.books import code

SUSPENSE = "liability.suspense.EUR"
INSTANT = "<PmtTpInf><LclInstrm><Cd>INST</Cd></LclInstrm></PmtTpInf>"


@pytest.fixture
async def line(database):
    async with bank_line(database) as line:
        yield line
        await line.audit()


def in_days(days):
    return datetime.now(UTC).date() + timedelta(days)


async def pay_in(line, amount, **terms):
    key = await line.simulated.pay_in(MINA, amount, "EUR", "Omar", **terms)
    (payment,) = await line.find(known_as=key)
    return key, payment


async def books_show(line, mina, suspense="0"):
    """Once only unsettled money is pending. The float began with Mina's 100.00."""

    async def only_unsettled():
        pending = await line.find(status="pending")
        return all(each["steps"][-1]["name"] == "settlement" for each in pending)

    await eventually(only_unsettled)
    expected = [Decimal(mina), Decimal(suspense), Decimal(mina) + Decimal(suspense)]
    assert [await line.balance(name) for name in (MINA, SUSPENSE, "float.EUR")] == expected


async def bank_agrees(line, mina, suspense="0"):
    await books_show(line, mina, suspense)
    assert await line.balance("float.EUR") == 100 + line.simulated.net().get("EUR", 0)
    assert await line.triage() == []


async def advance(line, days):
    body = {"id": new_id(), "to": in_days(days).isoformat()}
    ok(await line.books.http.post("/v1/day/advance", json=body))


def bulk(id, header, *parts):
    """A pacs.008 whose group header ends in `header`."""
    xml = transfers(*parts).replace("</SttlmInf>", f"</SttlmInf>{header}")
    return xml[: xml.index("<MsgId>") + 7] + id + xml[xml.index("</MsgId>") :]


@pytest.mark.parametrize("kind", ["instant", "cover"])
async def test_an_offer_or_a_cover_is_credited_only_once_confirmed_in_either_order(line, kind):
    (good, confirmed), (bad, rejected) = [await pay_in(line, "7.00", kind=kind) for _ in range(2)]
    assert (confirmed["status"], confirmed["steps"][0]["name"]) == ("pending", "settlement")
    await bank_agrees(line, "100")

    await line.simulated.decide(good, "confirm")
    await line.simulated.decide(bad, "reject")
    assert (await line.until(rejected, "failed"))["code"] == "rail_rejected"
    await bank_agrees(line, "107")

    for decision, ending in (("confirm", "completed"), ("reject", "failed")):
        _, payment = await pay_in(line, "1.00", kind=kind, decision=decision, decision_first=True)
        await line.until(payment, ending)
    await bank_agrees(line, "108")


async def test_a_transfer_or_return_that_settles_later_is_booked_when_its_day_comes(line):
    payouts = [await line.until(await line.pay_out("10.00"), "completed") for _ in range(2)]
    keys = [await line.key(payout) for payout in payouts]
    for key in keys:
        await line.simulated.send_back(key, "12.00", in_days(2))
    await line.simulated.decide(keys[1], "reject")
    _, later = await pay_in(line, "5.00", settles_on=in_days(2))
    await pay_in(line, "0.50", kind="instant", settles_on=in_days(2), decision="confirm")
    await pay_in(line, "70.00", settles_on=in_days(2), decision="reject")
    await pay_in(line, "300.00", settles_on=in_days(42))
    assert later["detail"] == f"it settles on {in_days(2)}"
    assert refusal(await line.resolve(later, "settled")) == (422, "not_resolvable")
    assert [(await line.get(each))["status"] for each in payouts] == ["completed"] * 2
    await bank_agrees(line, "80")

    await advance(line, 2)
    await line.until(later, "completed")
    await line.until(payouts[0], "returned")
    await bank_agrees(line, "95.50", suspense="2")
    await pay_in(line, "1.00", settles_on=in_days(2))
    await line.simulated.send_back(keys[1])
    await bank_agrees(line, "106.50", suspense="2")


async def test_a_future_transfer_is_booked_by_the_clock_too(line):
    _, later = await pay_in(line, "5.00", settles_on=in_days(42))
    assert later["execute_at"].startswith(f"{in_days(42)}T00:00:00")
    ((due,),) = await line.bank.database.sql("payments", "SELECT due_at FROM payment")
    assert due == datetime.fromisoformat(later["execute_at"])
    await line.bank.database.sql(
        "payments",
        "UPDATE payment SET due_at = now(), body = convert_to("
        "replace(convert_from(body, 'UTF8'), $1, '2020-01-01T'), 'UTF8')",
        f"{in_days(42)}T",
    )
    await line.until(later, "completed")
    await books_show(line, "105")


async def test_money_with_no_word_parks_and_the_rail_may_overrule_the_person(database):
    async with bank_line(database, instant_deadline=0.2, cover_deadline=0) as line:
        offer, taken = await pay_in(line, "7.00", kind="instant")
        cover, refused = await pay_in(line, "3.00", kind="cover")
        for payment in (taken, refused):
            parked = await line.until(payment, "needs_attention")
            assert parked["code"] == "settlement_unconfirmed"
        assert await line.replay() == 0
        assert refusal(await line.resolve(taken, "leave")) == (422, "not_resolvable")
        assert ok(await line.resolve(taken, "settled"))["status"] == "completed"
        assert ok(await line.resolve(refused, "rejected"))["status"] == "failed"
        await books_show(line, "107")

        await line.simulated.decide(offer, "reject")
        await line.simulated.decide(cover, "confirm")
        await bank_agrees(line, "100", suspense="3")
        await line.audit()


async def test_money_for_another_bank_never_reaches_our_customer_of_that_number(line):
    _, passing = await pay_in(line, "7.00", kind="other_bank")
    _, astray = await pay_in(line, "3.00", kind="misrouted")
    assert (await line.until(passing, "needs_attention"))["code"] == "in_suspense"
    assert (astray["status"], astray["code"]) == ("needs_attention", "settlement_unconfirmed")
    await bank_agrees(line, "100", suspense="7")
    ok(await line.resolve(astray, "settled"))
    await books_show(line, "100", suspense="10")


async def test_a_creditor_agent_is_ours_by_its_bic_or_its_sort_code(line):
    def member(id, system="GBDSC"):
        return (
            f"<ClrSysMmbId><ClrSysId><Cd>{system}</Cd></ClrSysId><MmbId>{id}</MmbId></ClrSysMmbId>"
        )

    partner = f"<BICFI>{BIC}</BICFI>"
    iban = Directory(line.bank.database.settings("payments")).iban(code(MINA))
    ours = ["<BICFI>CFOLGB20XXX</BICFI>", member("990001"), partner + member("990001")]
    ours += ["<Othr><Id>NOTPROVIDED</Id></Othr>", US + member("12345678", "DEBLZ")]
    others = [member("200000"), member("990001", "DEBLZ"), US + member("200000"), partner]
    others += ["<Nm>Deutsche Bank</Nm>", "<BICFI>DEUTDEFF</BICFI>" + member("990001")]
    by_iban = transfer("0.10", to=partner).replace(
        f"<Othr><Id>{MINA}</Id></Othr>", f"<IBAN>{iban}</IBAN>"
    )
    await line.hear(
        transfers(*(transfer("1.00", to=to) for to in ours), by_iban),
        transfers(*(transfer("10.00", to=to) for to in others)),
    )
    await books_show(line, "105.10", suspense="60")


async def test_a_group_header_speaks_for_each_transfer_that_does_not_speak_for_itself(line):
    ordinary = "</PmtId><PmtTpInf><LclInstrm><Cd>CORE</Cd></LclInstrm></PmtTpInf>"
    dated = f"<IntrBkSttlmDt>{in_days(42)}+01:00</IntrBkSttlmDt><SttlmInf>"
    for_us = transfer("4.00").replace("<Dbtr>", agent("InstdAgt", "CFOLGB20") + "<Dbtr>")
    await line.hear(
        bulk("A", INSTANT, transfer("10.00"), transfer("1.00").replace("</PmtId>", ordinary)),
        bulk("B", "", transfer("20.00", day=""), transfer("2.00")).replace("<SttlmInf>", dated),
        bulk("C", agent("InstdAgt", "DEUTDEFF"), transfer("40.00"), for_us),
        bulk(
            "D", INSTANT, transfer("80.00", "<TxId>1</TxId>"), transfer("90.00", "<TxId>2</TxId>")
        ),
    )
    await books_show(line, "107")

    await line.hear(
        statuses(group_status("A", "ACTC")), statuses(group_status("C", "ACSC")),
        statuses(group_status("D", "RJCT"), status("1", "RJCT", because("AB05"))),
    )  # fmt: skip
    await books_show(line, "107")
    assert sorted(each["amount"] for each in await line.find(status="failed")) == ["80.00", "90.00"]
    await line.hear(statuses(group_status("A", "ACCP")), statuses(group_status("B", "RJCT")))
    await books_show(line, "117")
    assert (await line.find(status="pending"), await line.triage()) == ([], [])


async def test_a_status_names_one_offer_and_repeats_of_it_change_nothing(line):
    def about(id, code):
        group = f"<OrgnlGrpInf>{original(id)}</OrgnlGrpInf>"
        return statuses(status("T1", code).replace("<OrgnlTxId>", f"{group}<OrgnlTxId>"))

    offers = [
        bulk(id, INSTANT, transfer(amount, "<TxId>T1</TxId>", day=day))
        for id, amount, day in [("A", "1.00", "2020-01-01"), ("B", "20.00", "2020-01-02")]
    ]
    await line.hear(*offers, statuses(status("T1", "ACCP")))
    assert len(await line.triage()) == 1
    await books_show(line, "100")
    for _ in range(2):
        await line.hear(about("A", "ACCP"), about("B", "RJCT"), about("B", "ACCP"), *offers)
        await books_show(line, "101")


async def test_a_rejection_beats_a_confirmation_when_both_come_before_the_offer(line):
    offer = bulk("A", INSTANT, transfer("5.00", "<TxId>T1</TxId>"))
    await line.hear(statuses(status("T1", "ACCP")), statuses(status("T1", "RJCT")), offer)
    assert (await line.only("incoming", "failed"))["journals"] == []
    assert await line.triage() == []


async def test_a_cover_must_be_for_us_and_for_the_whole_amount(line):
    key, payment = await pay_in(line, "7.00", kind="cover")

    def cover(amount, creditor):
        body = (
            f"<CdtTrfTxInf><PmtId><EndToEndId>E</EndToEndId><UETR>{key}</UETR></PmtId>"
            f'<IntrBkSttlmAmt Ccy="EUR">{amount}</IntrBkSttlmAmt>{agent("Cdtr", creditor)}'
            "</CdtTrfTxInf>"
        )
        return message("pacs.009.001.08", "FICdtTrf", body, settlement(1))

    accepted = statuses(status(key, "ACCP", by="OrgnlUETR"))
    await line.hear(cover("6.00", "CFOLGB20"), cover("7.00", "DEUTDEFF"), accepted)
    assert len(await line.triage()) == 2
    await books_show(line, "100")
    await line.hear(cover("7", "CFOLGB20"))
    await line.until(payment, "completed")


async def test_an_offer_that_is_sent_again_as_a_settled_transfer_is_credited_once(line):
    settled = transfer("5.00", f"<UETR>{new_id()}</UETR>")
    await line.hear(bulk("A", INSTANT, settled), transfers(settled), transfers(settled))
    await books_show(line, "105")
