"""The topics, and which consumer group reads which.

Services use these names whatever their region. `Naming` gives the names on Kafka.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

# The services that own facts, and so have an outbox.
OWNERS = ("ledger", "payments", "customers")
# The services that send the ledger commands. They alone may use derived ids.
COMMANDERS = ("payments", "customers")

COMMANDS_PREFIX = "ledger.commands."
PROGRESS = "outbox.progress"
# How each loan's payout ended, so that customers need not read every payment's events.
LOAN_PAYOUTS = "payments.loan_payouts"
# What recovery needs of payments besides the payments themselves, such as corridors and rates.
PAYMENTS_RECOVERY = "payments.recovery"
# Payments asks who holds an account, and customers replies. Only the replies hold names.
HOLDER_QUERIES, HOLDER_REPLIES = "payments.holder_queries", "customers.holder_replies"
# ISO 20022 XML, to and from the bank that holds our float.
TO_BANK, FROM_BANK = "bank.outbound", "bank.inbound"
# What the topics begin with, and so what no region may be called.
FIRST_WORDS = frozenset((*OWNERS, "outbox", "bank"))


def events(owner: str) -> str:
    return f"{owner}.events"


def replay(owner: str) -> str:
    return f"{owner}.replay"


def commands(producer: str) -> str:
    return COMMANDS_PREFIX + producer


def crossings(to_region: str) -> str:
    """Payments for another region, and the answers to that region's own."""
    return f"payments.crossings.{to_region}"


def relayed(peers: Iterable[str]) -> list[str]:
    """Every topic that the relay writes."""
    by_owner = [name(owner) for owner in OWNERS for name in (events, replay)]
    others = [*map(commands, COMMANDERS), *map(crossings, peers)]
    others += [HOLDER_QUERIES, HOLDER_REPLIES]
    return [*by_owner, *others, LOAN_PAYOUTS, PAYMENTS_RECOVERY, PROGRESS, TO_BANK]


def of_region(region: str, name: str) -> str:
    """How another region's topic or service is known here. This region is the empty string."""
    return f"{region}.{name}" if region else name


def region_of(topic: str) -> tuple[str, str]:
    """The reverse of `of_region`."""
    first, _, rest = topic.partition(".")
    return ("", topic) if first in FIRST_WORDS else (first, rest)


@dataclass(frozen=True)
class Subscription:
    group: str
    pattern: str
    # Whose topics of those names it reads, in a bank with several regions.
    reach: Literal["own", "all", "peers"] = "own"
    # The least time from one batch to the next. Larger batches cost less for each record.
    pace: float = 0
    # A commit costs the broker a flush. What is repeated for want of one is harmless.
    commit_interval: float = 0.25
    # How soon a new topic is noticed.
    topics_interval: float = 5

    def covers(self, topic: str) -> bool:
        return re.match(self.pattern, topic) is not None


def _exactly(*topics: str) -> str:
    return f"^({'|'.join(map(re.escape, topics))})$"


LEDGER = Subscription("counterfoil.ledger", f"^{re.escape(COMMANDS_PREFIX)}.+$", topics_interval=2)
PAYMENTS = Subscription("counterfoil.payments", _exactly(events("ledger"), events("customers")))
CUSTOMERS = Subscription("counterfoil.customers", _exactly(events("ledger"), LOAN_PAYOUTS))
READMODEL = Subscription(
    "counterfoil.readmodel", _exactly(*map(events, OWNERS), *map(replay, OWNERS)), "all", pace=0.03
)
BANK_RAIL = Subscription("counterfoil.payments.bank", _exactly(FROM_BANK))
# A new topic needs a new group. A named member that rejoins is given the partitions that it had,
# whatever it subscribes to now.
HOLDERS = Subscription("counterfoil.customers.holders", _exactly(HOLDER_QUERIES))
PAYERS = Subscription("counterfoil.payments.payers", _exactly(HOLDER_REPLIES))
FRESHNESS = Subscription(
    "counterfoil.readmodel.freshness", _exactly(PROGRESS), "all", commit_interval=10
)
CROSSINGS_GROUP = "counterfoil.payments.crossings"

# When these have all caught up, Kafka holds nothing that is still to take effect.
WITH_EFFECTS = (LEDGER, PAYMENTS, CUSTOMERS, READMODEL)


def crossings_into(region: str) -> Subscription:
    return Subscription(CROSSINGS_GROUP, _exactly(crossings(region)), "peers")


@dataclass(frozen=True)
class Naming:
    """With several regions, each topic and group begins with the name of the one that owns it.

    Only that region writes the topic. With one region, `region` is empty and nothing changes.
    """

    region: str = ""
    peers: tuple[str, ...] = ()

    def topic(self, name: str) -> str:
        return of_region(self.region, name)

    def group(self, name: str) -> str:
        return of_region(self.region, name)

    def local(self, topic: str) -> str:
        """Another region's topic keeps its whole name."""
        return topic.removeprefix(f"{self.region}.")

    def read_by(self, subscription: Subscription) -> tuple[str, ...]:
        """The regions whose topics it reads."""
        own = (self.region,)
        return {"own": own, "peers": self.peers, "all": own + self.peers}[subscription.reach]

    def subscription(self, subscription: Subscription) -> Subscription:
        if not self.region:
            return subscription
        regions = "|".join(map(re.escape, self.read_by(subscription)))
        pattern = rf"^({regions})\.{subscription.pattern.removeprefix('^')}"
        return replace(
            subscription, group=self.group(subscription.group), pattern=pattern, reach="own"
        )


ONE_REGION = Naming()
