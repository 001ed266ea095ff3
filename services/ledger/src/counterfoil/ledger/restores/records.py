"""The records that `counterfoil recover` copies back from `ledger.events`.

Each is stored in its place among the journals and days. Its event needs a `region`.
"""

from operator import attrgetter

from counterfoil.common.messages import ledger
from counterfoil.common.recoverable import Records, Recoverable
from counterfoil.ledger.proposals.recovery import PROPOSALS
from counterfoil.ledger.restores import periods, products

_ID = attrgetter("id")

RECORDS = Records(
    Recoverable(ledger.PRODUCT_ADDED, "products", _ID, products.has_rate, products.store_product),
    Recoverable(
        ledger.PRODUCT_RATE_ADDED, "products' rates", _ID, products.has_rate, products.store_rate
    ),
    Recoverable(
        ledger.INTEREST_STARTED,
        "enrolments",
        lambda event: f"the product of {event.account}",
        products.has_enrolment,
        products.store_enrolment,
    ),
    Recoverable(ledger.PERIOD_CHANGED, "period changes", _ID, periods.is_stored, periods.store),
    PROPOSALS,
)
