"""The SQL that finds how much of a heading is overdrawn on each effective date.

Liabilities and loans share headings, so one account's wrong-side balance would vanish in the sum.
Keeping every account's balance for every day would cost as much as the entries do. `day_balance`
therefore tracks an account only once it may be overdrawn on some date, which needs one of:

- an entry that leaves its balance below zero;
- an entry that lowers its balance and is dated before an earlier one that raised it.

For the second, `folded.latest_day` bounds the dates of the entries that were folded before. An
account with an entry that is dated in the future is tracked at once, so that the bound stays low.
"""

from counterfoil.ledger.history.snapshots import BLOCK

# The account's movements by day before the version `first`, from its snapshots and their tail.
_EARLIER = f"""
    SELECT day, total - lag(total, 1, 0) OVER (PARTITION BY node ORDER BY day) AS net
    FROM snapshot s, unnest(s.days, s.totals) AS summed (day, total)
    WHERE account = t.account AND node = ANY(array(
        SELECT blocks >> bit << bit FROM generate_series(0, 30) AS bit WHERE blocks >> bit & 1 = 1
    ))
    UNION ALL
    SELECT effective_date, CASE WHEN debit THEN amount ELSE -amount END FROM entry
    WHERE account = t.account AND version > blocks::bigint * {BLOCK} AND version < t.first
"""

# Common table expressions that end in `overdrawn (heading, day, currency, change)`. They read
# `moved`, the new entries by account and day, and `bounds`, which has `latest_day` and `today`.
CHANGES = f"""
    dated AS (
        SELECT *, min(first) FILTER (WHERE raises) OVER (
            PARTITION BY account ORDER BY day DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS first_later_rise
        FROM moved WHERE shares_heading
    ), touched AS MATERIALIZED (
        SELECT account, heading, currency, sign, min(first) AS first, bool_or(
            lowest < 0 OR (raises AND day > today)
            OR (lowers AND (day < latest_day OR first_later_rise < last))
        ) AS is_suspect, array_agg(day) AS days, array_agg(net * sign) AS rises,
        (SELECT true FROM day_balance WHERE account = dated.account LIMIT 1) AS was_tracked
        FROM dated, bounds GROUP BY account, heading, currency, sign
    ), tracked AS MATERIALIZED (
        SELECT * FROM touched WHERE is_suspect OR was_tracked
    ), added AS MATERIALIZED (
        SELECT account, heading, currency, day, rise
        FROM tracked, unnest(days, rises) AS new (day, rise)
        UNION ALL
        SELECT account, heading, currency, day, net * sign FROM tracked t, LATERAL (
            SELECT least((first - 1) / {BLOCK}, coalesce(max(node), 0))::integer AS blocks
            FROM snapshot WHERE account = t.account
        ) built, LATERAL ({_EARLIER}) earlier
        WHERE was_tracked IS NULL
    ), timeline AS (
        SELECT account, heading, currency, day,
               sum(sum(rise)) OVER (PARTITION BY account ORDER BY day) AS risen
        FROM (
            SELECT * FROM added
            UNION ALL
            SELECT account, heading, currency, later.day, 0
            FROM (SELECT account, heading, currency, min(day) FROM added GROUP BY 1, 2, 3) start,
                 LATERAL (
                     SELECT day FROM day_balance
                     WHERE account = start.account AND day > start.min OFFSET 0
                 ) later
        ) days GROUP BY account, heading, currency, day
    ), restated AS MATERIALIZED (
        SELECT *, coalesce((
            SELECT balance FROM day_balance WHERE account = t.account AND day <= t.day
            ORDER BY day DESC LIMIT 1
        ), 0) AS was FROM timeline t
    ), kept AS (
        INSERT INTO day_balance SELECT account, day, was + risen FROM restated
        ON CONFLICT (account, day) DO UPDATE SET balance = excluded.balance
    ), overdrawn AS (
        SELECT heading, day, currency,
               more - lag(more, 1, 0) OVER (PARTITION BY account ORDER BY day) AS change
        FROM (SELECT *, least(was, 0) - least(was + risen, 0) AS more FROM restated) differences
    )
"""
