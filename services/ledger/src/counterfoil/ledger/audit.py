"""Checks the books from their rows alone, trusting neither the writer nor the triggers.

The work is cut into ranges of records and of accounts, so memory is bounded on both sides and
progress can be shown. Each query returns one sentence for each fault between $1 and $2.
"""

from collections.abc import AsyncIterator, Callable, Iterator

from counterfoil.common.database import Connection
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger import horizon
from counterfoil.ledger.days import audit as totals
from counterfoil.ledger.history import audit as snapshots
from counterfoil.ledger.interest import audit as interest
from counterfoil.ledger.journals import blocks
from counterfoil.ledger.model import FORCING_OWNER
from counterfoil.ledger.proof import audit as seals

# Told what is being checked, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

_RECORDS_A_STEP = 100 * blocks.SIZE
# An account's entries lie all over their table, so the fewer the steps, the less is read twice.
_FEWEST_ACCOUNTS_A_STEP, _MOST_STEPS = 1000, 50

_OF_RECORDS = (
    """
    SELECT CASE
        WHEN j.id IS NULL THEN format(
            '%s entries of account %s belong to journal %s, which is missing',
            e.lines, (SELECT code FROM account WHERE id = e.account),
            coalesce((SELECT min(id::text) FROM outcome WHERE number = e.journal), e.journal::text))
        WHEN j.lines IS DISTINCT FROM e.lines THEN format(
            'journal %s has %s of its %s entries', j.id, coalesce(e.lines, 0), j.lines)
        WHEN e.unbalanced IS NOT NULL THEN format(
            'journal %s is unbalanced in %s', j.id, e.unbalanced)
        ELSE format('journal %s has an entry with another date', j.id) END
    FROM (SELECT * FROM journal WHERE number BETWEEN $1 AND $2) j FULL JOIN (
        SELECT journal, sum(lines) AS lines, min(account) AS account, min(earliest) AS earliest,
               max(latest) AS latest, min(currency) FILTER (WHERE net <> 0) AS unbalanced
        FROM (
            SELECT journal, currency, count(*) AS lines, min(account) AS account,
                   min(effective_date) AS earliest, max(effective_date) AS latest,
                   sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
            FROM entry WHERE journal BETWEEN $1 AND $2 GROUP BY journal, currency
        ) by_currency GROUP BY journal
    ) e ON e.journal = j.number
    WHERE j.lines IS DISTINCT FROM e.lines OR e.unbalanced IS NOT NULL
       OR (e.earliest, e.latest) <> (j.effective_date, j.effective_date)
    """,
    blocks.CHECK,
)

_OF_ACCOUNTS = (
    """
    SELECT format('account %s has a broken history at version %s', code, min(version))
    FROM (
        SELECT coalesce(a.code, 'number ' || s.account) AS code, s.version,
               coalesce(s.currency, a.currency) = a.currency
               AND s.version = row_number() OVER history
               AND s.balance = sum(
                   CASE WHEN s.debit = a.debit_normal THEN s.amount ELSE -s.amount END
               ) OVER history AS sound
        FROM (
            SELECT account, version, balance, debit, amount, currency FROM entry
            WHERE account BETWEEN $1::bigint AND $2::bigint
            UNION ALL
            SELECT account, version, balance, true, 0, NULL FROM account_change
            WHERE account BETWEEN $1 AND $2
        ) s LEFT JOIN (SELECT * FROM account WHERE id BETWEEN $1 AND $2) a ON a.id = s.account
        WINDOW history AS (PARTITION BY s.account ORDER BY s.version ROWS UNBOUNDED PRECEDING)
    ) steps
    WHERE sound IS NOT TRUE GROUP BY code
    """,
    """
    SELECT format('account %s has ', (SELECT code FROM account WHERE id = f.account)) || CASE
        WHEN p.account IS NULL THEN 'no position' ELSE format(
        'a position of %s minor units at version %s (held %s, floor %s, %s), '
        'but its history gives %s at version %s (held %s, floor %s, %s)',
        p.balance, p.version, p.held, coalesce(p.floor::text, 'none'), p.status,
        f.balance, f.version, f.held, coalesce(f.floor::text, 'none'), f.status
    ) END
    FROM folded_positions($1::bigint, $2::bigint) f
    LEFT JOIN (SELECT * FROM position WHERE account BETWEEN $1 AND $2) p USING (account)
    WHERE (p.balance, p.version, p.held, p.floor, p.status, p.currency, p.debit_normal)
        IS DISTINCT FROM
          (f.balance, f.version, f.held, f.floor, f.status, f.currency, f.debit_normal)
    """,
    """
    SELECT format('account %s is %s, but its freezes make it %s', a.code, p.status, by_freezes)
    FROM position p JOIN account a ON a.id = p.account, status_by_freezes(p.account) by_freezes
    WHERE p.account IN (
        SELECT account FROM account_change
        WHERE cause = 'control' AND account BETWEEN $1::bigint AND $2::bigint
    ) AND p.status NOT IN ('closed', by_freezes)
    """,
    """
    SELECT DISTINCT format(
        'account %s has its open holds wrong', (SELECT code FROM account WHERE id = either.account)
    )
    FROM (SELECT * FROM open_hold UNION ALL SELECT * FROM folded_open_hold) either
    WHERE account BETWEEN $1::bigint AND $2::bigint
    GROUP BY id, version, expires_at, account, amount HAVING count(*) <> 2
    """,
    f"""
    WITH floors AS MATERIALIZED (
        SELECT id, code, debit_normal, floor AS first, greatest(floor, later) AS highest
        FROM account LEFT JOIN (
            SELECT account AS id, max(floor) AS later FROM account_change
            WHERE account BETWEEN $1::bigint AND $2::bigint GROUP BY account
        ) changes USING (id)
        WHERE id BETWEEN $1 AND $2
    ), low AS MATERIALIZED (
        SELECT a.*, e.journal, e.version, e.balance - e.held - e.deferred AS available
        FROM floors a JOIN entry e ON e.account = a.id
        WHERE e.account BETWEEN $1 AND $2 AND e.balance - e.held - e.deferred < a.highest
    )
    SELECT format(
        'account %s was taken under its floor by journal %s',
        code, (SELECT id FROM journal WHERE number = low.journal)
    )
    FROM low LEFT JOIN LATERAL (
        SELECT version, floor FROM account_change
        WHERE account = low.id AND version < low.version ORDER BY version DESC LIMIT 1
    ) latest ON true, LATERAL (
        SELECT max(version) AS last,
               sum(CASE WHEN debit = debit_normal THEN amount ELSE -amount END) AS net
        FROM entry WHERE journal = low.journal AND account + 0 = low.id
    ) effect
    WHERE available < CASE WHEN latest.version IS NULL THEN first ELSE latest.floor END
      AND low.version = effect.last AND effect.net + captured_from(low.id, low.journal) < 0
      AND NOT EXISTS (
          SELECT FROM journal j WHERE number = low.journal AND (
              forced AND owner = '{FORCING_OWNER}'
              -- It took back credits that were then in the future.
              OR available_from(reverses)
                 > (SELECT max(day) FROM business_day WHERE started_at <= j.recorded_at)
          )
      )
    """,
    snapshots.CHECK,
)

# Where no notice stands in for it, an account's last record gives the sum of its future credits.
_OF_FUTURE_CREDITS = """
    WITH folded AS MATERIALIZED (SELECT * FROM folded_future_credit)
    SELECT format('account %s has its future credits wrong', code) FROM account WHERE id IN (
        SELECT account FROM (TABLE future_credit UNION ALL TABLE folded) either
        GROUP BY journal, account, day, amount HAVING count(*) <> 2
        UNION
        SELECT account FROM folded f JOIN position p USING (account)
        WHERE NOT EXISTS (SELECT FROM availability_notice WHERE account = f.account)
        GROUP BY f.account, p.version
        HAVING sum(amount) IS DISTINCT FROM coalesce(
            (SELECT deferred FROM entry WHERE account = f.account AND version = p.version),
            (SELECT deferred FROM account_change WHERE account = f.account AND version = p.version)
        )
    )
"""

_OF_IDS = """
    SELECT format('id %s does not have exactly one outcome', id)
    FROM outcome FULL JOIN (
        SELECT id, number FROM journal UNION ALL SELECT id, number FROM account_change
        UNION ALL SELECT id, number FROM atomic_batch UNION ALL SELECT id, number FROM refusal
    ) made USING (id, number)
    WHERE outcome.id IS NULL OR made.id IS NULL
"""


async def faults(snapshot: Connection, progress: Progress = lambda *_: None) -> AsyncIterator[str]:
    # A generic plan would take every range for a small one.
    await snapshot.execute("SET LOCAL plan_cache_mode = force_custom_plan")
    records = await snapshot.fetchval(horizon.HIGHEST)
    accounts = await snapshot.fetchval("SELECT coalesce(max(id), 0) FROM account")
    for name, checks, total, step in (
        ("Journals", _OF_RECORDS, records, _RECORDS_A_STEP),
        ("Accounts", _OF_ACCOUNTS, accounts, max(_FEWEST_ACCOUNTS_A_STEP, accounts // _MOST_STEPS)),
    ):
        for first, last in _ranges(total, step):
            for check in checks:
                async for row in snapshot.cursor(check, first, last):
                    yield row[0]
            progress(name, min(last, total), total)
    for check in (_OF_IDS, _OF_FUTURE_CREDITS, totals.CHECK):
        async for row in snapshot.cursor(check):
            yield row[0]
    async for fault in interest.faults(snapshot):
        yield fault


async def seal_faults(
    snapshot: Connection, exported: Head | None = None, progress: Progress = lambda *_: None
) -> AsyncIterator[str]:
    """It takes about as long as `faults`, and can run beside it."""
    records = await snapshot.fetchval(horizon.HIGHEST)
    async for fault in seals.faults(
        snapshot, exported, lambda done: progress("Seals", done, records)
    ):
        yield fault


def _ranges(total: int, step: int) -> Iterator[tuple[int, int]]:
    """The first and last are open-ended, so that a row with an absurd key is still looked at."""
    for first in range(0, total + 1, step):
        yield first or -(2**63), first + step - 1 if first + step <= total else 2**63 - 1
