"""Checks the daily totals against the entries. Each row is a sentence about one fault."""

from counterfoil.ledger import horizon
from counterfoil.ledger.days.totals import SUMMED

CHECK = f"""
    SELECT format('the daily total of %s on %s is %s minor units, but its entries give %s',
                  heading, day, coalesce(kept.net, 0), coalesce(found.net, 0))
    FROM day_total kept
    FULL JOIN ({SUMMED.format("journal <= (SELECT through FROM folded)")}) found
        USING (heading, day, currency)
    WHERE coalesce(kept.net, 0) <> coalesce(found.net, 0)
    UNION ALL
    SELECT 'the daily totals claim to hold records that do not exist yet'
    FROM folded WHERE through > ({horizon.HIGHEST})
"""
