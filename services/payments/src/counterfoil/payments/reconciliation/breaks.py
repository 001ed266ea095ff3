"""Keeps the open breaks in step with what matching has left in `work`."""

from collections.abc import Collection, Sequence
from datetime import date

from counterfoil.common.database import Connection
from counterfoil.common.messages.proposals import BREAK_REFERENCE
from counterfoil.payments.reconciliation.rules import BREAK_PREFIX
from counterfoil.payments.reconciliation.working import PATIENCE

# An account, and the days on either side of some for which it has no statement.
Hole = tuple[int, date, date]

# SQL for the number of the break that an item names, if it is an entry that names one.
NAMED_BREAK = f"""CASE WHEN ours AND reference ILIKE '{BREAK_PREFIX}%'
    THEN substring(reference FROM '{BREAK_REFERENCE}')::bigint END"""
# SQL for an item that may have ended a break. It is the condition of the index `item_correction`.
MAY_CORRECT = f"ours AND (rule IN ('journal', 'accepted') OR reference ILIKE '{BREAK_PREFIX}%')"
# SQL for whether a person has undone a match of the item `{0}` with an item of the break.
UNDONE_WITH_BREAK = """EXISTS (
    SELECT FROM undone_item one JOIN undone_item other USING (match)
    WHERE one.item = {0} AND other.item = coalesce(break.line, break.entry)
)"""


async def resolve_by_journals(tx: Connection) -> None:
    """The journals that name a break resolve it, if one or all of them make up the difference.

    The break's own items must be in `work`. It need not be open: a suggestion may have cleared it.
    """
    if not await tx.fetchval("SELECT EXISTS (SELECT FROM work WHERE break IS NOT NULL)"):
        return
    await tx.execute(
        f"""
        WITH naming AS (
            SELECT break.number AS break, named.number, named.amount, named.journal, line, entry,
                   coalesce(line.amount, 0) - coalesce(entry.amount, 0) AS difference
            FROM work named
            JOIN break ON (break.number, break.account) = (named.break, named.account)
            LEFT JOIN work line ON line.number = break.line
            LEFT JOIN work entry ON entry.number = break.entry
            WHERE named.reverses IS NULL AND break.kind <> 'currency'
              AND num_nulls(line.number, entry.number) = num_nulls(break.line, break.entry)
              AND named.number IS DISTINCT FROM break.entry
              AND NOT EXISTS (SELECT FROM work later WHERE later.reverses = named.journal)
              AND NOT {UNDONE_WITH_BREAK.format("named.number")}
        ),
        enough AS (
            SELECT break, journal, ARRAY[number, line, entry] AS members
            FROM naming WHERE amount = difference
            UNION ALL
            SELECT break, (array_agg(journal ORDER BY number DESC))[1],
                   array_agg(number) || ARRAY[line, entry]
            FROM naming GROUP BY break, line, entry, difference HAVING sum(amount) = difference
        ),
        member AS (
            SELECT break, journal, number, min(break) OVER (PARTITION BY number) = break AS free
            FROM (
                SELECT DISTINCT ON (break) * FROM enough
                ORDER BY break, cardinality(members), members
            ) _, unnest(array_remove(members, NULL)) number
        ),
        -- An item may be in two breaks, of which one has ended. It goes into one match only.
        fitting AS MATERIALIZED (
            SELECT break, journal, nextval('match_number') AS match
            FROM member GROUP BY break, journal HAVING bool_and(free)
        ),
        ended AS (
            UPDATE break SET status = 'resolved', ended_at = now(), journal = fitting.journal,
                             ended_by = NULL, reason = NULL
            FROM fitting WHERE number = fitting.break
        ),
        found AS (SELECT number, match FROM member JOIN fitting USING (break)),
        done AS (DELETE FROM work USING found WHERE work.number = found.number)
        INSERT INTO matched SELECT *, 'journal' FROM found
        """,
        timeout=PATIENCE,
    )


async def reversed_corrections(tx: Connection) -> list[int]:
    """The matches that rest on a correction which has been reversed since."""
    # A person who matched it by hand again, after its match was undone, has had the last word.
    rows = await tx.fetch(
        f"""
        SELECT DISTINCT match FROM item
        WHERE {MAY_CORRECT} AND match IS NOT NULL AND rule <> 'reversal'
          AND journal = ANY(array(
              SELECT reverses FROM item WHERE match IS NULL AND reverses IS NOT NULL
          ))
          AND (rule <> 'hand' OR number NOT IN (SELECT item FROM undone_item))
        """,
        timeout=PATIENCE,
    )
    return [row[0] for row in rows]


async def reopen(tx: Connection, items: Collection[int]) -> int:
    """Reopen the break that each of these items was last in, if all of its items are open.

    A difference so keeps its reference and its owner. Gives how many breaks were reopened.
    """
    if not items:
        return 0
    reopened = await tx.execute(
        """
        WITH latest AS (
            SELECT DISTINCT ON (item) number FROM break, unnest(ARRAY[line, entry]) item
            WHERE item = ANY($1) ORDER BY item, ended_at DESC NULLS FIRST, number
        )
        UPDATE break SET status = 'open', ended_at = NULL, ended_by = NULL, reason = NULL,
                         journal = NULL
        WHERE number IN (TABLE latest) AND status <> 'open' AND num_nonnulls(line, entry) = (
            SELECT count(*) FROM item WHERE number IN (line, entry) AND match IS NULL
        )
        """,
        items,
        timeout=PATIENCE,
    )
    return int(reopened.split()[-1])


async def review(tx: Connection, holes: Sequence[Hole]) -> int:
    """Open, change and clear breaks. Gives how many were opened."""
    await _find(tx, holes)
    # A case keeps its owner and its age when the other side turns up with a wrong amount.
    await tx.execute(
        """
        CREATE TEMP TABLE same ON COMMIT DROP AS
        SELECT min(found) AS found, break FROM (
            SELECT found.number AS found, min(open.number) AS break
            FROM (SELECT number, unnest(ARRAY[line, entry]) AS item FROM found) found
            JOIN (
                SELECT number, unnest(ARRAY[line, entry]) AS item FROM break WHERE status = 'open'
            ) open USING (item)
            GROUP BY 1
        ) _ GROUP BY break;
        ANALYZE same;
        UPDATE break SET status = 'cleared', ended_at = now()
        WHERE status = 'open' AND NOT EXISTS (SELECT FROM same WHERE same.break = break.number);
        UPDATE break SET kind = found.kind, line = found.line, entry = found.entry,
                         account = found.account, day = found.day
        FROM same JOIN found ON found.number = same.found
        WHERE break.number = same.break AND (break.kind, break.line, break.entry)
            IS DISTINCT FROM (found.kind, found.line, found.entry)
        """,
        timeout=PATIENCE,
    )
    opened = await tx.execute(
        """
        INSERT INTO break (account, kind, line, entry, day)
        SELECT account, kind, line, entry, day FROM found
        WHERE NOT EXISTS (SELECT FROM same WHERE same.found = found.number) ORDER BY day, number
        """,
        timeout=PATIENCE,
    )
    return int(opened.split()[-1])


async def _find(tx: Connection, holes: Sequence[Hole]) -> None:
    """The bank lacks an entry only once its statements have gone past the entry's grace."""
    await tx.execute(
        """
        CREATE TEMP TABLE found (
            number bigint, account integer, kind text, line bigint, entry bigint, day date
        ) ON COMMIT DROP
        """
    )
    await tx.execute(
        """
        INSERT INTO found
        SELECT partner, min(account) FILTER (WHERE NOT ours),
               CASE WHEN min(currency) = max(currency) THEN 'amount' ELSE 'currency' END,
               min(number) FILTER (WHERE NOT ours), min(number) FILTER (WHERE ours), min(day)
        FROM work WHERE partner IS NOT NULL GROUP BY partner
        UNION ALL
        SELECT work.number, account,
               CASE WHEN twin IS NOT NULL THEN 'duplicate' WHEN ours THEN 'missing_there'
                    WHEN work.currency <> reconciled.currency THEN 'currency'
                    ELSE 'missing_here' END,
               CASE WHEN NOT ours THEN work.number END, CASE WHEN ours THEN work.number END, day
        FROM work JOIN covered USING (account) JOIN reconciled ON reconciled.number = account
        WHERE partner IS NULL AND NOT aside AND CASE
            WHEN NOT ours THEN day + covered.grace_days <= greatest(today, last_day)
            ELSE day >= first_day AND day + covered.grace_days <= last_day AND NOT EXISTS (
                SELECT FROM unnest($1::int[], $2::date[], $3::date[]) hole (account, after, before)
                WHERE hole.account = work.account
                  AND day + covered.grace_days > after AND day < before
            )
        END
        """,
        *([hole[column] for hole in holes] for column in range(3)),
        timeout=PATIENCE,
    )
    await tx.execute("ANALYZE found")
