"""Matches open items, a whole set at a time, from the surest rule to the least sure.

`work` holds what is still open. Each rule is a query that gives items and the match of each, and
those leave `work` before the next. Every rule groups or sorts, and none compares all with all, so
ten thousand payments of one amount, or with one reference, cost no more than any others.
"""

from counterfoil.common.database import Connection
from counterfoil.payments.reconciliation.breaks import NAMED_BREAK
from counterfoil.payments.reconciliation.model import REACH_DAYS, Rule
from counterfoil.payments.reconciliation.working import PATIENCE, by_index

_LINE, _ENTRY = "FILTER (WHERE NOT ours)", "FILTER (WHERE ours)"
# How many days apart two items may be, if their reference is not theirs alone.
_NEAR = "greatest(match_days, 7)"
_KEYED = "keyed AS (SELECT *, unnest(keys) AS key FROM work WHERE NOT aside)"

# The rows of `work`, less a WHERE. `break` is the break that an entry names.
WORK_ROWS = f"""
    SELECT number, account, ours, day, amount::numeric, currency, keys, batch, journal, reverses,
           twin, match_days, false AS aside, NULL::uuid AS root, NULL::bigint AS partner,
           {NAMED_BREAK} AS break, match AS suggestion
    FROM item JOIN covered USING (account)
"""

# From `possible` (line, entry), those where neither has another.
_ONE_TO_ONE = """
    pair AS (
        SELECT line, entry FROM (
            SELECT *, count(*) OVER (PARTITION BY line) + count(*) OVER (PARTITION BY entry) AS ways
            FROM (SELECT DISTINCT line, entry FROM possible) _
        ) _ WHERE ways = 2
    )
    SELECT unnest(ARRAY[line, entry]), least(line, entry) FROM pair
"""


def _by_reference(aside: str) -> str:
    return f"""
        WITH possible AS (
            SELECT min(number) {_LINE} AS line, min(number) {_ENTRY} AS entry
            FROM (SELECT *, unnest(keys) AS key FROM work WHERE {aside}) _
            GROUP BY key, account, currency, amount HAVING count(*) = 2 AND count(*) {_ENTRY} = 1
        ), {_ONE_TO_ONE}
    """


def _in_turn(within: str) -> str:
    """Where several have one reference and one amount, the first is paired with the first."""
    return f"""
        WITH {_KEYED}, ranked AS (
            SELECT *, row_number() OVER (
                PARTITION BY key, account, currency, amount, {within}, ours ORDER BY day, number
            ) AS rank FROM keyed
        ),
        fitting AS (
            SELECT min(number) {_LINE} AS line, min(number) {_ENTRY} AS entry
            FROM ranked GROUP BY key, account, currency, amount, {within}, rank
            HAVING count(*) = 2 AND max(day) - min(day) <= min({_NEAR})
        ),
        possible AS (SELECT line, min(entry) AS entry FROM fitting GROUP BY line), {_ONE_TO_ONE}
    """


# All that have one reference, or a line and all the entries that it names, if the sides are equal.
# An item that is in several such groups goes with the smallest.
_GROUPS = f"""
    WITH {_KEYED}, sharing AS (
        SELECT account, currency, array_agg(number ORDER BY number) AS members,
               count(*) {_LINE} AS lines, min(number) {_LINE} AS line,
               sum(amount) {_LINE} = sum(amount) {_ENTRY} AS equal
        FROM keyed GROUP BY key, account, currency HAVING bool_or(ours) AND NOT bool_and(ours)
    ),
    balanced AS (
        SELECT members FROM sharing WHERE equal
        UNION
        SELECT array_agg(number ORDER BY number)
        FROM (SELECT DISTINCT line, unnest(members) AS number FROM sharing WHERE lines = 1) named
        JOIN work USING (number) GROUP BY line HAVING sum(amount) {_LINE} = sum(amount) {_ENTRY}
    ),
    member AS (
        SELECT *, min(rank) OVER (PARTITION BY number) AS best FROM (
            SELECT unnest(members) AS number, members[1] AS match, rank FROM (
                SELECT members, row_number() OVER (ORDER BY cardinality(members), members) AS rank
                FROM balanced
            ) _
        ) _
    )
    SELECT number, match FROM (
        SELECT *, bool_and(rank = best) OVER (PARTITION BY rank) AS whole FROM member
    ) _ WHERE whole
"""


def _by_amount(days: int, batches: bool, aside: bool) -> str:
    """A unit is an item or a batch. Two match if each is the other's only candidate."""
    unit = "min(number) OVER (PARTITION BY account, currency, ours, day, coalesce(batch, number))"
    return f"""
        WITH member AS (
            SELECT *, {unit if batches else "number"} AS unit FROM work
            WHERE match_days = {days} AND twin IS NULL AND partner IS NULL AND aside <= {aside}
              -- A correction that has been reversed was never the other side of a line.
              AND NOT (aside AND break IS NOT NULL)
        ),
        unit AS (
            SELECT unit, account, currency, ours, day - date '2000-01-01' AS day,
                   sum(amount) AS amount
            FROM member GROUP BY unit, account, currency, ours, day
        ),
        seeing AS (
            SELECT unit, ours,
                CASE WHEN ours THEN count(*) {_LINE} OVER near ELSE count(*) {_ENTRY} OVER near END
                    AS candidates,
                CASE WHEN ours THEN sum(unit) {_LINE} OVER near
                     ELSE sum(unit) {_ENTRY} OVER near END AS other
            FROM unit WINDOW near AS (
                PARTITION BY amount, account, currency ORDER BY day
                RANGE BETWEEN {days} PRECEDING AND {days} FOLLOWING
            )
        ),
        mutual AS (
            SELECT unit, least(unit, other::bigint) AS match,
                   count(*) OVER (PARTITION BY least(unit, other), greatest(unit, other)) AS sides
            FROM seeing WHERE candidates = 1
        )
        SELECT number, match FROM member JOIN mutual USING (unit) WHERE sides = 2
    """


# A journal that corrected a break which is no longer there, because its statement was withdrawn or
# a restore lost it. When the statement is loaded again, the difference must not seem to need a
# second correction. A difference is an item alone, or two partners.
_ORPHANED_CORRECTIONS = f"""
    WITH orphan AS (
        SELECT * FROM work
        WHERE break IS NOT NULL AND reverses IS NULL AND partner IS NULL AND NOT aside
          AND NOT EXISTS (
              SELECT FROM break WHERE number = work.break
              AND (SELECT true FROM item WHERE number = coalesce(line, entry))
          )
    ),
    member AS (
        SELECT *, coalesce(partner, number) AS unit FROM work
        WHERE NOT aside AND EXISTS (TABLE orphan)
    ),
    difference AS (
        SELECT unit, min(account) AS account, min(currency) AS currency, min(day) AS day,
               sum(CASE WHEN ours THEN -amount ELSE amount END) AS amount
        FROM member WHERE break IS NULL GROUP BY unit HAVING min(currency) = max(currency)
    ),
    possible AS (
        SELECT unit AS line, orphan.number AS entry
        FROM orphan JOIN difference USING (account, currency, amount)
        WHERE difference.day <= orphan.day
    )
    SELECT number, match FROM (WITH {_ONE_TO_ONE}) paired (unit, match) JOIN member USING (unit)
"""

# A journal and its reversal, once the statements have gone on long enough to show neither.
_REVERSALS = """
    SELECT number, match FROM (
        SELECT number, min(number) OVER pair AS match, sum(amount) OVER pair AS net,
               max(day) OVER pair + grace_days <= last_day AS unseen
        FROM work JOIN covered USING (account) WHERE aside
        WINDOW pair AS (PARTITION BY account, root)
    ) _ WHERE net = 0 AND unseen
"""
_SET_ASIDE = """
    WITH reversed AS (
        SELECT DISTINCT account, first.journal AS root, second.journal AS reversal
        FROM (SELECT * FROM work WHERE reverses IS NOT NULL) second
        JOIN work first USING (account) WHERE first.journal = second.reverses
    ),
    -- If a reversal was reversed in its turn, the last journal stands.
    member AS (
        SELECT account, root, unnest(ARRAY[root, reversal]) AS journal FROM reversed
        WHERE NOT EXISTS (SELECT FROM reversed earlier WHERE earlier.reversal = reversed.root)
    )
    UPDATE work SET aside = true, root = member.root FROM member
    WHERE (work.account, work.journal) = (member.account, member.journal)
"""
_PUT_BACK = """
    UPDATE work SET aside = false FROM (
        SELECT account, root FROM work WHERE aside GROUP BY 1, 2 HAVING sum(amount) <> 0
    ) broken WHERE (work.account, work.root) = (broken.account, broken.root)
"""

# A line and an entry that alone have a reference, and differ in amount or in currency.
_PARTNERS = f"""
    WITH {_KEYED}, possible AS (
        SELECT min(number) {_LINE} AS line, min(number) {_ENTRY} AS entry
        FROM keyed WHERE twin IS NULL GROUP BY key, sign(amount)
        HAVING count(*) = 2 AND count(*) {_ENTRY} = 1 AND max(day) - min(day) <= {REACH_DAYS}
           AND (min(currency) <> max(currency)
                OR min(account) = max(account) AND min(amount) <> max(amount))
    ), {_ONE_TO_ONE}
"""

# `IS TRUE` keeps the test a look-up in a hash table, where a join might be a loop.
_RECENT = f"""
    CREATE TEMP TABLE recent ON COMMIT DROP AS
    SELECT item.number, account, ours, day, amount, item.currency, keys,
           CASE WHEN NOT suggested THEN match END AS match
    FROM news JOIN reconciled ON reconciled.number = account JOIN item USING (account)
    WHERE day BETWEEN first_day - {_NEAR} AND last_day + {_NEAR}
      AND (amount IN (SELECT DISTINCT amount FROM work WHERE twin IS NULL)) IS TRUE;
    ANALYZE recent (number), matched (number)
"""
# An open item whose reference and amount are those of one item of the other side, which is matched.
_TWINS = f"""
    WITH wanted AS (SELECT *, unnest(keys) AS key FROM work WHERE NOT aside AND twin IS NULL),
    taken AS (
        SELECT key, account, ours, amount, currency, min(day) AS day,
               min(coalesce(matched.match, recent.match)) AS match
        FROM (SELECT *, unnest(keys) AS key FROM recent) recent LEFT JOIN matched USING (number)
        WHERE coalesce(matched.match, recent.match) IS NOT NULL AND key IN (SELECT key FROM wanted)
        GROUP BY key, account, ours, amount, currency HAVING count(*) = 1
    ),
    twinned AS (
        SELECT number, min(match) AS match
        FROM wanted JOIN taken USING (key, account, amount, currency)
        WHERE wanted.ours <> taken.ours AND abs(wanted.day - taken.day) <= {_NEAR}
        GROUP BY number
    )
    UPDATE work SET twin = match FROM twinned WHERE work.number = twinned.number
"""


async def gather(tx: Connection) -> None:
    """Entries from long before an account's first statement are left out, for good."""
    await tx.execute(
        f"""
        CREATE TEMP TABLE news (account integer, first_day date, last_day date) ON COMMIT DROP;
        WITH taken AS (DELETE FROM item_news RETURNING *)
        INSERT INTO news SELECT account, min(first_day), max(last_day) FROM taken GROUP BY 1;
        CREATE TEMP TABLE covered ON COMMIT DROP AS
        SELECT account, min(first_day) AS first_day, max(last_day) AS last_day, min(grace_days)
            AS grace_days, min(match_days) AS match_days, min(ledger_copy.day) AS today
        FROM statement JOIN ledger_copy USING (account)
        JOIN reconciled ON reconciled.number = account
        WHERE ledger_copy.day IS NOT NULL GROUP BY account;
        CREATE TEMP TABLE work ON COMMIT DROP AS
        {WORK_ROWS} WHERE match IS NULL AND day >= first_day - {REACH_DAYS};
        CREATE TEMP TABLE matched (number bigint, match bigint, rule text) ON COMMIT DROP;
        ANALYZE news, covered, work (number, account, ours, day, aside, twin, partner, reverses)
        """,
        timeout=PATIENCE,
    )


async def set_aside_reversed(tx: Connection) -> None:
    await tx.execute(_SET_ASIDE, timeout=PATIENCE)


async def by_reference(tx: Connection) -> None:
    await _apply(tx, "reference", _by_reference("NOT aside"))
    await tx.execute("ANALYZE work (number, account, ours, aside, twin, partner, match_days)")
    await _apply(tx, "batch", _GROUPS)
    await _apply(tx, "reference", _in_turn("day"))
    await _apply(tx, "reference", _in_turn("match_days"))
    # The bank may have seen a journal that we have since reversed.
    await _apply(tx, "reference", _by_reference("true"))
    await tx.execute(_PUT_BACK, timeout=PATIENCE)


async def by_amount(tx: Connection) -> None:
    """What is left in `work` is unmatched, and marked with what is known about it."""
    await _apply(tx, "amount_and_date", _ORPHANED_CORRECTIONS)
    for (days,) in await tx.fetch("SELECT DISTINCT match_days FROM covered"):
        await _apply(tx, "amount_and_date", _by_amount(days, batches=False, aside=False))
        await _apply(tx, "amount_and_date", _by_amount(days, batches=True, aside=False))
        await _apply(tx, "amount_and_date", _by_amount(days, batches=False, aside=True))
    await tx.execute(_PUT_BACK, timeout=PATIENCE)
    await _apply(tx, "reversal", _REVERSALS)


async def mark_suspects(tx: Connection) -> None:
    """Their references say what they are, so a mere amount must not match them with another."""
    if await tx.fetchval("SELECT EXISTS (SELECT FROM work WHERE NOT aside AND twin IS NULL)"):
        async with by_index(tx):
            await tx.execute(_RECENT, timeout=PATIENCE)
        await tx.execute(_TWINS, timeout=PATIENCE)
    await tx.execute(
        f"""
        UPDATE work SET partner = pair.match FROM ({_PARTNERS}) pair (number, match)
        WHERE work.number = pair.number
        """,
        timeout=PATIENCE,
    )


async def _apply(tx: Connection, rule: Rule, query: str) -> None:
    """Make the matches that a query finds, except any that would bring an undone one back."""
    await tx.execute(
        f"""
        WITH found (number, match) AS MATERIALIZED ({query}),
        undone AS (
            SELECT found.match FROM found JOIN undone_item ON item = number
            WHERE rule <> 'accepted' GROUP BY found.match, undone_item.match HAVING count(*) > 1
        ),
        numbered AS MATERIALIZED (
            SELECT match, nextval('match_number') AS given
            FROM (SELECT match FROM found EXCEPT TABLE undone ORDER BY 1) _
        ),
        made AS (SELECT number, given FROM found JOIN numbered USING (match)),
        done AS (DELETE FROM work USING made WHERE work.number = made.number)
        INSERT INTO matched SELECT *, '{rule}' FROM made
        """,
        timeout=PATIENCE,
    )


async def save(tx: Connection) -> tuple[int, int]:
    """How many lines and entries were matched."""
    await tx.execute(
        """
        ANALYZE matched (number), work (number, twin);
        UPDATE item SET twin = work.twin FROM work
        WHERE item.number = work.number AND work.twin IS NOT NULL AND item.twin IS NULL
        """,
        timeout=PATIENCE,
    )
    ((lines, entries),) = await tx.fetch(
        f"""
        WITH saved AS (
            UPDATE item SET match = matched.match, rule = matched.rule,
                suggested = matched.rule = 'amount_and_date'
                    AND account <> ALL(array(SELECT number FROM reconciled WHERE auto_confirm))
            FROM matched WHERE item.number = matched.number RETURNING ours
        )
        SELECT count(*) {_LINE}, count(*) {_ENTRY} FROM saved
        """,
        timeout=PATIENCE,
    )
    return lines, entries
