"""Disposable summaries that make an account's balance on any date cost the same at any size.

An account's versions are cut into blocks of 256. Versions commit in order and never change, so a
full block is final, whatever is backdated later. The blocks form a Fenwick tree: node n sums, by
effective date, the last `n & -n` blocks up to block n. Any prefix of the history is then one node
for each 1 in its block count, and a tail of under 256 entries. `snapshot_day` says where each day's
entries are, for statements.

They are built off the write path. Until they are, reads scan a longer tail, and are still right.
"""

from collections.abc import Awaitable, Callable, Iterator

from counterfoil.common.database import Connection, Pool, transaction

BLOCK = 256
_BLOCKS_A_TRANSACTION = 64

# One block's entries by day, given an account and a block number.
BLOCK_BY_DAY = f"""
    SELECT effective_date AS day, sum(CASE WHEN debit THEN amount ELSE -amount END) AS net,
           array_agg(((version - 1) % {BLOCK} + 1)::smallint ORDER BY version) AS places
    FROM entry
    WHERE account = {{0}} AND version > ({{1}} - 1)::bigint * {BLOCK}
      AND version <= {{1}}::bigint * {BLOCK}
    GROUP BY effective_date
"""
# A node's `days` and `totals`, from its own block in `own` and the nodes that it covers.
NODE = """
    SELECT coalesce(array_agg(day ORDER BY day), '{{}}') AS days,
           coalesce(array_agg(total ORDER BY day), '{{}}') AS totals
    FROM (
        SELECT day, sum(sum(net)) OVER (ORDER BY day) AS total FROM (
            SELECT day, net FROM own
            UNION ALL
            SELECT day, total - lag(total, 1, 0) OVER (PARTITION BY child.node ORDER BY day)
            FROM snapshot child, unnest(child.days, child.totals) AS summed (day, total)
            WHERE child.account = {0} AND child.node = ANY(array(
                SELECT {1} - (1 << bit) FROM generate_series(0, 30) AS bit
                WHERE 1 << bit < {1} & -{1}
            ))
        ) parts GROUP BY day
    ) running
"""


def nodes_covering(blocks: int) -> Iterator[int]:
    while blocks:
        yield blocks
        blocks &= blocks - 1


async def extend(
    pool: Pool, account: int, after_step: Callable[[], Awaitable[None]] | None = None
) -> None:
    more = True
    while more:
        async with transaction(pool) as tx:
            more = await _extend_some(tx, account)
        if after_step:
            await after_step()


async def _extend_some(tx: Connection, account: int) -> bool:
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('snapshot'), $1)", account)
    row = await tx.fetchrow(
        f"""
        SELECT (SELECT coalesce(max(node), 0) FROM snapshot WHERE account = $1), version / {BLOCK}
        FROM position WHERE account = $1
        """,
        account,
    )
    built, full = tuple(row or (0, 0))
    last = min(full, built + _BLOCKS_A_TRANSACTION)
    await tx.executemany(
        f"""
        WITH own AS ({BLOCK_BY_DAY.format("$1", "$2::integer")}),
             listed AS (INSERT INTO snapshot_day SELECT $1, day, $2, places FROM own)
        INSERT INTO snapshot SELECT $1, $2, * FROM ({NODE.format("$1", "$2")}) node
        """,
        [(account, block) for block in range(built + 1, last + 1)],
    )
    return bool(last < full)
