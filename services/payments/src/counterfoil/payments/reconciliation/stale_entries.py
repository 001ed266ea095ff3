"""Keeps what was decided about our entries when a restore makes the copy begin again.

After a restore the ledger's versions may be of other entries, so every entry is listed afresh.
One that is listed again keeps its item, and with it its match and its break. So a break that has
ended stays ended, and cannot be corrected a second time.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from counterfoil.common import restores
from counterfoil.common.database import Connection, literal
from counterfoil.common.messages.ledger import ListedEntry
from counterfoil.common.money import parse_written
from counterfoil.payments.reconciliation import store, working

_ANY = "SELECT EXISTS (SELECT FROM stale_entry WHERE account = $1)"


def units_of(entry: ListedEntry) -> int:
    """Money in is positive."""
    units = parse_written(entry.amount)[0]
    return units if entry.direction == "debit" else -units


async def mark(tx: Connection, account: int) -> None:
    await tx.execute(
        """
        WITH reset AS (UPDATE ledger_copy SET balance = 0, day = NULL WHERE account = $1)
        INSERT INTO stale_entry
        SELECT number, account, journal, day, amount FROM item WHERE account = $1 AND ours
        ON CONFLICT DO NOTHING
        """,
        account,
        timeout=working.PATIENCE,
    )


async def without_known(
    tx: Connection, account: int, entries: Sequence[ListedEntry]
) -> Sequence[ListedEntry]:
    """The entries that have no item yet. The items of the others are no longer stale."""
    if not await tx.fetchval(_ANY, account):
        return entries
    rows = await tx.fetch(
        """
        SELECT journal::text, day, amount, item FROM stale_entry
        WHERE account = $1 AND journal = ANY($2::text::uuid[])
        """,
        *(account, literal([entry.journal for entry in entries])),
    )
    stale = defaultdict[tuple[str, date, int], list[int]](list)
    for journal, day, amount, item in rows:
        stale[journal, day, amount].append(item)
    new, known = [], []
    for entry in entries:
        if items := stale[entry.journal, entry.effective_date, units_of(entry)]:
            known.append(items.pop())
        else:
            new.append(entry)
    await tx.execute("DELETE FROM stale_entry WHERE item = ANY($1)", known)
    return new


async def remove_the_rest(tx: Connection, account: int) -> None:
    """The ledger has listed all that it has. Until `recover` has run, more may yet come back."""
    if not await tx.fetchval(_ANY, account) or await restores.open_since(tx):
        return
    await working.lock_matches(tx)
    await working.by_sets(tx)
    await store.remove(tx, account, statement=None)
    await tx.execute("DELETE FROM stale_entry WHERE account = $1", account)
