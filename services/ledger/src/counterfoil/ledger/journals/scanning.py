"""Spans of record numbers, and a walk along one account's entries within one."""

from dataclasses import dataclass, replace

from counterfoil.common.database import Connection
from counterfoil.common.filtering import Conditions


@dataclass(frozen=True)
class Span:
    """Record numbers, both ends included, and the end to begin at."""

    low: int
    high: int
    newest_first: bool

    @property
    def way(self) -> str:
        return "DESC" if self.newest_first else "ASC"

    @property
    def end(self) -> int:
        return self.low if self.newest_first else self.high

    @property
    def size(self) -> int:
        return max(self.high - self.low + 1, 0)

    def within(self, low: int, high: int) -> "Span":
        return replace(self, low=max(self.low, low), high=min(self.high, high))

    def after(self, number: int | None) -> "Span":
        if number is None:
            return self
        return (
            self.within(0, number - 1) if self.newest_first else self.within(number + 1, self.high)
        )

    def before(self, number: int) -> "Span":
        return (
            self.within(number + 1, self.high) if self.newest_first else self.within(0, number - 1)
        )

    def first(self, count: int) -> "Span":
        return self.before(self.high - count if self.newest_first else self.low + count)


# A journal's number, and how many entries it has.
Match = tuple[int, int]
# The matches, and how far the search went for them.
Found = tuple[list[Match], Span]


async def walk_account(
    connection: Connection, account: int, span: Span, entry: Conditions, limits: tuple[int, int]
) -> Found:
    """An account's versions rise with its journals' numbers, so its own key gives them in order.

    `entry` is what must hold for `e`. `limits` are the entries to look at and the matches to give.
    """
    most, wanted = limits
    after = await _version_at(connection, account, span.low - 1)
    through = await _version_at(connection, account, span.high)
    # Only a plan with no sort can stop as soon as the page is full.
    await connection.execute("SET LOCAL enable_sort = off")
    at = len(entry.values)
    entries = """
        SELECT * FROM entry WHERE account = ${} AND version > ${} AND version <= ${}
        ORDER BY version {}
    """
    rows = await connection.fetch(
        f"""
        SELECT journal, (SELECT lines FROM journal WHERE number = found.journal) FROM (
            SELECT * FROM ({entries.format(at + 1, at + 2, at + 3, span.way)} LIMIT ${at + 4}) e
            WHERE {entry} ORDER BY version {span.way} OFFSET 0
        ) found
        WHERE NOT EXISTS (
            SELECT FROM entry e WHERE e.journal = found.journal AND e.line < found.line AND {entry}
            OFFSET 0
        )
        ORDER BY version {span.way} LIMIT ${at + 5}
        """,
        *(*entry.values, account, after, through, most, wanted),
    )
    if len(rows) < wanted and through - after > most:
        unseen = await connection.fetchrow(
            f"{entries.format(1, 2, 3, span.way)} OFFSET $4 LIMIT 1", account, after, through, most
        )
        # The journal that the walk stopped in is left whole to the next page.
        span = span.before(unseen["journal"]) if unseen else span
    return [(number, lines) for number, lines in rows if span.low <= number <= span.high], span


async def _version_at(connection: Connection, account: int, number: int) -> int:
    """By halving: the last version before the account's first entry beyond this record."""
    version: int | None = await connection.fetchval(
        """
        WITH RECURSIVE range (low, high) AS (
            SELECT 0::bigint, version FROM position WHERE account = $1
            UNION ALL
            SELECT CASE WHEN journal > $2 THEN low ELSE middle END,
                   CASE WHEN journal > $2 THEN middle - 1 ELSE high END
            FROM range
            CROSS JOIN LATERAL (SELECT (low + high + 1) / 2) AS half (middle)
            LEFT JOIN LATERAL (
                SELECT journal FROM entry WHERE account = $1 AND version <= middle
                ORDER BY version DESC LIMIT 1
            ) latest ON true
            WHERE low < high
        )
        SELECT max(low) FROM range
        """,
        account,
        number,
    )
    return version or 0
