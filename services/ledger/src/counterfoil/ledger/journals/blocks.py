"""Summaries that let a search by date, amount or currency pass over most journals.

An index would be paid for by every write, and backdating defeats a BRIN. So the settled records
are cut into blocks, each summarised once, off the write path. Those beyond the last summary are
searched one by one, so the table can be emptied at any time.
"""

from collections.abc import Awaitable, Callable
from datetime import date

from counterfoil.common.database import Connection, Pool
from counterfoil.common.fields import FIRST_DAY, LAST_DAY
from counterfoil.common.filtering import Conditions
from counterfoil.ledger import horizon
from counterfoil.ledger.filters import Bounds, add_any
from counterfoil.ledger.journals.scanning import Span

SIZE = 512
_BLOCKS_A_STEP = 100
_PRIME = 32_749
_BUILT = "(SELECT coalesce(max(block) + 1, 0) FROM journal_block)"


def _summed(entries: str) -> str:
    """A query for rows of `journal_block`, from the entries that meet this condition."""
    return f"""
        SELECT journal / {SIZE}, currency, array_agg(DISTINCT day ORDER BY day),
               min(amount), max(amount), array_agg(DISTINCT residue ORDER BY residue)
        FROM (
            SELECT journal, currency, effective_date AS day, amount,
                   (amount % {_PRIME})::smallint AS residue
            FROM entry WHERE {entries}
        ) e GROUP BY 1, 2
    """


# For the audit, of whole blocks from record $1 to $2.
CHECK = f"""
    SELECT DISTINCT format(
        'the search summary of block %s is wrong; run `counterfoil rebuild snapshots`', block
    )
    FROM (
        SELECT * FROM journal_block WHERE block BETWEEN $1::bigint / {SIZE} AND $2::bigint / {SIZE}
        UNION ALL {_summed(f"journal BETWEEN $1 AND $2 AND journal < {_BUILT} * {SIZE}")}
    ) either
    GROUP BY block, currency, days, smallest, largest, residues HAVING count(*) <> 2
"""


async def extend(pool: Pool, after_step: Callable[[], Awaitable[None]] | None = None) -> None:
    # Each statement finds its own start, so that none leaves a gap if the table is emptied.
    first = f"(SELECT min(journal) / {SIZE} FROM entry WHERE journal >= {_BUILT} * {SIZE})"
    step = f"journal >= {first} * {SIZE} AND journal < least({first} + $1, $2) * {SIZE}"
    insert = f"INSERT INTO journal_block {_summed(step)} ON CONFLICT DO NOTHING"
    full = (await horizon.settled(pool) + 1) // SIZE
    while await pool.execute(insert, _BLOCKS_A_STEP, full) != "INSERT 0 0":
        if after_step:
            await after_step()


async def sift(
    connection: Connection,
    span: Span,
    days: tuple[date | None, date | None],
    currency: str | None,
    amounts: list[Bounds],
) -> list[Span]:
    """The parts of the span, in its order, where an entry could match."""
    where = Conditions([span.low // SIZE, span.high // SIZE])
    where.add("currency = {}", currency)
    add_any(where, [_could_have(each, Conditions(where.values)) for each in amounts])
    if any(days):
        _add_some_between(where, "days", "date", days[0] or FIRST_DAY, days[1] or LAST_DAY)
    if not where:
        return [span]
    runs = await connection.fetchval(
        f"""
        SELECT coalesce(range_agg(int8range(block, block + 1)), '{{}}')
               + multirange(int8range({_BUILT}, greatest({_BUILT}, $2::bigint + 1)))
        FROM journal_block WHERE block BETWEEN $1 AND $2 AND {where}
        """,
        *where.values,
    )
    parts = [span.within(run.lower * SIZE, run.upper * SIZE - 1) for run in runs]
    return [part for part in (parts[::-1] if span.newest_first else parts) if part.size]


def _could_have(amounts: Bounds, block: Conditions) -> Conditions:
    block.add("currency = ANY({})", amounts.currencies)
    block.add("largest >= {}", amounts.least)
    block.add("smallest <= {}", amounts.most)
    least, most = amounts.least, amounts.most
    if least is not None and most is not None and least // _PRIME == most // _PRIME:
        _add_some_between(block, "residues", "smallint", least % _PRIME, most % _PRIME)
    return block


def _add_some_between(
    where: Conditions, array: str, type: str, first: object, last: object
) -> None:
    """`width_bucket` counts a sorted array's items up to a value, by halving."""
    where.values += [first, last]
    at = len(where.values)
    up_to_last = f"width_bucket(${at}::{type}, {array})"
    where.require(f"{up_to_last} > width_bucket((${at - 1}::{type} - 1)::{type}, {array})")
