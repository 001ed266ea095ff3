"""Raw SQL, as the ledger's own role, meets the same rules as the API."""

import asyncpg
import pytest

from counterfoil.common.database import connected
from support.books import code


def entries(*lines, journal="currval('record_number')", held=0, first_line=1):
    """Each line is `direction account amount version balance [currency]`, in minor units."""
    rows = []
    for number, line in enumerate(lines, first_line):
        direction, name, amount, version, balance, *currency = line.split()
        account = f"coalesce((SELECT id FROM account WHERE code = '{code(name)}'), -1)"
        rows.append(
            f"({journal}, {number}, {account}, {version}, {direction == 'debit'}, "
            f"'{amount}', '{balance}', '{(currency or ['EUR'])[0]}', {held}, current_date)"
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
    "over an old journal's lines": (entries(*SOUND, journal=OLD), "duplicate key"),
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
