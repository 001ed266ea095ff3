"""Checks the books from their rows alone, trusting neither the writer nor the triggers."""

from collections.abc import AsyncIterator

from counterfoil.common.database import Connection

# Each query returns one sentence for each fault.
_CHECKS = (
    """
    SELECT format('journal %s is unbalanced in %s by %s minor units', j.id, e.currency, e.net)
    FROM (
        SELECT journal, currency, sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
        FROM entry GROUP BY journal, currency
    ) e JOIN journal j ON j.number = e.journal
    WHERE e.net <> 0
    """,
    """
    SELECT CASE WHEN j.id IS NULL
        THEN format('%s entries belong to journal number %s, which is missing', e.lines, e.journal)
        ELSE format('journal %s has %s of its %s entries', j.id, coalesce(e.lines, 0), j.lines) END
    FROM journal j
    FULL JOIN (SELECT journal, count(*) AS lines FROM entry GROUP BY journal) e
        ON e.journal = j.number
    WHERE j.lines IS DISTINCT FROM e.lines
    """,
    """
    SELECT format('id %s does not have exactly one outcome', id)
    FROM outcome
    FULL JOIN (SELECT id, number FROM journal UNION ALL SELECT id, NULL FROM refusal) made
        USING (id)
    WHERE outcome.id IS NULL OR made.id IS NULL OR outcome.journal IS DISTINCT FROM made.number
    """,
    """
    SELECT format('account %s has a broken history at version %s', code, min(version))
    FROM (
        SELECT coalesce(a.code, 'number ' || e.account) AS code, e.version,
               e.currency = a.currency AND e.version = row_number() OVER history
               AND e.balance = sum(
                   CASE WHEN e.debit = a.debit_normal THEN e.amount ELSE -e.amount END
               ) OVER history AS sound
        FROM entry e LEFT JOIN account a ON a.id = e.account
        WINDOW history AS (PARTITION BY e.account ORDER BY e.version ROWS UNBOUNDED PRECEDING)
    ) steps
    WHERE sound IS NOT TRUE GROUP BY code
    """,
    """
    SELECT CASE WHEN p.account IS NULL THEN format('account %s has no position', f.code)
    ELSE format(
        'account %s has a position of %s minor units at version %s (held %s, floor %s), '
        'but its history gives %s at version %s (held %s, floor %s)',
        f.code, p.balance, p.version, p.held, coalesce(p.floor::text, 'none'),
        f.balance, f.version, f.held, coalesce(f.floor::text, 'none')
    ) END
    FROM folded_position f LEFT JOIN position p USING (account)
    WHERE (p.balance, p.version, p.held, p.floor, p.currency, p.debit_normal) IS DISTINCT FROM
          (f.balance, f.version, f.held, f.floor, f.currency, f.debit_normal)
    """,
    """
    SELECT format('account %s was taken under its floor by journal %s', a.code, j.id)
    FROM entry e JOIN account a ON a.id = e.account JOIN journal j ON j.number = e.journal,
    LATERAL (
        SELECT max(version) AS last,
               sum(CASE WHEN debit = a.debit_normal THEN amount ELSE -amount END) AS net
        FROM entry WHERE journal = e.journal AND account = e.account
    ) effect
    WHERE e.balance < a.floor AND e.version = effect.last AND effect.net < 0
    """,
)


async def faults(snapshot: Connection) -> AsyncIterator[str]:
    for check in _CHECKS:
        async for row in snapshot.cursor(check):
            yield row[0]


async def rebuild_positions(tx: Connection) -> int:
    """Restore every position from the entries, and say how many were wrong. Writers wait."""
    # Each writer locks positions before it inserts entries, so this also stills the entries.
    await tx.execute("LOCK TABLE account, position IN EXCLUSIVE MODE")
    await tx.execute("ALTER TABLE position DISABLE TRIGGER by_trigger_only")
    mended = await tx.execute(
        """
        INSERT INTO position AS p (account, debit_normal, currency, balance, held, floor, version)
        SELECT account, debit_normal, currency, balance, held, floor, version FROM folded_position
        ON CONFLICT (account) DO UPDATE
        SET (debit_normal, currency, balance, held, floor, version) = (
            excluded.debit_normal, excluded.currency, excluded.balance,
            excluded.held, excluded.floor, excluded.version
        )
        WHERE p IS DISTINCT FROM excluded
        """
    )
    await tx.execute("ALTER TABLE position ENABLE TRIGGER by_trigger_only")
    return int(mended.split()[-1])
