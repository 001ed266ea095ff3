"""Checks the daily totals against the entries. Each row is a sentence about one fault."""

from counterfoil.ledger import horizon
from counterfoil.ledger.days.totals import ACCOUNT_COLUMNS

# What `day_total` should hold. Unlike a fold, this works out every account's balance on every day.
_SUMMED = f"""
    SELECT heading, day, currency, sum(net) AS net, sum(overdrawn) AS overdrawn FROM (
        SELECT heading, day, currency, net,
               CASE WHEN shares_heading
                    THEN least((closing - net) * sign, 0) - least(closing * sign, 0)
                    ELSE 0 END AS overdrawn
        FROM (
            SELECT *, sum(net) OVER (PARTITION BY account ORDER BY day) AS closing FROM (
                SELECT account, effective_date AS day,
                       sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
                FROM entry WHERE journal <= (SELECT through FROM folded) GROUP BY 1, 2
            ) moved
        ) days JOIN (SELECT id, {ACCOUNT_COLUMNS} FROM account OFFSET 0) a ON a.id = account
        UNION ALL
        SELECT code, day, currency, 0, netted FROM suspense_entry JOIN account ON id = account
        WHERE netted <> 0
    ) parts GROUP BY 1, 2, 3
"""

CHECK = f"""
    SELECT CASE WHEN coalesce(kept.net, 0) <> coalesce(found.net, 0)
        THEN format('the daily total of %s on %s is %s minor units, but its entries give %s',
                    heading, day, coalesce(kept.net, 0), coalesce(found.net, 0))
        ELSE format('the daily overdraft of %s on %s is %s minor units, but its entries give %s',
                    heading, day, coalesce(kept.overdrawn, 0), coalesce(found.overdrawn, 0)) END
    FROM day_total kept FULL JOIN ({_SUMMED}) found USING (heading, day, currency)
    WHERE coalesce(kept.net, 0) <> coalesce(found.net, 0)
       OR coalesce(kept.overdrawn, 0) <> coalesce(found.overdrawn, 0)
    UNION ALL
    SELECT 'the daily totals claim to hold records that do not exist yet'
    FROM folded WHERE through > ({horizon.HIGHEST})
"""
