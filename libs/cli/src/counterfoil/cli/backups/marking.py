"""`counterfoil restored`: tells every service that some have gone back in time."""

from collections.abc import Collection
from importlib import import_module

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import SERVICES
from counterfoil.cli.target import Target
from counterfoil.common import restores
from counterfoil.common.database import connected
from counterfoil.common.migrating import migrate
from counterfoil.customers.restores import holding as customers
from counterfoil.ledger.restores import epochs
from counterfoil.payments.restores import holding as payments
from counterfoil.readmodel.rebuilds.store import note_restore


async def mark(target: Target, restored: Collection[str]) -> int:
    """Gives the new epoch. Doing it twice only uses up another, and more references."""
    restored = set(restored)
    for service in SERVICES:
        # Connected first, since `migrate` would wait for ever.
        async with connected(target.dsn(service), service) as connection:
            shared = import_module(f"counterfoil.{service}.app").SHARED_TABLES
            await migrate(target.dsn(service), service, *shared)
            # A restore that was cut short put it back too, whether or not this one names it.
            if "loading" in await restores.causes(connection):
                restored.add(service)
    async with connected(target.dsn("ledger"), "ledger") as tx, tx.transaction():
        if not await tx.fetch("SELECT FROM books"):
            raise Failure("There are no books here: the ledger has never run on this database.")
        started = await epochs.begin(tx, "restored" if "ledger" in restored else "epoch")
    id = restores.id_of(started)
    for service, begin in (("payments", payments.begin), ("customers", customers.begin)):
        async with connected(target.dsn(service), service) as tx, tx.transaction():
            if service in restored:
                await begin(tx, "restored")
            await restores.begin(tx, id, "epoch")
    async with connected(target.dsn("readmodel"), "readmodel") as tx, tx.transaction():
        await note_restore(tx, id)
    # Last, so that a `restore` that is killed before here is still known to be unfinished.
    for service in reversed(SERVICES):
        async with connected(target.dsn(service), service) as connection:
            await connection.execute("DELETE FROM restore WHERE cause = 'loading'")
    return started.epoch


async def free_ledger(target: Target) -> None:
    async with connected(target.dsn("ledger"), "ledger") as connection:
        await restores.end(connection)
