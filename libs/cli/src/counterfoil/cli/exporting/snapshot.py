"""Reads the ledger's tables through cursors, inside the caller's one snapshot."""

from collections.abc import AsyncIterator, Callable
from datetime import date

from counterfoil.cli.exporting.model import Account, Entry, Turnover
from counterfoil.common.database import Connection

_AT_ONCE = 2000
# The business day of books that a sandbox has not advanced, such as those that import an export.
_CALENDAR_DAY = "SELECT day - (SELECT greatest(max(ahead), 0) FROM clock_move) FROM books"


class Snapshot:
    def __init__(self, tx: Connection, show: Callable[[str, int, int | None], None]) -> None:
        self._tx = tx
        self._show = show

    async def counts(self) -> tuple[int, int]:
        ((accounts, journals),) = await self._tx.fetch(
            "SELECT (SELECT count(*) FROM account), (SELECT count(*) FROM journal)"
        )
        return accounts, journals

    async def open_holds(self) -> int:
        count: int = await self._tx.fetchval("SELECT count(*) FROM open_hold")
        return count

    async def span(self) -> tuple[date, date]:
        """The first and last effective dates, stretched to include the business day."""
        ((first, last),) = await self._tx.fetch(
            """
            SELECT least(min(effective_date), today), greatest(max(effective_date), today)
            FROM (SELECT day AS today FROM books) clock LEFT JOIN journal ON true
            GROUP BY today
            """
        )
        return first, last

    async def turnovers(self) -> list[Turnover]:
        rows = await self._tx.fetch(
            """
            SELECT currency, (SELECT decimals FROM asset WHERE code = currency), count(*),
                   sum(amount)
            FROM entry GROUP BY currency ORDER BY currency
            """
        )
        return [
            Turnover(code, decimals, count, int(total)) for code, decimals, count, total in rows
        ]

    async def accounts(self, *, with_lowest: bool = False) -> AsyncIterator[Account]:
        rows = self._tx.cursor(
            f"""
            SELECT account.code, asset.decimals, position.balance, position.floor,
                   position.status::text, account.metadata::text, lowest
            FROM account
            JOIN position ON position.account = account.id
            JOIN asset ON asset.code = account.currency
            LEFT JOIN (
                SELECT entry.account,
                       min(entry.balance) FILTER (WHERE debit <> debit_normal) - coalesce(
                           sum(amount) FILTER (
                               WHERE debit = debit_normal AND effective_date > ({_CALENDAR_DAY})
                           ), 0
                       ) AS lowest
                FROM entry JOIN account ON account.id = entry.account
                WHERE $1 GROUP BY entry.account
            ) lowered ON lowered.account = account.id
            ORDER BY account.code
            """,
            with_lowest,
            prefetch=_AT_ONCE,
        )
        async for row in rows:
            yield Account(*row)

    async def entries(self) -> AsyncIterator[list[Entry]]:
        """In order of journal number, which for any one account is the order of posting."""
        total = await self._tx.fetchval("SELECT sum(lines) FROM journal")
        cursor = await self._tx.cursor(
            """
            SELECT journal.id::text, journal.effective_date, journal.recorded_at, journal.kind,
                   journal.operation_id::text, journal.reverses::text, journal.actor,
                   journal.metadata::text, account.code, asset.decimals, entry.debit, entry.amount,
                   journal.forced
            FROM journal
            JOIN entry ON entry.journal = journal.number
            JOIN account ON account.id = entry.account
            JOIN asset ON asset.code = account.currency
            ORDER BY entry.journal, entry.line
            """
        )
        done = 0
        while rows := await cursor.fetch(_AT_ONCE):
            yield [Entry(*row) for row in rows]
            done += len(rows)
            self._show("Writing entries", done, total)
