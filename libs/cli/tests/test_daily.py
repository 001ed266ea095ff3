"""The daily commands, run through `main` against a real stack."""

import json
import os
import pty
import subprocess
import sys

import pytest

from counterfoil.cli import target
from counterfoil.client import Retries
from support.local_stack import local_stack
from support.proxy import proxy_to
from support.terminal import NASTY, Terminal


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_stack(tmp_path_factory.mktemp("daily")) as stack:
        yield stack.up("--one-process")


@pytest.fixture
def cli(running, monkeypatch, capsys):
    monkeypatch.setenv("COUNTERFOIL_DATA", str(running.data))
    terminal = Terminal(monkeypatch, capsys)
    for name in ("float", "mina", "omar"):
        terminal.ok(f"accounts open {{{name}}}")
    terminal.ok("transfer {float} {mina} 100 --date 2020-05-01")
    return terminal


def test_a_write_with_an_id_acts_once_and_a_dry_run_not_at_all(cli):
    first = cli.json("transfer {mina} {omar} 10 --id rent-{own}")
    assert cli.json("transfer {mina} {omar} 10 --id rent-{own}") == first
    assert cli.json("transfer {mina} {omar} 10 --id", first["id"].upper()) == first
    assert cli.run("transfer {mina} {omar} 11 --id rent-{own}").err.startswith("id_conflict: ")
    assert "nothing was recorded" in cli.run("transfer {mina} {omar} 50 --dry-run").err
    assert cli.json("balance {omar}")["posted"] == "10.00"


def test_an_unknown_outcome_exits_3_and_says_how_to_resume(cli, running, monkeypatch):
    monkeypatch.setattr(target, "_RETRIES", Retries(attempts=2, first_pause=0.001))
    with proxy_to(running.status["urls"]["ledger"]) as proxy:
        monkeypatch.delenv("COUNTERFOIL_DATA")
        monkeypatch.setenv("COUNTERFOIL_URLS__LEDGER", proxy.url)
        monkeypatch.setenv("COUNTERFOIL_TOKEN", running.token)
        monkeypatch.setenv("no_proxy", "*")
        proxy.plan = ["cut", "cut"]
        lost = cli.run("transfer {mina} {omar} 10")
        assert (lost.status, lost.out, lost.err.count("\n")) == (3, "", 1)
        cli.ok("transfer {mina} {omar} 10", *lost.err.split()[-2:])
        assert cli.json("balance {omar}")["posted"] == "10.00"
        proxy.plan = ["cut", "cut"]
        assert cli.run("accounts open {mina}").status == 3
        letters = cli.run("dead-letters list")
        assert (letters.out, letters.err.count("was not asked")) == ("Parked: 0.\n", 3)
        assert cli.run("pay {mina} {omar} 1").err == "Set COUNTERFOIL_URLS__PAYMENTS.\n"
        monkeypatch.setenv("COUNTERFOIL_URLS__PAYMENTS", "payments")
        assert cli.run("pay {mina} {omar} 1").err.startswith("COUNTERFOIL_URLS__PAYMENTS: must be")


def test_a_payment_exits_0_only_when_it_has_completed(cli):
    pending = cli.run("pay {mina} {omar} 10 --wait 0")
    assert (pending.status, "still pending" in pending.err) == (3, True)
    assert " completed: 10.00 " in cli.ok("pay {mina} {omar} 10", *pending.err.split()[-2:])
    failed = cli.run("pay {mina} {omar} 500 --json")
    assert (failed.status, json.loads(failed.out)["code"]) == (1, "insufficient_funds")
    assert cli.json("balance {omar}")["posted"] == "10.00"


def test_holds_are_placed_listed_captured_on_either_side_and_released(cli):
    hold = cli.json("hold place {mina} 30 --expires-at 2999-01-01T00:00:00+01:00")["id"]
    assert f"{hold}  " in cli.ok("hold list {mina}")
    assert cli.json("hold release", hold)["available"] == "100.00"
    cli.ok("hold place {float} 5 --id cash-{own}")
    cli.ok("hold capture cash-{own} {mina}")
    assert cli.json("hold list {mina}") == {"items": [], "more": False}
    assert [total["posted"] for total in cli.json("totals --prefix {float}")] == ["95.00"]


def test_accounts_are_controlled_and_found(cli):
    assert cli.json("accounts floor {omar} -20")["floor"] == "-20.00"
    assert "no floor" in cli.ok("accounts floor {omar} none --if-version 1")
    assert cli.json("accounts freeze {mina} --scope debits")["status"] == "frozen_debits"
    assert "frozen_debits" in cli.ok("accounts show {mina}")
    court = cli.json("accounts freeze {mina} --reason court")["id"]
    assert court in cli.ok("accounts freezes {mina}")
    assert "frozen for debits" in cli.ok(f"accounts unfreeze {{mina}} --freeze {court}")
    cli.ok("accounts unfreeze {mina}")
    closed = cli.json("accounts close {omar} --reason left --pay-to {mina}")
    assert closed["pay_to"] == cli.names["mina"]
    listing = "accounts list --prefix liability.customer.{own}."
    assert [a["code"] for a in cli.json(f"{listing} --status closed")["items"]] == [
        cli.names["omar"]
    ]
    assert [cli.json(f"{listing} --limit {n}")["more"] for n in (1, 2, 0)] == [True, False, False]
    assert "--limit 0" in cli.run(f"{listing} --limit 1").err


def test_the_past_is_read_by_date_and_by_what_was_known(cli):
    (first,) = cli.json("search --account {mina}")["items"]
    cli.ok("transfer {mina} {omar} 10 --date 2020-04-01 --kind late")
    assert cli.json("balance {mina} --on 2020-04-30")["posted"] == "-10.00"
    then = cli.json("balance {mina} --on 2020-05-01 --known-at", first["recorded_at"])
    assert then["posted"] == "100.00"
    statement = cli.json("statement {mina} --from 2020-05-01 --to 2020-05-31")
    assert (statement["opening"], statement["closing"]) == ("-10.00", "90.00")
    assert [line["journal"] for line in statement["items"]] == [first["id"]]
    assert "camt.053" in cli.ok(
        "statement {mina} --format camt053 --from 2020-05-01 --to 2020-05-31"
    )
    (late,) = cli.json("search --account {mina} --to 2020-04-30 --max-amount 10")["items"]
    assert late["kind"] == "late"


def test_text_stays_text_and_amounts_stay_whole_in_a_narrow_terminal(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    huge = "9" * 60 + ".99"
    cli.ok("transfer {float} {omar}", huge, "--meta", f"note={NASTY}")
    for command in ("search --account {omar}", "statement {omar}"):
        table = cli.ok(command)
        assert huge in table and r"note=[red]x[/red]\x1b[2J\x9b\u202e\nnext" in table
        printed = cli.ok(command, "--json")
        assert printed.isascii() and json.loads(printed)["items"][0]["metadata"] == {"note": NASTY}


def test_a_file_is_exact_in_a_pipe_and_harmless_on_a_terminal(cli, running):
    cli.ok("transfer {mina} {omar} 1 --meta", f"note={NASTY}")
    code = cli.names["omar"]
    with target.Target.find(running.data).client() as client:
        assert cli.ok("statement {omar} --format csv").encode() == b"".join(
            client.statements.download(code, "csv")
        )
    screen, terminal = pty.openpty()
    command = [running.program, "statement", code, "--format", "csv"]
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen), os.close(terminal)
    assert "[red]x" in shown and not set(shown) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["transfer {mina} {omar} 100.01"], "insufficient_funds: "),
        (["transfer {mina} {omar} 1,50"], "amount: must be"),
        (["transfer {mina} {omar} 1 --date 01/02/2020"], "like 2030-01-31"),
        (["transfer {mina} {omar} 1 --meta note"], "KEY=VALUE"),
        (["transfer {mina} {omar} 1 --meta", "note=\udcff"], "Unicode"),
        (["transfer {mina} {omar} 1 --id", ""], "An id is"),
        (["balance {mina} --known-at 2020-01-01T10:00"], "offset"),
        (["balance", "\x1b[2J/"], "not an id or an account code"),
        (["statement asset.absent.EUR --json"], "not_found: "),
        (["search --json --kind", "\udcff"], "invalid_request: "),
        (["hold capture absent {omar}"], "no hold"),
        (["accounts close {mina}"], "account_not_empty: "),
    ],
)
def test_an_error_is_one_line_and_nothing_else(cli, words, complaint):
    said = cli.run(*words)
    assert (said.status, said.out) == (1, "")
    assert complaint in said.err and said.err.removesuffix("\n").isprintable()


def loaded_by(*words):
    """What a command prints, and the words of its errors with the modules that it loads."""
    script = (
        "import atexit, sys; from counterfoil.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "main()"
    )
    finished = subprocess.run(
        [sys.executable, "-c", script, *words], capture_output=True, text=True
    )
    return finished.stdout, set(finished.stderr.split())


@pytest.mark.parametrize(
    "words", [[], ["accounts"], ["hold", "capture"], ["statement"], ["reports", "reserve"]]
)
def test_help_imports_nothing_heavy(words):
    printed, loaded = loaded_by(*words, "--help")
    assert printed.startswith(" ".join(["Usage: counterfoil", *words])) and "typer" in loaded
    heavy = {"asyncio", "asyncpg", "aiokafka", "httpx", "msgspec", "rich", "jwt", "pydantic"}
    assert not loaded & {*heavy, "counterfoil.client"}


def test_a_refused_command_imports_only_what_it_uses(cli):
    _, loaded = loaded_by("balance", "asset.absent.EUR")
    assert "not_found:" in loaded
    assert not loaded & {"asyncpg", "aiokafka", "rich", "click", "pydantic_settings"}
