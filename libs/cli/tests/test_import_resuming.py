"""An import can be cut short, repeated or raced, and still posts each journal once."""

import signal
import subprocess

import pytest

from counterfoil.cli.importing import earlier
from counterfoil.cli.importing import ledger as importing_ledger
from support.basics import eventually, every_item, new_id, ok
from support.books import code
from support.moving import Importer

# Each row spends all that the one before brought, so none can be skipped, repeated or reordered.
ROWS = [
    "2024-01-01,@float,@mina,10",
    "2024-01-02,@mina,@omar,10",
    "2024-01-03,@omar,@mina,10",
    "2024-01-02,@mina,@omar,10",
    "2024-01-05,@omar,@mina,4",
]


def history(rows=ROWS):
    return "\n".join(["date,debit,credit,amount", *rows])


class Killed(Exception):
    pass


@pytest.fixture
def importer(books, tmp_path):
    return Importer(books.http, tmp_path)


def around_batch(books, moment, number, act):
    """Runs `act` just before the request, or the response, of one batch of transfers."""
    seen = []

    async def hook(message):
        if message.url.path == "/v1/transfers/batch":
            seen.append(message)
            if len(seen) == number:
                await act()

    books.http.event_hooks[moment].append(hook)


@pytest.mark.parametrize(("moment", "done"), [("request", 2), ("response", 4)])
async def test_a_run_that_was_cut_short_goes_on_from_there(books, importer, moment, done):
    async def die():
        raise Killed

    around_batch(books, moment, 2, die)
    with pytest.raises(Killed):
        await importer.run(history(), batch_size=2)
    assert await importer.load(history(), batch_size=3) == (done, 5 - done)
    assert await importer.load(history()) == (5, 0)
    assert await books.balances("mina", "omar") == ["4.00", "6.00"]


@pytest.mark.parametrize("by_id", [False, True])
async def test_a_refusal_stops_the_run_and_is_tried_again_by_the_next(
    books, importer, monkeypatch, by_id
):
    if by_id:  # as in a ledger that is too large to read through
        monkeypatch.setattr(importing_ledger, "PAGE", 1)
        monkeypatch.setattr(earlier, "_LEAST_PAGES", 1)

    async def control(verb):
        ok(await books.http.post(f"/v1/accounts/{code('omar')}/{verb}", json={"id": new_id()}))

    around_batch(books, "request", 1, lambda: control("freeze"))
    report = await importer.run(history(), batch_size=2)
    assert [(p.row, p.cause.split(":")[0]) for p in report.problems] == [
        (3, "the ledger said account_frozen")
    ]
    assert (report.ok, report.posted) == (False, 1)
    assert {tie.account: (tie.files, tie.ledger) for tie in report.differences} == {
        code("mina"): ("4.00", "10.00"),
        code("omar"): ("6.00", "0.00"),
    }
    await control("unfreeze")
    assert await importer.load(history()) == (1, 4)
    assert await importer.load(history()) == (5, 0)
    assert await books.balances("mina", "omar") == ["4.00", "6.00"]


async def test_a_batch_that_lands_while_the_next_run_is_checking_counts_once(books, importer):
    await importer.load(history(ROWS[:1]))

    async def land(request):
        if request.url.path == "/v1/journals":
            books.http.event_hooks["request"].clear()
            await importer.load(importer.file(history(ROWS[:2]), "killed.csv"))

    books.http.event_hooks["request"].append(land)
    assert await importer.load(history()) == (2, 3)
    assert await books.balances("mina", "omar") == ["4.00", "6.00"]


async def test_other_writers_do_not_upset_the_tie_out(books, importer):
    around_batch(books, "request", 2, lambda: books.fund("mina", "1000"))
    assert await importer.load(history(), batch_size=2) == (0, 5)
    assert await books.balances("mina") == ["1004.00"]


async def test_the_tie_out_fails_if_a_balance_is_not_what_the_journals_say(
    books, importer, database
):
    damage = "UPDATE position SET balance = balance + 1 WHERE balance = 600"
    around_batch(books, "response", 1, lambda: database.tamper("ledger", damage))
    report = await importer.run(history())
    assert [(t.account, t.files, t.ledger) for t in report.differences] == [
        (code("omar"), "6.00", "6.01")
    ]


async def test_appended_and_overlapping_files_add_only_their_new_rows(books, importer):
    assert await importer.load(history(ROWS[:2])) == (0, 2)
    assert await importer.load(history(ROWS[:4])) == (2, 2)
    assert await importer.load(history(ROWS[1:])) == (3, 1)
    twice = [importer.file(history(), name) for name in ("a.csv", "b.csv")]
    assert await importer.load(*twice, source="another bank") == (0, 5)
    assert await books.balances("mina", "omar") == ["8.00", "12.00"]


@pytest.mark.parametrize("edited", [0, 1, 2])
async def test_an_edited_row_is_not_posted_beside_its_old_self_unasked(books, importer, edited):
    rows = [f"2024-01-0{day},@float,@mina,10" for day in (1, 2, 3)]
    await importer.load(history(rows))
    rows[edited] += "0"
    (problem,) = await importer.problems(history(rows))
    assert problem.startswith(f"{edited + 2}: it is new, in a file that has changed")
    ok(
        await books.reverse(
            (await every_item(books.http, "/v1/journals", order="oldest"))[edited]["id"]
        )
    )
    assert await importer.load(history(rows), allow_changes=True) == (2, 1)
    assert await books.balances("mina") == ["120.00"]


async def test_an_id_in_the_file_has_one_meaning_for_each_source(books, importer):
    await books.open("ada")
    await books.open("asset.till.EUR")
    await importer.load("id,debit,credit,amount\n1,@float,@mina,10")
    other = "id,debit,credit,amount\n1,asset.till.EUR,@ada,12"
    assert "imported before with another" in (await importer.problems(other))[0]
    assert await importer.load(other, source="till") == (0, 1)


async def test_the_command_survives_a_kill_and_says_how_it_went(stack):
    stack.up("--one-process")
    files = Importer(None, stack.home)
    accounts = files.file("account\n@float\n@mina", "accounts.csv")
    rows = files.file(history([ROWS[0]] * 25_000))
    command = [stack.program, "import", accounts, rows]
    async with stack.client("ledger") as http:

        async def posted():
            return (await http.get(f"/v1/accounts/{code('mina')}")).json().get("posted", "0.00")

        async def has_begun():
            return await posted() != "0.00"

        with subprocess.Popen(command, env=stack.variables) as first:  # noqa: ASYNC220
            await eventually(has_begun)
            first.send_signal(signal.SIGKILL)
        again = stack.run(*command[1:])
        assert again.returncode == 0, again.stdout + again.stderr
        assert "Already in the ledger: 0." not in again.stdout
        assert again.stdout.endswith("Every account ties out.\n")
        assert await posted() == "250000.00"
    bad = stack.run("import", files.file(history(["01/02/2024,@float,@mina,1"]), "bad.csv"))
    assert (bad.returncode, bad.stderr) == (1, "Problems: 1. Nothing was written.\n")
    assert "bad.csv, row 2: the date '01/02/2024' could be" in bad.stdout
    exported = stack.run("export", "books.beancount")
    assert exported.stdout == "Wrote books.beancount. Accounts: 2. Journals: 25,000.\n"
