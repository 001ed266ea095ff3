"""The finance team's commands, against a sandbox. Each test has a currency of its own."""

import asyncio
import csv
import re
from datetime import date, timedelta

import pytest

from counterfoil.cli import target
from counterfoil.client import Retries
from support.basics import eventually
from support.local_stack import local_stack
from support.proxy import proxy_to
from support.reconciling import IBAN, Line, camt, day
from support.terminal import NASTY, Terminal


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_stack(tmp_path_factory.mktemp("finance")) as stack:
        yield stack.up("--one-process", "--sandbox")


@pytest.fixture
def cli(running, monkeypatch, capsys):
    monkeypatch.setenv("COUNTERFOIL_DATA", str(running.data))
    return Terminal(monkeypatch, capsys)


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_a_day_of_saving_and_lending_shows_in_every_report(cli, running):
    today = date.fromisoformat(cli.json("day show")["date"])
    assert "with its sign" in cli.run("products add saver deposit 3.6").err
    cli.ok("products add saver deposit 3.60% --cycle annual --day-count actual/360")
    cli.ok("products add personal loan 7.3% --cycle daily")
    cli.ok(f"products rate saver 100% --from {today + timedelta(30)}")
    assert [r["annual_rate"] for r in cli.json("products show saver")["rates"]] == ["0.036", "1"]
    assert ["saver", "deposit", "3.6%", "annual", "actual/360"] in rows(cli.ok("products list"))

    with target.Target.find(running.data).client() as client:
        borrower = client.customers.create("Borrower")
        customer, account = borrower.id, client.customers.open_account(borrower.id, "CHF").code
    cli.ok("interest start", account, "saver")
    assert cli.run("accounts open revenue.odd.CHF --product saver").err.startswith("wrong_product")
    cli.ok("accounts open asset.float.bank.CHF")
    cli.ok(f"transfer asset.float.bank.CHF {account} 1000")
    asyncio.run(eventually(lambda: ["Headroom", "850.00"] in rows(cli.ok("headroom CHF"))))
    borrow = f"loans open {customer} {account} --product personal"
    assert cli.run(borrow, "851").err.startswith("exceeds_headroom: ")
    loan = cli.json(borrow, "600", "--id", "car")
    assert loan["account"] in cli.ok("loans list", borrower.reference)
    assert ["Status", "paid_out"] in rows(cli.ok("loans show", customer, "car"))
    cli.ok("pay", account, loan["account"], "100")

    assert ["Finished through", str(today)] in rows(cli.ok("day advance"))
    assert ["Accrued", "0.15 (exactly 3/20)"] in rows(cli.ok("interest show", account))
    for report, row in {
        "trial-balance --posted-only --depth 1": ["Total", "1500.10", "1500.10"],
        "balance-sheet": ["Total liabilities", "1500.15"],
        f"profit-and-loss --from {today}": ["Profit", "-0.05"],
        "float-cover": ["CHF", "1000.00", "1500.00", "-500.00", "66.66%", "NO", "0.15"],
        "fx-exposure": ["CHF", "0.00", "1500.10", "1500.00", "-0.15", "-0.05"],
        f"reserve --on {today}": ["CHF", "1500.00", "15%", "225.00", "0.00", "-225.00", "NO"],
        "interest-margin": [str(today), "CHF", "0.10000000", "0.00000000", "0.15000000"],
    }.items():
        command = f"reports {report} --currency CHF"
        assert row in [found[: len(row)] for found in rows(cli.ok(command))], cli.ok(command)
        assert cli.json(command)["items"][0]["currency"] == "CHF"
        assert all("CHF" in r for r in list(csv.reader(cli.ok(command, "--csv").splitlines()))[1:])
    assert "CHF" in cli.ok("reports reserve --csv")


def test_an_advance_that_got_no_answer_is_resumed_by_its_date(cli, running, monkeypatch):
    to = date.fromisoformat(cli.json("day show")["date"]) + timedelta(2)
    monkeypatch.setattr(target, "_RETRIES", Retries(attempts=1))
    with proxy_to(running.status["urls"]["ledger"]) as proxy:
        monkeypatch.delenv("COUNTERFOIL_DATA")
        monkeypatch.setenv("COUNTERFOIL_URLS__LEDGER", proxy.url)
        monkeypatch.setenv("COUNTERFOIL_TOKEN", running.token)
        monkeypatch.setenv("no_proxy", "*")
        proxy.plan = ["pass", "cut"]
        lost = cli.run("day advance --days 2")
        assert lost.status == 3
        assert cli.json(lost.err.rpartition("counterfoil")[2])["date"] == str(to)
        assert "COUNTERFOIL_TOKEN says who" in cli.run("proposals approve x --as other").err


def test_a_manual_journal_needs_two_people_and_an_open_period(cli):
    cli.ok("accounts open {float}")
    cli.ok("accounts open {mina}")
    make = "proposals make --debit {float}=5 --credit {mina}=5 --date 2019-06-30 --reason"
    assert "closed through 2019-12-31" in cli.ok("periods close --through 2019-12-31")
    assert cli.run(make, "late").err.startswith("period_closed: ")
    cli.ok("periods reopen --since 2019-06-01 --reason late --as controller")
    assert rows(cli.ok("periods list"))[1][1:] == [
        *("reopened", "2019-05-31", "2019-12-31", "controller", "late")
    ]
    assert "\x1b" not in cli.ok(make, NASTY, "--id", "late") + cli.ok("proposals list")
    assert cli.run("proposals approve late").err.startswith("same_person: ")
    assert len(cli.json("proposals list --status pending --not-by controller")["items"]) == 1
    journal = cli.json("proposals approve late --as controller --note seen")["journal"]
    assert cli.json("proposals approve late --as controller --note seen")["journal"] == journal
    assert ["Decided by", "controller"] in rows(cli.ok("proposals show late"))
    assert cli.json("balance {mina} --on 2019-06-30")["posted"] == "5.00"
    for verb, person in (("reject", "controller"), ("withdraw", "local")):
        cli.ok(f"proposals make --reverses {journal} --reason undo --id {verb}")
        assert cli.json(f"proposals {verb} {verb} --as {person}")["status"].startswith(verb)
    assert "ACCOUNT=AMOUNT" in cli.run("proposals make --debit 5 --reason why").err


def test_a_statement_is_loaded_matched_and_its_breaks_worked_until_it_is_proved(cli, tmp_path):
    float, capital = "asset.float.bank.GBP", "equity.capital.GBP"
    cli.ok("accounts open", float)
    cli.ok("accounts open", capital)
    cli.ok(f"transfer {float} {capital} 7 --date {day(2)}")
    (profile := tmp_path / "profile.json").write_text('{"dates": "dmy"}', "utf-16")
    saved = cli.json(f"reconcile set {float} --identifier {IBAN} --profile {profile}")
    assert saved["profile"]["dates"] == "dmy"
    assert "Profile" not in cli.ok(f"reconcile set {float} --no-profile")

    (file := tmp_path / "march.xml").write_bytes(camt(1, 20, "0", [], "1", currency="GBP"))
    assert "Problem in " in cli.ok(f"statements load {file}")
    (wrong,) = cli.json("statements list --not-adding-up")["items"]
    assert ["Adds up", "NO"] in rows(cli.ok("statements show", wrong["id"]))
    cli.ok("statements withdraw --reason draft", wrong["id"])
    lines = [Line(9, "3"), Line(10, "4"), Line(11, "5"), Line(12, "0.25")]
    file.write_bytes(camt(1, 20, "0", lines, currency="GBP"))
    assert cli.json(f"statements load {file} --account {float}") == cli.json(
        f"statements load {file}"
    )
    assert ["Breaks open", "5"] in rows(cli.ok("reconcile run"))
    assert cli.run("reconcile show --check", float).status == 1

    numbers = {row[3]: row[0] for row in rows(cli.ok("reconcile items --status open", float))}
    cli.ok("reconcile match --reason parts", float, *map(numbers.get, ("7.00", "3.00", "4.00")))
    cli.ok("reconcile run")
    cases = {row[6]: row[0] for row in rows(cli.ok("breaks list --kind missing_here"))[1:]}
    assert cases.keys() == {"5.00", "0.25"}
    cli.ok("breaks assign", cases["5.00"].lower(), "treasury")
    assert [b["reference"] for b in cli.json("breaks list --unassigned")["items"]] == [
        cases["0.25"]
    ]
    assert "--accept" in cli.run("breaks resolve --reason why", cases["5.00"]).err
    cli.ok(f"transfer {float} {capital} 5 --date {day(19)} --id bank-interest")
    cli.ok("breaks resolve --reason interest --journal bank-interest", cases["5.00"])
    cli.ok("breaks resolve --reason small --accept --as controller", cases["0.25"])
    assert ["Ended by", "controller"] in rows(cli.ok("breaks show", cases["0.25"]))
    assert cli.run("breaks show BRK-999999").err.startswith("not_found: ")
    cli.ok("reconcile run")
    assert ["+ Accepted differences", "0.25"] in rows(cli.ok("reconcile show --check", float))
    assert [float, str(day(20)), "12.00", "12.25", "0", "0", "0", "yes"] in rows(
        cli.ok("reconcile list")
    )


def test_suggestions_are_confirmed_by_number_and_a_match_is_undone(cli, tmp_path):
    float, capital = "asset.float.bank.SEK", "equity.capital.SEK"
    cli.ok("accounts open", float)
    cli.ok("accounts open", capital)
    amounts = ("1", "2", "3")
    for amount in amounts:
        cli.ok(f"transfer {float} {capital} {amount} --date {day(2)}")
    lines = [Line(2, amount) for amount in amounts]
    (file := tmp_path / "march.xml").write_bytes(camt(1, 20, "0", lines, currency="SEK"))
    cli.ok(f"statements load {file}")
    assert ["Suggestions waiting", "3"] in rows(cli.ok("reconcile run"))
    assert "(suggested)" in cli.ok(f"reconcile matches {float}")
    listed = cli.json(f"reconcile matches {float} --status suggested")["items"]
    first, second, third = (each["match"] for each in listed)
    assert "--through" in cli.run(f"reconcile confirm {float}").err
    assert "confirmed: 1" in cli.ok(f"reconcile confirm {float} {first}")
    assert "confirmed: 1" in cli.ok(f"reconcile confirm {float} --through {second}")
    assert cli.run("reconcile show --check", float).status == 1
    assert cli.json(f"reconcile set {float} --auto-confirm")["last_suggestion"] == third
    cli.ok(f"reconcile undo {float} {first} --reason stranger")
    assert len(cli.json(f"reconcile items {float} --status open")["items"]) == 2
