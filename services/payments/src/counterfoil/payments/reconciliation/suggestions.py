"""What a run does with the suggestions that earlier runs left, and that nobody has confirmed.

Their items join `work` for the rules that go by reference. A suggestion gives way if a reference
says that one of its items belongs elsewhere. The others leave `work` again, unchanged.
"""

from counterfoil.common.database import Connection
from counterfoil.payments.reconciliation import store
from counterfoil.payments.reconciliation.matching import WORK_ROWS
from counterfoil.payments.reconciliation.working import PATIENCE


async def reconsider(tx: Connection) -> bool:
    """Put their items into `work`. False if no suggestion waits."""
    if not await tx.fetchval("SELECT EXISTS (SELECT FROM item WHERE suggested)"):
        return False
    await tx.execute(
        f"""
        INSERT INTO work {WORK_ROWS} WHERE suggested;
        ANALYZE work (number, account, ours, day, aside, twin, partner, reverses, suggestion)
        """,
        timeout=PATIENCE,
    )
    return True


async def give_way(tx: Connection) -> list[int]:
    """Take apart those that a reference contradicts. Gives the items that they had."""
    rows = await tx.fetch(
        """
        SELECT item.match FROM item JOIN matched USING (number) WHERE suggested
        UNION
        SELECT suggestion FROM work
        WHERE suggestion IS NOT NULL AND (partner IS NOT NULL OR twin IS NOT NULL)
        """,
        timeout=PATIENCE,
    )
    beaten = [row[0] for row in rows]
    await tx.execute(
        """
        WITH standing AS (DELETE FROM work WHERE suggestion IS NOT NULL AND suggestion <> ALL($1))
        UPDATE work SET twin = NULL WHERE twin = ANY($1) AND suggestion IS NULL
        """,
        beaten,
        timeout=PATIENCE,
    )
    return await store.unmatch(tx, beaten) if beaten else []


async def confirm_where_opted_in(tx: Connection) -> None:
    """Those from before their account was given `auto_confirm`."""
    await tx.execute(
        """
        UPDATE item SET suggested = false
        WHERE suggested AND account = ANY(array(SELECT number FROM reconciled WHERE auto_confirm))
        """,
        timeout=PATIENCE,
    )
