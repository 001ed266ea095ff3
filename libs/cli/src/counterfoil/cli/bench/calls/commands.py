"""Each command, from its start to its exit, on the books that the methods were timed on.

Where a command acts on something small or large, it is given the large, but for enabling and
disabling a webhook. `import`, `export`, `verify` and `rebuild readmodel` are timed as rates, with
the history.
"""

import asyncio
import random
import re
import shlex
import statistics
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from counterfoil.cli.bench import usage, webhooks
from counterfoil.cli.bench.calls import crowds, ledger, operating, payments, reconciling
from counterfoil.cli.bench.calls.crowds import ABROAD, CARD, DAILY, LOAN, LONG_AGO, PAYEES
from counterfoil.cli.bench.days import saver
from counterfoil.cli.bench.history import LARGE, some_day
from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, FLOAT, new_id
from counterfoil.client import Client

# Command lines. Each is made when its turn comes, so it may build on those before it.
Lines = Iterator[str]

_PAYER, _PAYEE = ACCOUNTS[:2]
# Each uses up a break, of which a short statement has few.
_MOST_ROUNDS = 3
_A_WORD = re.compile(r"(--)?[a-z][a-z-]+")
_REPORTS = ("trial-balance", "balance-sheet", "float-cover", "fx-exposure", "reserve")


async def measure(rig: Rig) -> None:
    async with webhooks.receiving() as receiver:
        with rig.target.client() as bank:

            def everyday() -> Lines:
                yield from _ledger(bank)
                yield from _payments(bank, rig.folder)
                yield from _webhooks(bank, receiver.url)
                yield from _customers(bank)
                yield from _finance(bank)
                yield from _reconciling(bank, rig.folder)
                yield from _operating(bank, rig.folder)

            await _time(rig, "commands", everyday, min(rig.plan.rounds, _MOST_ROUNDS))
            await _time(rig, "commands over the whole books", lambda: _whole(bank, rig.folder), 1)
    await rig.recount()


async def _time(rig: Rig, group: str, lines: Callable[[], Lines], rounds: int) -> None:
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        unrun = lines()
        while line := await asyncio.to_thread(next, unrun, None):
            words = shlex.split(line)
            ran = await usage.command(rig, *words)
            times.setdefault(" ".join(filter(_A_WORD.fullmatch, words)), []).append(ran.seconds)
    rig.results.features += [
        Timing(name, group, round(statistics.median(seconds) * 1000))
        for name, seconds in times.items()
    ]


def _ledger(bank: Client) -> Lines:
    spare = ledger.new_code()
    for verb in ("open", "freeze", "freezes", "unfreeze", "close"):
        yield f"accounts {verb} {spare}"
    yield from (f"accounts show {LARGE}", f"accounts floor {LARGE} none", "accounts list")
    yield f"transfer {_PAYER} {_PAYEE} 1.00"
    yield from (f"hold place {LARGE} 1.00", f"hold list {LARGE}")
    yield f"hold capture {bank.holds.place(LARGE, '1').id} {_PAYEE}"
    yield f"hold release {bank.holds.place(LARGE, '1').id}"
    yield f"balance {LARGE} --on {some_day()}"
    yield f"statement {LARGE} --from {(day := some_day())} --to {day}"
    yield from ("search", "totals")


def _payments(bank: Client, folder: Path) -> Lines:
    sale = crowds.REFUNDED[1]
    yield f"pay {_PAYER} {_PAYEE} 1.00"
    yield f"payout {_PAYER} {PAYEES['bank']} 1.00 --rail bank --name Payee --customer-name Payer"
    yield f"charge {CARD.account} {_PAYEE} 1.00"
    yield from ("payments list", f"payments show {sale}", f"payments refund {sale} 0.01")
    yield f"payments cancel {payments.scheduled(bank)}"
    yield f"payments resolve {payments.parked(bank)} move --account {_PAYEE} --reason Theirs"
    yield "payments replay --all"
    payments.parked(bank)
    for verb in ("execute", "release"):
        yield f"quotes make {_PAYER} {ABROAD} 33.33 --id {(quote := new_id())}"
        yield from (f"quotes show {quote}", f"quotes {verb} {quote}")
    yield from ("corridors set EUR JPY", "corridors list", "rates list")
    yield f"rates set EUR JPY 160 --until {crowds.later().isoformat()}"
    yield f"files send {_saved(folder, crowds.payroll(1000))}"
    longest = payments.sized_files(bank)[1]
    yield from ("files list", f"files show {longest}", f"files lines {longest}")


def _webhooks(bank: Client, receiver: str) -> Lines:
    # The busy one stays disabled, with all its deliveries pending: its receiver has gone.
    busy, new = crowds.ENDPOINTS[1], new_id()
    yield from (f"webhooks add {receiver} --id {new}", "webhooks list")
    yield from (f"webhooks {verb} {new}" for verb in ("disable", "enable", "disable"))
    yield from (f"webhooks {verb} {busy}" for verb in ("show", "deliveries", "rotate"))
    yield f"webhooks replay {busy} --all"


def _customers(bank: Client) -> Lines:
    company = crowds.CUSTOMERS[1]
    yield f"customers add Leaver --id {(new := new_id())}"
    yield from (f"customers open {new} EUR", f"customers erase {new} --close-accounts --yes")
    yield from ("customers list", f"customers show {company}", "headroom EUR")
    account = next(bank.customers.accounts(company)).code
    yield f"loans open {company} {account} 850 --product {LOAN} --id {(loan := new_id())}"
    yield from (f"loans list {company}", f"loans show {company} {loan}")


def _finance(bank: Client) -> Lines:
    tracker, year_ago = crowds.PRODUCTS[1], bank.days.get().date - timedelta(365)
    yield from ("day show", "products list", f"products show {tracker}")
    yield f"products add p_{new_id()[:8]} deposit 1.5% --cycle daily"
    yield f"products rate {tracker} {random.randrange(1, 9)}%"
    yield f"interest start {bank.accounts.open(ledger.new_code()).code} {tracker}"
    yield f"interest show {saver(0)}"
    yield from (f"reports {name}" for name in _REPORTS)
    yield from (f"reports {n} --from {year_ago}" for n in ("profit-and-loss", "interest-margin"))
    day = LONG_AGO + timedelta(100)
    yield from (f"periods close --through {day}", f"periods reopen --since {day} --reason Late")
    yield from ("periods list", "proposals list")
    entries = f"--debit {FLOAT}=1 --credit {_PAYEE}=1"
    for verb, person in (("approve", "Other"), ("reject", "Other"), ("withdraw", "local")):
        yield f"proposals make {entries} --reason Error --id {(proposal := new_id())}"
        yield f"proposals {verb} {proposal} --as {person}"
    yield f"proposals show {bank.proposals.propose(crowds.correction(1000), reason='Long').id}"


def _reconciling(bank: Client, folder: Path) -> Lines:
    long = reconciling.sized_accounts(bank)[1]
    file = _saved(folder, crowds.statement(bank.days.get().date, *["7.25"] * 1000))
    yield from (f"inspect {file}", f"statements load {file} --account {DAILY}", "statements list")
    loaded = next(bank.bank_statements.search(account=DAILY)).id
    yield from (f"statements show {loaded}", f"statements withdraw {loaded} --reason Draft")
    yield from ("reconcile run", "reconcile list", "breaks list")
    yield from (f"reconcile {verb} {long}" for verb in ("show", "items", "matches"))
    yield f"reconcile set {long} --match-days 5"
    items = " ".join(map(str, reconciling.open_items(bank)))
    yield f"reconcile match {DAILY} {items} --reason Parts"
    yield f"reconcile confirm {DAILY} {(match := reconciling.suggestion(bank))}"
    yield f"reconcile undo {DAILY} {match} --reason Stranger"
    case = reconciling.open_break(bank, long)
    yield from (f"breaks show {case}", f"breaks assign {case} Treasury")
    yield f"breaks resolve {case} --accept --reason Agreed"


def _operating(bank: Client, folder: Path) -> Lines:
    yield from ("--help", "status", "token", "seal", "dead-letters list")
    yield from (f"dead-letters {v} {operating.dead_letter(bank)}" for v in ("replay", "discard"))
    private, public = (shlex.quote(str(folder / new_id())) for _ in range(2))
    yield f"keys {private} {public}"


def _whole(bank: Client, folder: Path) -> Lines:
    longest, long = payments.sized_files(bank)[1], reconciling.sized_accounts(bank)[1]
    yield from (f"statement {LARGE} --format csv", f"files report {longest}")
    for listing in ("accounts list", "payments list", f"files lines {longest}"):
        yield f"{listing} --limit 0"
    yield f"reconcile items {long} --limit 0"
    yield from ("day advance", "dead-letters discard --all", "rebuild positions")
    backup = shlex.quote(str(folder / "backup"))
    yield from ("rebuild snapshots", f"backup {backup}", f"restore {backup} --check")
    yield from ("rotate-key", "republish")


def _saved(folder: Path, content: bytes) -> str:
    (file := folder / "upload.csv").write_bytes(content)
    return shlex.quote(str(file))
