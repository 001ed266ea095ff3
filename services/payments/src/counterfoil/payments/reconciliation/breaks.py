"""Keeps the open breaks in step with what matching has left in `work`."""

from collections.abc import Sequence
from datetime import date

from counterfoil.common.database import Connection
from counterfoil.payments.reconciliation.working import PATIENCE

# An account, and the days on either side of some for which it has no statement.
Hole = tuple[int, date, date]


async def resolve_by_journals(tx: Connection) -> None:
    """A journal whose reference is a break's resolves it, if it makes up the difference."""
    await tx.execute(
        """
        WITH naming AS (
            SELECT number, account, amount, journal, break FROM work
            WHERE break IS NOT NULL AND reverses IS NULL
              AND NOT EXISTS (SELECT FROM work later WHERE later.reverses = work.journal)
        ),
        fitting AS (
            SELECT DISTINCT ON (break.number) break.number AS break, naming.journal,
                   array_remove(ARRAY[naming.number, break.line, break.entry], NULL) AS members
            FROM naming JOIN break ON (break.number, break.account) = (naming.break, naming.account)
            LEFT JOIN work line ON line.number = break.line
            LEFT JOIN work entry ON entry.number = break.entry
            WHERE status = 'open' AND break.kind <> 'currency'
              AND naming.amount = coalesce(line.amount, 0) - coalesce(entry.amount, 0)
            ORDER BY break.number, naming.number
        ),
        ended AS (
            UPDATE break SET status = 'resolved', ended_at = now(), journal = fitting.journal
            FROM fitting WHERE number = fitting.break
        ),
        found AS (
            SELECT number, min(number) OVER (PARTITION BY break) AS match
            FROM fitting, unnest(members) number
        ),
        done AS (DELETE FROM work USING found WHERE work.number = found.number)
        INSERT INTO matched SELECT *, 'journal' FROM found
        """,
        timeout=PATIENCE,
    )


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
