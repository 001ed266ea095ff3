"""The topics, and which consumer group reads which."""

import re
from dataclasses import dataclass

# The services that own facts, and so have an outbox.
OWNERS = ("ledger", "payments", "customers")
# The services that send the ledger commands. They alone may use derived ids.
COMMANDERS = ("payments", "customers")

COMMANDS_PREFIX = "ledger.commands."
PROGRESS = "outbox.progress"
# How each loan's payout ended, so that customers need not read every payment's events.
LOAN_PAYOUTS = "payments.loan_payouts"
# ISO 20022 XML, to and from the bank that holds our float.
TO_BANK, FROM_BANK = "bank.outbound", "bank.inbound"


def events(owner: str) -> str:
    return f"{owner}.events"


def replay(owner: str) -> str:
    return f"{owner}.replay"


def commands(producer: str) -> str:
    return COMMANDS_PREFIX + producer


@dataclass(frozen=True)
class Subscription:
    group: str
    pattern: str

    def covers(self, topic: str) -> bool:
        return re.match(self.pattern, topic) is not None


def _exactly(*topics: str) -> str:
    return f"^({'|'.join(map(re.escape, topics))})$"


LEDGER = Subscription("counterfoil.ledger", f"^{re.escape(COMMANDS_PREFIX)}.+$")
PAYMENTS = Subscription("counterfoil.payments", _exactly(events("ledger"), events("customers")))
CUSTOMERS = Subscription("counterfoil.customers", _exactly(events("ledger"), LOAN_PAYOUTS))
READMODEL = Subscription(
    "counterfoil.readmodel", _exactly(*map(events, OWNERS), *map(replay, OWNERS))
)
BANK_RAIL = Subscription("counterfoil.payments.bank", _exactly(FROM_BANK))
FRESHNESS = Subscription("counterfoil.readmodel.freshness", _exactly(PROGRESS))

# When these have all caught up, Kafka holds nothing that is still to take effect.
WITH_EFFECTS = (LEDGER, PAYMENTS, CUSTOMERS, READMODEL)
