"""The commands for payments, quotes, files and webhooks, against the sandbox."""

import json
import re

import httpx
import pytest
from standardwebhooks import Webhook

from support.basics import eventually
from support.local_stack import local_stack
from support.receiver import receiver
from support.terminal import NASTY, Terminal

ESCAPED = r"[red]x[/red]\x1b[2J\x9b\u202e\nnext"
FAR = "2999-01-01T00:00:00Z"
IBAN = "DE89370400440532013000"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    quick = {
        "COUNTERFOIL_RAILS__ACQUIRER__PAUSES": "[0.05, 0.05]",
        "COUNTERFOIL_RAILS__WEBHOOKS__PAUSES": "[0.05]",
    }
    with local_stack(tmp_path_factory.mktemp("paying"), **quick) as stack:
        yield stack.up("--one-process", "--sandbox")


@pytest.fixture
def cli(running, monkeypatch, capsys):
    """Mina has 100.00, from a card."""
    monkeypatch.setenv("COUNTERFOIL_DATA", str(running.data))
    terminal = Terminal(monkeypatch, capsys)
    terminal.ok("accounts open {mina}")
    terminal.ok("accounts open {omar}")
    terminal.ok("charge tok_card {mina} 100 --id top-up-{own}")
    return terminal


@pytest.fixture
def acquirer(running):
    def behave(usual):
        url = running.status["sandbox"]["url"] + "/v1/sandbox/acquirer/script"
        headers = {"Authorization": f"Bearer {running.token}"}
        httpx.post(url, json={"usual": usual}, headers=headers, trust_env=False).raise_for_status()

    yield behave
    behave("accept")


def test_a_payout_is_shown_with_its_steps_and_its_messages_only_on_request(cli):
    cli.ok("accounts open asset.float.bank.EUR")
    cli.ok("transfer asset.float.bank.EUR {omar} 10")
    names = "--name Payee --customer-name Mina"
    paid = cli.json(f"payout {{mina}} {IBAN} 10 --rail bank {names} --remittance Invoice7")
    shown = cli.ok("payments show", paid["reference"])
    assert re.findall(r"^(\w+) +1  (?:posted|applied)", shown, re.M) == [
        *("take", "float", "rail", "settle")
    ]
    assert IBAN not in shown + cli.ok("payments show --json", paid["id"])
    assert "Invoice7" in cli.ok("payments show --messages", paid["reference"].lower())
    assert paid["reference"] in cli.ok("payments list --kind payout --rail bank --status completed")
    assert cli.run("payments cancel", paid["reference"]).err.startswith("too_late: ")


def test_an_outage_is_ended_by_replaying_and_resolving(cli, acquirer):
    payout = "payout {mina} tok_1 10 --rail acquirer --id "
    acquirer("down")
    assert [cli.run(payout + name + "-{own} --wait 0").status for name in "abcd"] == [3] * 4
    for name in "abcd":
        parked = cli.run(payout + name + "-{own}")
        assert (parked.status, parked.out) == (3, "")
        assert "outcome_unknown" in parked.err and "payments show PAY-" in parked.err
    acquirer("accept")
    assert len(cli.json("payments list --code outcome_unknown")["items"]) == 4
    assert "failed" in cli.ok("payments resolve a-{own} rejected --reason", NASTY)
    assert f"resolved: rejected ({ESCAPED})" in cli.ok("payments show a-{own}")
    assert cli.run("payments replay b-{own} mistyped").err.startswith("not_found: ")
    partly = cli.run("payments replay a-{own} b-{own}")
    assert (partly.status, partly.out) == (1, "Payments set going again: 1.\n")
    assert cli.json("payments replay --all --rail acquirer --reason back") == {"replayed": 2}
    for name in "bcd":
        assert " completed: " in cli.ok(payout + name + "-{own}")
    assert cli.json("balance {mina}")["posted"] == "70.00"


def test_a_payment_is_scheduled_cancelled_or_refunded_in_parts(cli):
    assert " scheduled: " in cli.ok(f"pay {{mina}} {{omar}} 5 --at {FAR} --id later-{{own}}")
    for _ in range(2):
        assert "failed (cancelled)" in cli.ok("payments cancel later-{own} --reason mistake")
        first = cli.json("payments refund top-up-{own} 30 --id part-{own}")
    assert cli.run("payments refund top-up-{own} 71").err.startswith("exceeds_refundable: ")
    rest = cli.json("payments refund top-up-{own}")
    whole = cli.json("payments show top-up-{own}")
    assert (whole["refunded"], whole["children"], rest["amount"]) == (
        *("100.00", [first, rest], "70.00"),
    )
    assert cli.json("payments list --parent top-up-{own}")["items"] == [rest, first]


def test_a_name_that_is_another_payments_reference_is_not_guessed_at(cli):
    reference = cli.json("pay {mina} {omar} 1")["reference"]
    cli.ok("pay {mina} {omar} 2 --id", reference)
    assert "another's name" in cli.run("payments refund", reference).err
    cli.ok("pay {mina} {omar} 3 --id PAY-999999")
    assert cli.json("payments show PAY-999999")["amount"] == "3.00"


def test_a_reader_without_admin_sees_a_payment_but_not_its_trail(cli, running, monkeypatch):
    monkeypatch.delenv("COUNTERFOIL_DATA")
    monkeypatch.setenv("COUNTERFOIL_URLS__PAYMENTS", running.status["urls"]["payments"])
    monkeypatch.setenv("COUNTERFOIL_TOKEN", running.run("token", "--scope", "payments:read").stdout)
    monkeypatch.setenv("no_proxy", "*")
    said = cli.run("payments show top-up-{own} --json")
    assert (said.status, json.loads(said.out)["trail"], "admin" in said.err) == (0, None, True)


def test_a_quote_is_priced_from_a_corridor_and_a_rate(cli):
    cli.ok("accounts open liability.customer.{own}.KES")
    fees = "--fee revenue.a.EUR=0.50+1% --fee revenue.b.EUR=0.25 --fee revenue.c.EUR=0.5%"
    cli.ok(f"corridors set EUR KES {fees}")
    assert "a.EUR=0.50+1%, revenue.b.EUR=0.25+0%, revenue.c.EUR=0.00+0.5%" in cli.ok(
        "corridors list"
    )
    make = "quotes make {mina} liability.customer.{own}.KES"
    cli.ok("rates set EUR KES 140 --until 2001-01-01T00:00:00Z")
    assert "stale" in cli.ok("rates list")
    assert cli.run(make, "50").err.startswith("stale_rate: ")
    cli.ok(f"rates set EUR KES 140 --spread 0.5% --until {FAR}")
    assert cli.run(make, "500").err.startswith("insufficient_funds: ")
    assert re.search(r"Delivers +6756.05 KES", cli.ok(make + " 50 --id q-{own}"))
    paid = cli.json("quotes execute q-{own}")
    assert re.search(r"Fees +1.00 to revenue.a.EUR, 0.25", cli.ok("payments show", paid["id"]))
    assert cli.json("quotes show q-{own}")["payment"] == paid["id"]

    cli.ok("corridors set EUR KES --rail acquirer")
    out = cli.json("quotes make {mina} tok_1 50 --rail acquirer --currency KES --name Payee")
    assert (out["price"]["delivered"], cli.json("balance {mina}")["held"]) == ("6965.00", "50.00")
    assert cli.json("quotes release", out["id"])["status"] == "released"
    cli.ok("corridors set EUR KES --disabled")
    assert cli.run(make, "1").err.startswith("no_corridor: ")
    mistyped = f"rates set EUR KES 14000 --until {FAR}"
    assert cli.run(mistyped).err.startswith("unconfirmed_rate: ")
    assert cli.json(mistyped, "--confirm")["rate"] == "14000"


def test_a_payment_without_a_quote_shows_what_it_cost(cli):
    for account in ("asset.float.{own}", "liability.customer.{own}", "liability.customer.{own}_2"):
        cli.ok(f"accounts open {account}.CHF")
    cli.ok("transfer asset.float.{own}.CHF liability.customer.{own}.CHF 20")
    pay = "pay liability.customer.{own}.CHF liability.customer.{own}_2.CHF 10"
    cli.ok("corridors set CHF CHF --fee revenue.a.CHF=0.50")
    assert "costing 10.50 CHF with fees" in cli.ok(pay + " --id fee-{own}")
    assert re.search(r"Source pays +10.50 CHF", cli.ok("payments show fee-{own}"))
    cli.ok("corridors set CHF CHF --disabled")
    assert cli.run(pay).err.startswith("corridor_closed: ")


def test_a_file_pays_once_and_its_exit_status_tells_of_failed_lines(cli, tmp_path):
    def listing(*amounts):
        rows = [f"{{mina}},{{omar}},{amount},Würth\n".format(**cli.names) for amount in amounts]
        (path := tmp_path / "pay list.csv").write_text(
            "source,destination,amount,name\n" + "".join(rows), "cp1252"
        )
        return str(path)

    send = "files send --encoding cp1252"
    assert cli.json(send, listing("1.00")) == cli.json(send, listing("1.00"))
    partly = cli.run(send, listing("2.00", "500.00"))
    assert partly.status == 1
    failed = cli.ok(partly.err.partition("See: counterfoil ")[2])
    assert "insufficient_funds" in failed and "Würth" in failed and "2.00" not in failed
    assert cli.json("balance {omar}")["posted"] == "3.00"

    assert cli.run(send, listing("much")).err.startswith("invalid_file: ")
    (refused,) = cli.json("files list --status refused")["items"]
    assert refused["id"] in cli.ok("files list")
    assert "row 2" in cli.ok("files show", refused["id"])
    assert "RJCT" in cli.ok("files report", refused["id"])


async def test_webhooks_are_added_read_and_replayed(cli):
    with receiver(500, 500) as team:
        add = f"webhooks add {team.url} --type payment_completed --id hook-{{own}} --description"
        secret = re.search(r"Secret +(\S+)", cli.ok(add, NASTY))[1]
        listed = cli.ok("webhooks list") + cli.ok("webhooks show hook-{own}")
        assert listed.count(ESCAPED) == 2 and secret not in listed
        paid = cli.json("pay {mina} {omar} 1 --meta", f"note={NASTY}")
        log = f"webhooks deliveries hook-{{own}} --payment {paid['reference']} --status"
        (failed,) = await eventually(lambda: cli.json(log, "failed")["items"])
        assert re.search(r"payment_completed +failed +2 +500", cli.ok(log, "failed"))
        assert not set(cli.ok("webhooks show hook-{own}", failed["id"])) & set("\x1b\x9b\u202e")

        rotated = cli.json("webhooks rotate hook-{own} --overlap 0")["secret"]
        cli.ok("webhooks disable hook-{own}")
        assert cli.json("webhooks replay hook-{own} --all") == {"replayed": 1}
        cli.ok("webhooks enable hook-{own}")
        await eventually(lambda: cli.json(log, "delivered")["items"])
        cli.ok("webhooks disable hook-{own}")
    assert Webhook(rotated).verify(team.heard[-1].body, team.heard[-1].headers)["data"] == paid


def test_a_mistake_is_one_line_and_nothing_else(cli):
    for command, complaint in {
        "payments show PAY-888888": "no payment PAY-888888",
        "payments replay": "or pass --all",
        "payments replay --all top-up-{own}": "or pass --all",
        "payments resolve top-up-{own} settled --reason why": "not_resolvable: ",
        "payout {mina} tok_1 1 --rail pigeon": "unknown_rail: ",
        "payout {mina} DE00370400440532013000 1 --rail bank --name Payee": "IBAN",
        "pay {mina} {omar} 1 --at tomorrow": "offset",
        "quotes make {mina} {omar} 1 --name Payee": "--rail",
        "corridors set EUR KES --fee revenue.a.EUR=1,5%": "--fee is like",
        "files send absent.csv": "absent.csv",
        "files send /dev/null": "empty",
        "files send /dev/null --encoding \x1bé": "not an encoding",
        "files report 7": "UUID",
        "webhooks add nowhere": "url: ",
        "webhooks add nowhere --type paid": "payment_completed",
        "webhooks replay absent": "or pass --all",
    }.items():
        said = cli.run(command)
        assert (said.status, said.out) == (1, ""), command
        assert complaint in said.err and said.err.removesuffix("\n").isprintable(), said.err
