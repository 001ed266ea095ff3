"""A file counts once however it is read, and a withdrawn statement leaves nothing behind."""

from importlib.resources import files

import pytest

from counterfoil.common.database import connected
from support.basics import new_id, ok, refusal
from support.in_process import in_process
from support.reconciling import FLOAT, IBAN, Line, Reconciling, camt, mt940

CARDS, OTHER_IBAN = "asset.float.cards.EUR", "GB33BUKB20201555555555"
ROWS = (
    "Date;Valued;Amount;Gross;Name\n"
    "03/03/2025;05/03/2025;-1.200;-1.300;Würth\n"
    "03/04/2025;05/04/2025;7.500;8.000;Mina\n"
).encode("cp1252")
FIRST = {"dates": "dmy", "decimal": "point", "columns": {"amount": "Amount"}}
CHANGES = [
    {"dates": "mdy"},
    {"positive": "debit"},
    {"decimal": "comma"},
    {"columns": {"amount": "Gross"}},
    {"columns": {"amount": "Amount", "date": "Valued"}},
    {"columns": {"amount": "Amount", "counterparty": None}},
    {"encoding": "cp1251"},
]


@pytest.fixture
async def desk(database):
    async with in_process(database, "ledger", "payments", "outbox-relay") as services:
        desk = Reconciling(services)
        await desk.set_up()
        yield desk


async def withdraw(desk, statement):
    ok(await desk.post(f"statements/{statement['id']}/withdraw", id=new_id(), reason="a mistake"))


async def identifiers(desk, account=FLOAT):
    return (await desk.proof(account))["identifiers"]


async def upgrade(database):
    """Forget what the released version did not store, and migrate from there."""
    migration = files("counterfoil.payments") / "migrations" / "0015_statement_sources.sql"
    async with connected(database.dsn("payments"), "payments") as connection:
        await connection.execute(
            f"""
            DROP TABLE statement_file; ALTER TABLE statement DROP identifier;
            ALTER TABLE reconciled DROP learned, DROP profile_changed_at;
            {migration.read_text()}
            """
        )


@pytest.mark.parametrize("upgraded", [False, True])
async def test_a_file_read_by_another_profile_is_refused_until_withdrawn(desk, database, upgraded):
    await desk.save(profile=FIRST)
    first = await desk.load(ROWS)
    for change in CHANGES:
        await desk.save(profile=FIRST | change)
        if upgraded:
            await upgrade(database)
        again = await desk.send(ROWS)
        assert refusal(again) == (422, "already_loaded"), change
        assert first["id"] in again.json()["detail"]
    await desk.save(profile=FIRST)
    assert (await desk.send(ROWS)).status_code == 200

    await desk.save(profile=FIRST | {"dates": "mdy"})
    await withdraw(desk, first)
    await desk.load(ROWS)
    assert [item["date"] for item in await desk.items()] == ["2025-03-03", "2025-03-04"]


async def test_a_longer_export_is_refused_too_but_other_files_load(desk):
    await desk.save(profile=FIRST)
    await desk.load(ROWS)
    await desk.save(profile=FIRST | {"dates": "mdy"})
    longer = ROWS + b"03/05/2025;05/05/2025;1.000;1.000;Omar\n"
    assert refusal(await desk.send(longer)) == (422, "already_loaded")
    for other in (ROWS.replace(b"03/0", b"06/0"), ROWS.replace(b"Mina", b"Omar")):
        assert (await desk.send(other)).status_code == 201


async def test_a_file_is_not_counted_on_two_accounts(desk):
    await desk.books.open(CARDS)
    rows, empty = b"Date,Amount\n2025-03-04,2.00\n", b"Date,Amount\n"
    await desk.load(rows, CARDS)
    assert refusal(await desk.send(rows, FLOAT)) == (422, "already_loaded")
    assert [(await desk.send(empty, each)).status_code for each in (CARDS, FLOAT)] == [201, 201]


async def test_an_mt940_from_before_the_upgrade_is_known_in_another_encoding(desk, database):
    content = mt940(1, 9, "0", [Line(2, "1.00")]).replace(b":62F", b":86:\xe8aj\r\n:62F")
    await desk.load(content)
    await desk.save(profile={"encoding": "cp1250"})
    await upgrade(database)
    assert refusal(await desk.send(content)) == (422, "already_loaded")


async def test_a_learned_identifier_goes_with_the_last_statement_that_gave_it(desk):
    await desk.books.open(CARDS)
    march, april = [await desk.load(camt(on, on, "0", []), CARDS) for on in (1, 32)]
    await desk.load(b"Date,Amount\n2025-03-04,2.00\n", CARDS)
    await desk.save(CARDS, grace_days=1)
    await withdraw(desk, march)
    assert await identifiers(desk, CARDS) == [IBAN]
    await withdraw(desk, april)
    assert await identifiers(desk, CARDS) == []
    assert refusal(await desk.send(camt(1, 1, "0", []))) == (422, "unknown_bank_account")
    await desk.load(camt(1, 1, "0", []), FLOAT)
    assert (await desk.load(camt(2, 2, "0", [])))["account"] == FLOAT


async def test_an_identifier_that_a_person_entered_stays(desk):
    statement = await desk.load(camt(1, 1, "0", []))
    await desk.save(identifiers=[IBAN, OTHER_IBAN])
    await withdraw(desk, statement)
    assert await identifiers(desk) == [IBAN, OTHER_IBAN]


async def test_the_upgrade_drops_identifiers_that_withdrawn_statements_left(desk, database):
    names = ("never_set_up", "set_up", "entered", "loaded")
    accounts = {name: f"asset.float.{name}.EUR" for name in names}
    await desk.books.open(*accounts.values())
    await desk.save(accounts["set_up"], grace_days=1)
    await desk.save(accounts["entered"], identifiers=["ENTERED"])
    loaded = {n: await desk.load(camt(1, 1, "0", [], account=n), a) for n, a in accounts.items()}
    gone = [loaded[name]["id"] for name in names[:3]]
    await database.sql("payments", "DELETE FROM statement WHERE id = ANY($1)", gone)
    await upgrade(database)
    left = [await identifiers(desk, account) for account in accounts.values()]
    assert left == [[], [], ["ENTERED"], ["LOADED"]]
    await withdraw(desk, loaded["loaded"])
    assert await identifiers(desk, accounts["loaded"]) == []
