"""The bank rail against the simulated bank, whose own record must agree with the ledger."""

from decimal import Decimal

import pytest
from lxml import etree

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.kafka.consuming import KafkaConsumer
from counterfoil.common.bus.kafka.offsets import OffsetWatcher
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import BANK_RAIL, FROM_BANK, TO_BANK
from support.bank_rail import MINA, Line, bank_line
from support.basics import eventually, ok, refusal
from support.books import code
from support.in_process import in_process

QUICK = [0.3] * 40
SUSPENSE = "liability.suspense.EUR"


@pytest.fixture
async def line(database):
    async with bank_line(database) as line:
        yield line


@pytest.fixture
async def hasty(database):
    async with bank_line(database, pauses=QUICK) as line:
        yield line


def moved(line):
    return [(entry.kind, entry.amount) for entry in line.simulated.record]


async def summaries(line, payment):
    return [each["summary"] for each in await line.trail(payment)]


async def test_whatever_the_bank_does_its_record_agrees_with_the_ledger(hasty):
    for row in """
        accept        completed  90.00  paid
        refuse        failed     90.00
        time_out      completed  80.00  paid
        down          completed  70.00  paid
        lose_answer   completed  60.00  paid
        answer_twice  completed  50.00  paid
        return        returned   50.00  paid  returned
    """.strip().splitlines():
        behaviour, outcome, left, *kinds = row.split()
        before = len(moved(hasty))
        hasty.script(behaviour)
        await hasty.until(await hasty.pay_out("10.00"), outcome)
        await hasty.agrees()
        assert moved(hasty)[before:] == [(kind, "10.00") for kind in kinds], row
        assert await hasty.balance(MINA) == Decimal(left), row
    assert await hasty.triage() == []


async def test_a_resend_rejected_as_a_duplicate_is_paid_once_and_not_refunded(hasty):
    hasty.script("lose_answer")
    payment = await hasty.until(await hasty.pay_out("40.00"), "completed")

    first, second = hasty.sent[:2]
    assert first.value == second.value
    assert dict(first.headers)["content-type"] == b"application/xml"
    trail = await summaries(hasty, payment)
    assert {"received pacs.002.001.10 RJCT AM05", "sent pacs.028.001.03"} <= set(trail)
    assert moved(hasty) == [("paid", "40.00")]
    assert await hasty.balance(MINA) == 60
    await hasty.agrees()


async def test_a_rejected_resend_unwinds_only_once_the_bank_has_been_asked(hasty):
    hasty.script("time_out", "refuse")
    payment = await hasty.until(await hasty.pay_out("40.00"), "failed")

    assert (payment["code"], payment["detail"]) == ("rail_rejected", "the rail rejected it: AC04")
    assert b"pacs.028" in hasty.sent[-1].value
    assert await hasty.balance(MINA) == 100
    await hasty.agrees()


async def test_a_short_settlement_is_booked_for_what_moved(line):
    line.script("settle_short")
    await line.until(await line.pay_out("40.00"), "completed")

    await line.only("adjustment", "needs_attention")
    assert moved(line) == [("paid", "39.99")]
    assert await line.balance(SUSPENSE) == Decimal("0.01")
    await line.agrees()


async def test_an_outage_parks_payouts_and_one_replay_pays_each_once(database):
    async with bank_line(database, pauses=[0.5] * 3) as line:
        line.script("lose_answer", "lose_answer", usual="down")
        payments = [await line.pay_out("10.00") for _ in range(5)]
        for payment in payments:
            assert (await line.until(payment, "needs_attention"))["code"] == "outcome_unknown"
        assert await line.balance(MINA) == 50

        line.script()
        assert await line.replay(rail="bank") == 5
        for payment in payments:
            await line.until(payment, "completed")
        assert moved(line) == [("paid", "10.00")] * 5
        await line.agrees()


async def test_a_payout_that_the_bank_never_had_fails_as_unreachable_and_not_as_rejected(database):
    async with bank_line(database, pauses=[0.05] * 200, duplicate_window=0) as line:
        line.script("time_out")
        failed = await line.until(await line.pay_out("10.00"), "failed")
        assert failed["code"] == "rail_unreachable"
        assert failed["detail"].startswith("the rail never received it")
        assert await line.balance(MINA) == 100


async def test_amounts_keep_their_exponent_and_names_their_letters(line):
    for amount, currency in [("100", "JPY"), ("1.234", "KWD")]:
        await line.fund(amount, currency)
        payment = await line.pay_out(amount, currency, remittance="<b>Größe</b> & 王")
        await line.until(payment, "completed")
        assert f'<IntrBkSttlmAmt Ccy="{currency}">{amount}<'.encode() in line.sent[-1].value

    sent = etree.fromstring(line.sent[-1].value)
    assert sent.findtext(".//{*}Cdtr/{*}Nm") == "Wurth"
    assert sent.findtext(".//{*}Ustrd") == "(b)Grosse(/b) + Wang"
    assert sent.findtext(".//{*}DbtrAcct//{*}IBAN").endswith(MINA)
    assert moved(line) == [("paid", "100"), ("paid", "1.234")]
    await line.agrees()


async def test_what_the_rail_cannot_carry_is_refused_before_money_moves(line):
    for payee, cause in [
        ({"account": "DE89370400440532013001"}, "check digits"),
        ({"account": "12345678"}, "needs its `bank`"),
        ({"account": "1" * 35, "bank": "DEUTDEFF"}, "at most 34"),
        ({"bank": "Deutsche Bank"}, "is a BIC"),
        ({"name": None}, "needs the name"),
        ({"name": "Щ" * 40}, "at most 140"),
        ({"end_to_end_id": "x" * 36}, "at most 35"),
    ]:
        response = await line.ask_to_pay("1.00", **payee)
        assert refusal(response) == (422, "invalid_request")
        assert cause in response.json()["detail"]
    assert (line.sent, await line.find()) == ([], [])

    for payee in [
        {"account": "de89 3704 0044 0532 0130 00", "bank": "cobadeff"},
        {"account": "12345678", "bank": "20-00-00"},
    ]:
        await line.until(await line.pay_out("1.00", **payee), "completed")
    accounts = [entry.account for entry in line.simulated.record]
    assert accounts == ["DE89370400440532013000", "12345678"]


async def test_incoming_money_is_credited_and_can_be_refunded_to_its_payer(line):
    iban = Directory(line.bank.database.settings("payments")).iban(code(MINA))
    await line.simulated.pay_in(iban, "25.5", "EUR", "Łukasz Żak")
    incoming = await line.only("incoming", "completed")
    assert await line.balance(MINA) == Decimal("125.50")

    await line.until(ok(await line.refund(incoming, "5.50")), "completed")
    back = line.simulated.record[-1]
    assert (back.kind, back.amount, back.name) == ("paid", "5.50", "Lukasz Zak")
    assert back.account == "GB33BUKB20201555555555"
    assert await line.balance(MINA) == 120
    await line.agrees()


async def test_money_for_an_unknown_or_closed_account_waits_in_suspense(line):
    await line.books.open("00000002")
    ok(await line.books.control("close", "00000002"))
    for account in ("00000002", "00000003", "FR7630006000011234567890189"):
        await line.simulated.pay_in(account, "7.00", "EUR", "Omar")

    await line.agrees()
    assert [each["status"] for each in await line.find()] == ["needs_attention"] * 3
    assert await line.balance(SUSPENSE) == 21


async def test_a_return_that_comes_twice_and_before_the_status_is_booked_once(line):
    line.script("lose_answer")
    payment = await line.pay_out("40.00")
    await eventually(lambda: line.simulated.record)
    for _ in range(2):
        await line.simulated.send_back(await line.key(payment))

    await line.until(payment, "returned")
    await line.agrees()
    assert (await line.only("return", "completed"))["metadata"] == {"reason": "AC04"}
    assert await line.balance(MINA) == 100


async def test_outside_the_sandbox_the_rail_refuses_to_run_without_kafka(database):
    with pytest.raises(Problem, match="cannot run in one process"):
        async with in_process(database, "payments", rails={"bank": {"bic": BIC}}):
            pass


class BankOverKafka(DirectTransport):
    """Only the bank's two topics use the broker, which other tests share."""

    def __init__(self, kafka):
        super().__init__()
        self.kafka, self.out, self.consumers = kafka, KafkaPublisher(kafka), []

    def attach(self, inbox):
        if inbox.subscription == BANK_RAIL:
            self.consumers.append(KafkaConsumer(self.kafka, "test", inbox))
        else:
            super().attach(inbox)

    async def publish(self, records):
        if outbound := [record for record in records if record.topic == TO_BANK]:
            await self.out.publish(outbound)
        await super().publish(records)

    async def run(self):
        if self.consumers:
            await self.consumers.pop().run()


async def test_over_kafka_a_restarted_bank_repeats_itself_and_nothing_is_booked_twice(
    database, kafka, tmp_path
):
    logbook, watcher = tmp_path / "bank.jsonl", OffsetWatcher(kafka)
    async with in_process(database) as services:
        services.transport = BankOverKafka(kafka)
        await services.start(*EVERY, rails={"bank": {"bic": BIC, "pauses": [1] * 60}})
        line = Line(services, Bank(Script(), logbook))
        await line.fund("100.00")
        async with line.simulated.running(kafka):
            line.script("lose_answer", "return")
            await line.until(await line.pay_out("10.00"), "completed")
            await line.until(await line.pay_out("20.00"), "returned")
            await line.simulated.pay_in(MINA, "5.00", "EUR", "Omar")

        line.simulated = Bank(Script(), logbook)
        await services.transport.out.publish([Record(FROM_BANK, None, b"<Document>", [])])
        async with line.simulated.running(kafka):
            await line.until(await line.pay_out("1.00"), "completed")
        await watcher.caught_up(BANK_RAIL)
        await watcher.close()
        await services.transport.out.close()

        await line.agrees()
        assert await line.balance(MINA) == 94
        assert [letter["preview"] for letter in await line.triage()] == ["<Document>"]
