from counterfoil.common.database import Connection, Pool


async def holdings(db: Pool | Connection, customer: str) -> dict[str, bool]:
    """The codes of their accounts and loans in the ledger, and whether each is still pending."""
    rows = await db.fetch(
        """
        SELECT code, status = 'pending' FROM account WHERE customer = $1 AND status <> 'failed'
        UNION ALL
        SELECT account, status = 'pending' FROM loan
        WHERE customer = $1 AND (status <> 'failed' OR payout IS NOT NULL)
        """,
        customer,
    )
    return {row[0]: row[1] for row in rows}
