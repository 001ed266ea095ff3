import asyncio
import random
import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.cli.sandbox.sftp_home import home, sender_settings
from counterfoil.common.database import open_pool
from counterfoil.ledger.history import listing
from counterfoil.payments.reconciliation import breaks, loading, matching, references, rules, store
from counterfoil.payments.reconciliation.model import Span
from support.bank_rail import MINA, bank_line
from support.basics import eventually, new_id, ok
from support.books import outcome
from support.files import hang_after
from support.in_process import in_process
from support.reconciling import FLOAT, IBAN, Line, Reconciling, camt, closing_of, day, mt940

SERVICES = ("ledger", "payments", "outbox-relay")


@pytest.fixture
async def desk(database):
    async with in_process(database, *SERVICES) as services:
        desk = Reconciling(services)
        await desk.set_up()
        yield desk


def told(case):
    """A break as its kind, and the amounts of its line and its entry."""
    return case["kind"], *(case[side] and case[side]["amount"] for side in ("line", "entry"))


def planted(seed, count):
    """Our entries, the bank's lines, and the breaks that lie between them."""
    rng = random.Random(seed)
    amounts = (f"{cents / 100:.2f}" for cents in rng.sample(range(10_001, 10**6, 2), 2 * count))
    ours, theirs, expected = [], [], []
    for number in range(count):
        amount, on = rng.choice(("", "-")) + next(amounts), rng.randint(1, 25)
        entry = Line(on, amount, f"INV-{number:05}")
        line = replace(entry, day=on + rng.randint(0, 2), bank_reference=f"B{number}X")
        entries, lines = [entry], [line]
        match fate := rng.randrange(60):
            case 0:
                entries, found = [], ("missing_here", amount, None)
            case 1:
                lines, found = [], ("missing_there", None, amount)
            case 2:
                line.amount = str(Decimal(amount) + Decimal("0.01"))
                found = ("amount", line.amount, amount)
            case 3:
                entry.currency, found = "USD", ("currency", amount, amount)
            case 4:
                lines.append(replace(line, bank_reference=f"B{number}Y"))
                found = ("duplicate", amount, None)
            case 5:
                entries, found = [entry, entry], ("duplicate", None, amount)
            case 6 | 7:  # only the amount says which
                line.reference = None
            case 8 | 9:  # the reference is among other words
                line.reference, line.text = None, f"Thanks for inv-{number:05}, and regards"
            case 10 | 11 | 12:  # a batch, with details, or with a reference, or with neither
                entries.append(Line(on, next(amounts), entry.reference + "B" * (fate == 10)))
                line.amount = str(closing_of(0, entries))
                line.reference = entry.reference if fate == 11 else None
                line.details = [(e.amount, e.reference) for e in entries if fate == 10]
            case 13 | 14 | 15 | 16:  # many have one amount
                entry.amount = line.amount = "9.99"
            case 17:  # two that are alike on both sides
                entries, lines = [entry, entry], [line, line]
        expected += [found] if fate <= 5 else []
        ours += entries
        theirs += lines
    return ours, sorted(theirs, key=lambda line: line.day), expected


async def test_planted_breaks_of_each_kind_are_all_found_and_no_others(desk, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_ENTRIES", 1000)
    monkeypatch.setattr(listing, "_A_PAGE", 400)
    await desk.set_up("USD")
    ours, theirs, expected = planted(seed=5, count=3000)
    assert len({kind for kind, _, _ in expected}) == 5
    await desk.book(*ours)
    await desk.load(camt(1, 31, "0", [], account="GB33BUKB20201555555555", currency="USD"))
    await desk.load(camt(1, 31, "0", theirs))
    run = await desk.run()
    assert Counter(map(told, await desk.breaks())) == Counter(expected)
    assert run["breaks_opened"] == run["breaks_open"] == len(expected)
    proof = await desk.proof()
    assert proof["statement_balance"] == str(closing_of(0, theirs))
    assert proof["ledger_balance"] == (await desk.books.account("float"))["posted"]
    assert (proof["unexplained"], proof["reconciled"]) == ("0.00", False)
    nothing = {"lines": 0, "entries": 0, "breaks_opened": 0, "breaks_ended": 0}
    assert await desk.run() == run | nothing


async def test_a_batched_line_is_matched_as_two_and_counted_once(desk):
    await desk.book(Line(3, "329.56", "E2E-1"), Line(3, "100.00", "E2E-2"), Line(9, "30.00"))
    lines = [
        Line(3, "429.56", details=[("329.56", "E2E-1"), ("100.00", "E2E-2")]),
        Line(9, "30.00", details=[("10.00", "E2E-3"), ("20.00", "E2E-4")]),
    ]
    assert (await desk.load(camt(1, 20, "0", lines)))["lines"] == 2
    assert (await desk.load(mt940(1, 20, "0", lines)))["known"] == 2
    await desk.run()
    matches = Counter((item["match"], item["rule"]) for item in await desk.items())
    assert sorted((rule, size) for (_, rule), size in matches.items()) == [
        *(("amount_and_date", 3), ("reference", 2), ("reference", 2))
    ]
    assert ok(await desk.confirm()) == {"confirmed": 1}
    proof = await desk.proof()
    assert (proof["statement_balance"], proof["reconciled"]) == ("459.56", True)


async def test_overlapping_statements_count_once_and_faults_in_them_are_reported(desk):
    coffee, rent = Line(2, "-3.50"), Line(3, "900.00", "RENT-3")
    first = camt(1, 3, "0", [coffee, coffee, rent])
    assert [(await desk.send(first)).status_code for _ in range(2)] == [201, 200]
    later = [coffee, coffee, coffee, rent, Line(4, "7.00")]
    assert (await desk.load(mt940(2, 4, "0", later)))["known"] == 3
    rows = "Date,Amount,Reference\n2025-03-03,900.00,RENT-3\n2025-03-04,7.00,\n"
    assert (await desk.load(rows.encode()))["known"] == 2
    # Its balance shows that this one follows on, so its equal line is another.
    assert (await desk.load(camt(4, 4, "896.50", [Line(4, "7.00")])))["known"] == 0
    assert len(await desk.items(side="statement")) == 6

    await desk.book(*later, Line(4, "7.00"), Line(6, "50.00"))
    loaded = ok(await desk.send(camt(8, 20, "953.50", [])))
    assert [(gap["last_day"], gap["amount"]) for gap in loaded["gaps"]] == [(str(day(4)), "50.00")]
    await desk.run()
    assert "50.00" not in [told(case)[2] for case in await desk.breaks()]
    assert (await desk.proof())["unexplained"] == "50.00"
    assert ok(await desk.send(camt(5, 7, "903.50", [Line(6, "50.00")])))["gaps"] == []
    assert (await desk.proof())["unexplained"] == "0.00"

    unsound = await desk.load(camt(21, 21, "953.50", [Line(21, "1.00")], closing="955.50"))
    assert unsound["adds_up"] is False
    assert unsound["problems"]
    proof = await desk.proof()
    assert (proof["not_adding_up"], proof["unexplained"]) == ([unsound["id"]], "1.00")
    listed = await desk.http.get("/v1/statements", params={"adds_up": "false"})
    assert ok(listed)["items"] == [unsound]

    await desk.book(Line(21, "1.00"))
    assert (await desk.run())["lines"] == 2
    request = {"id": new_id(), "reason": "the bank is sending another"}
    relied_on = await desk.post(f"statements/{(await desk.load(first))['id']}/withdraw", **request)
    assert outcome(relied_on) == "statement_overlapped"
    for status in (201, 200):
        withdrawn = await desk.post(f"statements/{unsound['id']}/withdraw", **request)
        assert withdrawn.status_code == status
    proof = await desk.proof()
    assert (proof["not_adding_up"], proof["unexplained"]) == ([], "0.00")
    assert (await desk.items(status="open"))[-1]["amount"] == "1.00"


async def test_equal_balances_hide_no_overlap_and_equal_amounts_make_none(desk):
    swept = [Line(2, "5.00", "IN-1"), Line(2, "-5.00", "SWEEP-1")]
    await desk.load(camt(1, 2, "0", swept))
    assert (await desk.load(camt(2, 3, "0", [*swept, Line(3, "7.00")])))["known"] == 2
    for name in ("Mina", "Omar"):
        loaded = await desk.send(f"Date,Name,Amount\n{day(4)},{name},-1.00\n".encode())
        assert (loaded.status_code, loaded.json()["statements"][0]["known"]) == (201, 0)
    assert len(await desk.items(side="statement")) == 5
    assert "asset.float.bank.JPY" in (await desk.send(camt(1, 1, "0", [], currency="JPY"))).text


async def test_a_statement_goes_to_the_account_that_it_can_only_be_of(desk):
    assert (await desk.load(camt(1, 1, "0", [])))["account"] == FLOAT
    assert (await desk.proof())["identifiers"] == [IBAN]
    other = camt(1, 1, "0", [Line(1, "5.00")], account="GB33BUKB20201555555555")
    assert outcome(await desk.send(other)) == "unknown_bank_account"
    assert outcome(await desk.send(other, "float")) == "wrong_account"
    assert outcome(await desk.send(camt(1, 1, "0", [], currency="JPY"))) == "unknown_bank_account"
    assert (
        outcome(await desk.send(camt(2, 2, "0", [Line(2, "1")] * 9)[:-60])) == "invalid_statement"
    )
    assert await desk.items() == []

    cards = "asset.float.cards.EUR"
    await desk.books.open(cards)
    assert (await desk.load(other, cards))["account"] == cards
    assert (await desk.send(other)).status_code == 200
    taken = await desk.post("reconciliations", account=cards, identifiers=[IBAN.lower()])
    assert outcome(taken) == "wrong_account"
    rows = b"Date,Amount\n03/04/2025,2.00\n"
    assert outcome(await desk.send(rows, cards)) == "invalid_statement"
    await desk.save(cards, profile={"dates": "mdy"})
    assert (await desk.save(cards, grace_days=1))["profile"] == {"dates": "mdy"}
    assert (await desk.load(rows, cards))["first_day"] == "2025-03-04"


async def test_breaks_wait_out_their_grace_and_clear_when_the_other_side_comes(desk):
    await desk.save(auto_confirm=True)
    await desk.book(Line(-40, "70.00"), Line(0, "30.00", "IN-TRANSIT"))
    *_, wrong = await desk.book(
        Line(2, "10.00", "SLOW-1"), Line(2, "20.00", "SLOW-2"), Line(1, "5")
    )
    await desk.reverse(wrong, on=2)
    await desk.book(Line(2, "5.00"))
    await desk.load(camt(1, 3, "70.00", [Line(1, "30.00", "IN-TRANSIT"), Line(2, "5.00")]))
    assert (await desk.run())["breaks_open"] == 0
    proof = await desk.proof()
    assert (proof["open_entries"]["amount"], proof["reconciled"]) == ("30.00", True)

    await desk.load(camt(4, 4, "105.00", []))
    await desk.run()
    assert [item["rule"] for item in await desk.items()].count("reversal") == 2
    slow, short = await desk.breaks(kind="missing_there", min_age_days=30, assigned=False)
    ok(await desk.post(f"breaks/{short['id']}/assign", owner="treasury"))
    await desk.load(camt(5, 9, "105.00", [Line(9, "10.00", "SLOW-1"), Line(9, "19.00", "SLOW-2")]))
    assert (await desk.run())["breaks_ended"] == 1
    assert [case["id"] for case in await desk.breaks("cleared")] == [slow["id"]]
    (now,) = await desk.breaks(owner="treasury")
    assert (now["id"], now["kind"], now["difference"]) == (short["id"], "amount", "-1.00")

    async with open_pool(desk.bank.database.dsn("payments"), "payments") as pool:
        for days, names in ((36_500, {"Würth"}), (30, {None})):
            await store.erase(pool, days)
            assert {item["counterparty"] for item in await desk.items(side="statement")} == names


async def test_a_run_has_no_work_until_something_that_it_depends_on_changes(desk, monkeypatch):
    await desk.book(Line(2, "1.00"), Line(4, "2.00"))
    await desk.load(camt(1, 3, "0", []))
    await desk.run()
    await desk.run()
    with monkeypatch.context() as patch:
        patch.delattr(matching, "gather")
        assert (await desk.run())["breaks_open"] == 0
    for change in (desk.save(grace_days=1), desk.load(camt(4, 5, "0", []))):
        await change
        assert [(await desk.run())["breaks_opened"] for _ in range(2)] == [1, 0]


async def test_a_lines_text_is_kept_as_the_bank_wrote_it(desk):
    await desk.load(b'Date,Amount,Reference,Name\n2025-03-01,-1.00,"A\tB\nC",\\N \\. \\\n')
    (item,) = await desk.items()
    assert (item["reference"], item["counterparty"]) == ("A B C", "\\N \\. \\")


async def test_a_person_ends_each_break_and_the_balance_is_still_proved(desk):
    await desk.book(Line(2, "20.00", "PAY-1"), Line(2, "8.00"), Line(3, "8.00"), Line(4, "0.03"))
    lines = [Line(2, "19.00", "PAY-1"), Line(3, "8.00"), Line(4, "8.00"), Line(5, "-2.50")]
    await desk.load(camt(1, 20, "0", [*lines, Line(6, "-6.00")]))
    await desk.run()
    cases = {told(case): case for case in await desk.breaks()}

    eights = [item["number"] for item in await desk.items() if item["amount"] == "8.00"]
    request, path = {"id": new_id(), "reason": "same payer"}, f"reconciliations/{FLOAT}/matches"
    assert outcome(await desk.post(path, **request, items=eights[1:])) == "unbalanced"
    assert outcome(await desk.post(path, **request, items=[*eights, 999])) == "unknown_item"
    for status in (201, 200):
        assert (await desk.post(path, **request, items=eights)).status_code == status
    again = await desk.post(path, **request | {"id": new_id()}, items=eights)
    assert outcome(again) == "already_matched"

    short, id = cases["amount", "19.00", "20.00"], new_id()
    too_much, right = await desk.book(Line(15, "-1.10"), Line(15, "-1.00"))
    assert outcome(await desk.resolve(short, journal=too_much)) == "unbalanced"
    assert outcome(await desk.resolve(short, journal=new_id())) == "wrong_journal"
    await desk.reverse(too_much, on=15)
    for status in (201, 200):
        assert (await desk.resolve(short, id, journal=right)).status_code == status
    assert outcome(await desk.resolve(short, id)) == "id_conflict"
    assert outcome(await desk.resolve(short)) == "break_ended"

    fee, interest = cases["missing_here", "-2.50", None], cases["missing_here", "-6.00", None]
    named, met = await desk.book(Line(16, "-2.50", fee["reference"]), Line(6, "-6.00"))
    ok(await desk.resolve(cases["missing_there", None, "0.03"]))
    assert (await desk.run())["breaks_open"] == 0
    assert ok(await desk.resolve(interest, journal=met))["status"] == "resolved"
    journals = {case["id"]: case["journal"] for case in await desk.breaks("resolved")}
    assert [journals[case["id"]] for case in (short, fee, interest)] == [right, named, met]
    proof = await desk.proof()
    assert (proof["accepted"], proof["unexplained"], proof["reconciled"]) == ("-0.03", "0.00", True)
    assert await desk.items(status="open") == []


async def test_payouts_returns_and_incoming_payments_reconcile_with_the_simulated_bank(database):
    async with bank_line(database) as line:
        desk = Reconciling(line.bank)
        await desk.save(grace_days=0)
        line.script("accept", "accept", "refuse", "return", "settle_short")
        for _ in range(5):
            await line.pay_out("5.00")
        for _ in range(2):
            await line.simulated.pay_in(MINA, "5.00", "EUR", "Omar")

        async def all_booked():
            return len(await line.find()) == 9 and not await line.find(status="pending")

        await eventually(all_booked)
        await desk.load(line.simulated.statement("EUR"))
        await desk.run()
        # The test funded the account without the bank.
        assert [told(case) for case in await desk.breaks()] == [("missing_there", None, "100.00")]
        by_rule = Counter(item["rule"] for item in await desk.items(side="statement"))
        assert by_rule == {"reference": 6, "batch": 1}
        assert (await desk.proof())["unexplained"] == "0.00"
        await line.audit()


async def test_a_kill_while_loading_or_matching_loses_and_doubles_nothing(desk):
    lines = [Line(2, "1.00", "ONE-1"), Line(2, "2.00", "TWO-2")]
    await desk.book(lines[0])
    statement = camt(1, 9, "0", lines)
    for owner, step, work, items in (
        (loading, "_insert_lines", lambda: desk.load(statement), 0),
        (breaks, "review", desk.run, 3),
    ):
        with pytest.MonkeyPatch.context() as patch:
            reached = hang_after(patch, owner, step)
            task = asyncio.create_task(work())
            await reached.wait()
            await desk.bank.database.sql(
                "payments",
                """
                SELECT pg_terminate_backend(pid) FROM pg_locks
                WHERE locktype = 'advisory' AND objid::int IN
                    (hashtext('load statements'), hashtext('match items'))
                  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                """,
            )
            task.cancel()
            await asyncio.wait([task])
        assert len(await desk.items(status="open")) == items
        assert await desk.breaks() == []
        await asyncio.gather(work(), work())
    assert [item["rule"] for item in await desk.items()] == ["reference", None, "reference"]
    assert [told(case) for case in await desk.breaks()] == [("missing_here", "2.00", None)]


async def test_the_copy_begins_again_when_the_ledger_has_been_restored(desk):
    _, lost = await desk.book(Line(2, "1.00"), Line(2, "2.00", "TWO-2"))
    await desk.load(camt(1, 9, "0", [Line(2, "1.00"), Line(2, "2.00", "TWO-2")]))
    await desk.run()
    ok(await desk.confirm())
    # The ledger still has the first entry, whose match stays. The second is now another journal's.
    sql = desk.bank.database.sql
    await sql("payments", "UPDATE item SET journal = $2 WHERE journal = $1", lost, new_id())
    await sql("payments", "UPDATE ledger_copy SET epoch = 0, version = 99")
    assert (await desk.run())["entries"] == 1
    assert len(await desk.items()) == 4
    assert (await desk.proof())["reconciled"]


async def test_statements_come_by_sftp_and_are_matched_on_a_schedule(database, tmp_path):
    async with sftp_server(tmp_path, 0) as server:
        settings = sender_settings(tmp_path, server.port, [])
        bank = {name: settings[name] for name in settings.keys() - {"accounts"}}
        quick = {"poll_seconds": 0.02, "quiet_seconds": 0.05, "every_seconds": 0.1}
        rails = {"reconciliation": quick | {"banks": {"main": bank}}}
        async with in_process(database, *SERVICES, rails=rails) as services:
            desk, folder = Reconciling(services), home(tmp_path)
            await desk.set_up()
            await desk.book(line := Line(2, "1.00", "ONE-1"))
            (folder / "inbox" / "a.sta").write_bytes(mt940(1, 9, "0", [line]))
            (folder / "inbox" / "b.txt").write_bytes(b"Dear customer\n")
            await desk.until_reconciled()
            await eventually(lambda: len(list(folder.glob("refused/*"))) == 2)
            await eventually(lambda: list(folder.glob("done/*-a.sta")))
            assert (
                next(folder.glob("refused/*.txt.txt")).read_text().startswith("invalid_statement")
            )


def test_a_reference_is_known_however_a_bank_writes_it():
    key = "0f8fad5b-d9cb-869f-a165-70867728950e"
    forms = key, key.replace("-869f", "-469f"), key.replace("-", "").upper(), "0f8fad5bd9cb869f"
    assert len(references.keys_of(forms)) == 1
    ours = references.key_of("PAY-000042")
    for text in ("/EREF/PAY-000042/REMI/x", "EREF+PAY-000042 SVWZ+Rent", "pay 000042"):
        assert ours in references.keys_of((), text)
    prose = "Rent paid on 2025-03-01, which is 1200.00 in all, with thanks"
    assert references.keys_of(("NOTPROVIDED", "0000", "1"), prose) == set()


@pytest.mark.parametrize(
    ("statements", "missing"),
    [
        ("1-1:0>5 2-2:5>9 3-3:9>9", []),
        ("1-1:0>5 3-3:9>9", [(5, 9)]),
        ("1-1:0>5 1-3:7>9", [(5, 7)]),
        ("1-2:0>5 2-3:7>9", [(5, 7)]),
        ("1-5:0>5 3-8:2>9 9-9:9>1", []),
        # Parts of a day, or pages of a statement, in any order.
        ("1-1:0>5 2-2:7>5 2-2:5>7 3-3:5>6", []),
        ("1-5:4>9 1-5:0>4 6-6:9>9", []),
        ("1-1:0>5 2-2:5>6 2-2:7>8", [(6, 7)]),
    ],
)
def test_a_gap_is_an_opening_balance_that_no_statement_leads_to(statements, missing):
    rows = [list(map(int, re.findall(r"\d+", each))) for each in statements.split()]
    spans = [Span(n, "", day(a), day(b), *balances) for n, (a, b, *balances) in enumerate(rows)]
    assert [(after.closing, before.opening) for after, before in rules.gaps(spans)] == missing


async def test_a_break_is_found_by_its_reference_and_offered_what_makes_up_its_difference(desk):
    far, near, part, _, _ = await desk.book(
        Line(1, "70.00"), Line(10, "70.00"), Line(11, "30.00"), Line(12, "-70.00"), Line(13, "71")
    )
    await desk.book(Line(25, "-9.00", "INV-9"))
    theirs = [Line(20, "70.00"), Line(25, "-10.00", "INV-9"), Line(26, "1.00")]
    await desk.load(camt(1, 31, "0", theirs))
    await desk.run()
    cases = await desk.breaks()
    assert await desk.breaks(newest_first=True) == cases[::-1]
    lone, pair = (
        next(c for c in cases if c["difference"] == d and c["line"]) for d in ("70.00", "-1.00")
    )
    for written in (lone["reference"], lone["reference"].lower(), str(lone["number"])):
        assert await desk.breaks(reference=written) == [lone]

    async def offered(case, field):
        found = ok(await desk.http.get(f"/v1/breaks/{case['id']}/counterparts"))
        return [[item[field] for item in found[which]] for which in ("exact", "partial")]

    assert await offered(lone, "journal") == [[near, far], [part]]
    assert await offered(pair, "amount") == [["1.00"], []]
    ok(await desk.resolve(lone))
    assert await offered(lone, "journal") == [[], []]
