"""Raw SQL, as the ledger's own role, meets the same rules as the API."""

import asyncpg
import pytest

from counterfoil.common.database import connected
from support.basics import new_id
from support.books import code


def entries(*lines, journal="currval('record_number')", first_line=1):
    """Each line is `direction account amount version balance [currency]`, in minor units."""
    rows = []
    for number, line in enumerate(lines, first_line):
        direction, name, amount, version, balance, *currency = line.split()
        account = f"coalesce((SELECT id FROM account WHERE code = '{code(name)}'), -1)"
        rows.append(
            f"({journal}, {number}, {account}, {version}, {direction == 'debit'}, "
            f"'{amount}', '{balance}', '{(currency or ['EUR'])[0]}', 0, current_date)"
        )
    columns = (
        "journal, line, account, version, debit, amount, balance, currency, held, effective_date"
    )
    return f"INSERT INTO entry ({columns}) VALUES {', '.join(rows)}"


def header(lines, id="gen_random_uuid()"):
    return f"""
        INSERT INTO journal
            (number, id, recorded_at, effective_date, epoch, lines, fingerprint, kind, actor)
        VALUES (currval('record_number'), {id}, now(), current_date, 1, {lines}, '', 'raw', 'raw')
    """


def post(*lines, **options):
    return f"WITH j AS ({header(len(lines), **options)}) {entries(*lines)}"


OLD = "(SELECT min(number) FROM journal)"
SOUND = ("debit mina 300 2 700", "credit omar 300 1 300")


@pytest.fixture
async def sql(books, database):
    await books.open("omar.USD")
    await books.fund("mina", "10.00")
    async with connected(database.dsn("ledger"), "ledger") as connection:
        await connection.execute("SELECT nextval('record_number')")
        yield connection


async def test_a_sound_journal_is_accepted_and_moves_the_positions(books, sql):
    await sql.execute(post(*SOUND))
    assert await books.balances("mina", "omar") == ["7.00", "3.00"]
    assert (await books.account("mina"))["version"] == 2


REFUSED = {
    "unbalanced": (post("debit mina 300 2 700", "credit omar 299 1 299"), "unbalanced in EUR"),
    "balanced only across currencies": (
        post("debit mina 300 2 700", "credit omar.USD 300 1 300 USD"),
        "unbalanced in",
    ),
    "empty": (header(2), "has no entries"),
    "empty by its own count": (header(0), "two_entries_or_more"),
    "short of an entry": (f"WITH j AS ({header(3)}) {entries(*SOUND)}", "not all of its entries"),
    "entries with no journal": (entries(*SOUND), "not all of its entries"),
    "added to an old journal": (entries(*SOUND, journal=OLD, first_line=3), "is not new"),
    "over an old journal's lines": (entries(*SOUND, journal=OLD), "is not new"),
    "with a line twice": (
        post("debit mina 300 2 700", "credit omar 100 1 100", "credit omar 200 2 300").replace(
            "'), 2, ", "'), 1, "
        ),
        "line 1 twice",
    ),
    "in another currency": (
        post("debit mina 300 2 700", "credit omar.USD 300 1 300"),
        "another currency",
    ),
    "under the floor": (post("debit mina 1001 2 -1", "credit omar 1001 1 1001"), "under its floor"),
    "with a false balance": (post("debit mina 1001 2 0", "credit omar 1001 1 1001"), "add up"),
    "skipping a version": (post("debit mina 300 3 700", "credit omar 300 1 300"), "gap"),
    "to no account": (post("debit mina 300 2 700", "credit nobody 300 1 300"), "does not exist"),
    "negative": (post("debit mina -3 2 1003", "credit omar -3 1 -3"), "positive_amount"),
    "a fraction": (post("debit mina 0.5 2 999.5", "credit omar 0.5 1 0.5"), "minor_units"),
    "not a number": (post("debit mina NaN 2 NaN", "credit omar NaN 1 NaN"), "minor_units"),
    "with a used id": (post(*SOUND, id="(SELECT id FROM journal)"), "outcome_pkey"),
    "a refusal with a used id": (
        "INSERT INTO refusal "
        "SELECT nextval('record_number'), now(), id, 1, '', 'a', 'b', 'c' FROM journal",
        "outcome_pkey",
    ),
    **{
        f"an account in {currency} and region {region}": (
            "INSERT INTO account (epoch, debit_normal, code, currency, region, actor) "
            f"SELECT 1, true, 'asset.a.{currency}', '{currency}', {region}, '' FROM books",
            "a registered asset",
        )
        for currency, region in (("NONE", "region"), ("EUR", "'elsewhere'"))
    },
    "another region for the books": ("UPDATE books SET region = 'elsewhere'", "is refused"),
    "past a temporary position table": (
        "CREATE TEMPORARY TABLE position AS SELECT * FROM position; "
        "UPDATE position SET floor = NULL; "
        + post("debit mina 1001 2 -1", "credit omar 1001 1 1001"),
        "under its floor",
    ),
    "moving a position": ("UPDATE position SET balance = 1", "only the ledger's triggers"),
    "removing a position": ("DELETE FROM position", "only the ledger's triggers"),
    **{
        statement: (statement, "append-only")
        for table, column in {
            "journal": "kind",
            "entry": "amount",
            "refusal": "code",
            "outcome": "id",
            "account": "floor",
            "asset": "decimals",
        }.items()
        for statement in (
            f"UPDATE {table} SET {column} = {column}",
            f"DELETE FROM {table}",
            f"TRUNCATE {table} CASCADE",
        )
    },
}


async def test_the_database_refuses(books, sql, subtests):
    for name, (statement, reason) in REFUSED.items():
        with subtests.test(name), pytest.raises(asyncpg.PostgresError, match=reason):
            await sql.execute(statement)
    assert await books.balances("mina", "omar") == ["10.00", "0.00"]


async def test_two_statements_cannot_make_up_one_journals_count_of_lines(sql):
    def ends(*lines):
        return entries(*lines).replace("'), 2, ", "'), 4, ")

    await sql.execute(f"""
        CREATE FUNCTION pg_temp.again() RETURNS void LANGUAGE sql
        AS $$ {ends("debit mina 1 2 999", "credit omar 1 1 1")} $$
    """)
    outer = ends("debit mina 1 3 998", "credit omar 1 2 2")
    with pytest.raises(asyncpg.PostgresError, match="twice"):
        await sql.execute(f"""
            WITH j AS ({header(4)} RETURNING 1), e AS ({outer} RETURNING 1)
            SELECT pg_temp.again() FROM (SELECT count(*) FROM j, e) inserted WHERE count > 0
        """)


def change(cause, name, version, balance, held, hold="NULL", amount="NULL", floor=0, status="open"):
    id = hold if cause == "held" else "gen_random_uuid()"
    return f"""
        INSERT INTO account_change (
            recorded_at, version, account, epoch, id, fingerprint, cause, actor, balance, held,
            floor, status, hold, amount, kind
        )
        SELECT now(), {version}, id, 1, {id}, '', '{cause}', 'raw', {balance}, {held},
               {floor}, '{status}', {hold}, {amount}, {"NULL" if cause == "control" else "'raw'"}
        FROM account WHERE code = '{code(name)}'
    """


async def test_the_database_keeps_holds_and_freezes_too(books, sql, subtests):
    hold, other = f"'{(await books.hold('mina', '8')).json()['id']}'", f"'{new_id()}'"
    await books.control("freeze", "float", scope="debits")
    await sql.execute("SELECT nextval('record_number')")

    def spend(amount, held):
        rows = entries(f"debit mina {amount} 3 {1000 - amount}", f"credit omar {amount} 1 {amount}")
        return f"WITH j AS ({header(2)}) " + rows.replace("'EUR', 0,", f"'EUR', {held},", 1)

    for statement, reason in [
        (spend(201, held=800), "under its floor"),
        (spend(201, held=0), "only by capturing"),
        (post("debit float 1 3 1001", "credit omar 1 1 1"), "is frozen_debits"),
        (change("held", "mina", 3, 1000, 1001, other, 201), "under its floor"),
        (change("held", "mina", 3, 1000, 800, other, 1), "do not add up"),
        (change("held", "mina", 3, 1000, 1001, other, 201, floor=-5), "only by a control"),
        (change("released", "mina", 3, 1000, 700, hold, 100), "whole amount"),
        (change("released", "mina", 3, 1000, 0, other, 800), "only an open hold"),
        (change("control", "mina", 3, 1000, 800, status="closed"), "not empty"),
        (change("control", "mina", 1, 1000, 800), "gap"),
        ("DELETE FROM open_hold", "only the ledger's triggers"),
        ("DELETE FROM account_change", "append-only"),
        ("DELETE FROM seal", "append-only"),
        (
            "INSERT INTO refusal VALUES (999, now(), gen_random_uuid(), 1, '', 'a', 'b', 'c')",
            "its number",
        ),
    ]:
        with subtests.test(reason), pytest.raises(asyncpg.PostgresError, match=reason):
            await sql.execute(statement)
    await sql.execute(spend(200, held=800))
    await sql.execute(change("released", "mina", 4, 800, 0, hold, 800))
    assert await books.funds("mina") == ("8.00", "0.00", "8.00")
