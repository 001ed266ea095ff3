"""The records that `counterfoil recover` copies back from `payments.recovery`.

They are replayed in order, after the payments themselves have been brought up to their events.
"""

from operator import attrgetter

from counterfoil.common.messages import recovery
from counterfoil.common.recoverable import Records, Recoverable
from counterfoil.payments.rails.bank import recovery as bank
from counterfoil.payments.rails.files import recovery as files
from counterfoil.payments.restores import quotes, sagas, terms

_ID = attrgetter("id")

# These alone come before the payments, because a recovered payment marks its quote as used.
QUOTES = Records(Recoverable(recovery.QUOTE_SAVED, "quotes", _ID, quotes.is_stored, quotes.store))

RECORDS = Records(
    Recoverable(
        recovery.SAGA_SAVED,
        "sagas' states",
        attrgetter("payment.reference"),
        sagas.is_stored,
        sagas.store,
    ),
    Recoverable(recovery.CORRIDOR_SET, "corridors", _ID, terms.is_stored, terms.store),
    Recoverable(recovery.RATE_SET, "exchange rates", _ID, terms.is_stored, terms.store),
    *bank.RECORDS,
    *files.RECORDS,
)
