"""Runs one migration over the data that a test has made."""

from importlib.resources import files

from counterfoil.common.database import connected


async def migrate_again(database, service, name, undo):
    """`undo` is the SQL that takes the schema back to what the migration found."""
    sql = (files(f"counterfoil.{service}") / "migrations" / name).read_text()
    async with connected(database.dsn(service), service) as connection, connection.transaction():
        await connection.execute(undo)
        await connection.execute(sql)
