"""Who may do what on Kafka. The relay alone writes our topics, and each reader has its groups."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import RELAY
from counterfoil.common.messages import topics
from counterfoil.common.messages.topics import Naming, Subscription

Operation = Literal["read", "write", "describe"]

# They report every group's lag.
_WATCHERS = (RELAY, "readmodel")


class Grant(NamedTuple):
    user: str
    operation: Operation
    kind: Literal["topic", "group"]
    name: str
    is_prefix: bool = False


@dataclass(frozen=True)
class Access:
    """Outsiders go by a name, which is also their Kafka user unless `users` gives another."""

    naming: Naming = topics.ONE_REGION
    services: bool = False
    producers: Sequence[str] = ()
    readers: Sequence[str] = ()
    bridges: Sequence[str] = ()
    users: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        outsiders = [*self.producers, *self.readers, *self.bridges]
        ours = [*subscriptions(self.naming), RELAY]
        for name in outsiders:
            if not re.fullmatch(r"[a-z][a-z0-9-]{0,63}", name):
                raise Failure(f"{name!a} must be lower-case letters, digits and dashes.")
            if name in (*ours, *topics.FIRST_WORDS) or name.startswith("counterfoil"):
                raise Failure(f"The name {name} is Counterfoil's own. Choose another.")
        for name, user in self.users.items():
            if name not in (*outsiders, *(ours if self.services else ())):
                raise Failure(f"--user names {name!a}, which is not being given access.")
            if user in ("", "*"):
                raise Failure(f"--user takes NAME=USER, with one Kafka user for {name}.")

    def grants(self) -> list[Grant]:
        found = list(self._of_services()) if self.services else []
        own = self.naming.topic
        for name in self.producers:
            found += self._of_outsider(name, [topics.events("ledger")])
            found.append(Grant(self._user(name), "write", "topic", own(topics.commands(name))))
        for name in self.readers:
            found += self._of_outsider(name, map(topics.events, topics.OWNERS))
        for name in self.bridges:
            found += self._of_outsider(name, [topics.TO_BANK])
            found.append(Grant(self._user(name), "write", "topic", own(topics.FROM_BANK)))
        return list(dict.fromkeys(found))

    def _of_services(self) -> Iterator[Grant]:
        for topic in topics.relayed(self.naming.peers):
            yield Grant(self._service_user(RELAY), "write", "topic", self.naming.topic(topic))
        for owner in topics.OWNERS:  # to see, as it starts, whether its database has gone back
            own = self.naming.topic(topics.events(owner))
            yield Grant(self._service_user(owner), "read", "topic", own)
        # Payments makes the same check there, and `recover` may run as the read model's user.
        recovery = self.naming.topic(topics.PAYMENTS_RECOVERY)
        for service in ("payments", "readmodel"):
            yield Grant(self._service_user(service), "read", "topic", recovery)
        for service, its in subscriptions(self.naming).items():
            for subscription in its:
                yield from self._over(subscription, self._service_user(service), "read")
                for watcher in _WATCHERS:
                    yield from self._over(subscription, self._service_user(watcher), "describe")

    def _over(self, subscription: Subscription, user: str, operation: Operation) -> Iterator[Grant]:
        yield Grant(user, operation, "group", self.naming.group(subscription.group))
        if subscription is topics.LEDGER:
            yield Grant(user, operation, "topic", self.naming.topic(topics.COMMANDS_PREFIX), True)
            return
        known = [*topics.relayed([self.naming.region]), topics.FROM_BANK]
        for region in self.naming.read_by(subscription):
            for topic in filter(subscription.covers, known):
                yield Grant(user, operation, "topic", topics.of_region(region, topic))

    def _of_outsider(self, name: str, readable: Iterable[str]) -> Iterator[Grant]:
        yield Grant(self._user(name), "read", "group", name)
        # No name holds an underscore, so this begins no group of ours, a region's or another's.
        yield Grant(self._user(name), "read", "group", f"{name}_", True)
        for topic in readable:
            yield Grant(self._user(name), "read", "topic", self.naming.topic(topic))

    def _user(self, name: str) -> str:
        return self.users.get(name, name)

    def _service_user(self, service: str) -> str:
        usual = "-".join(filter(None, ("counterfoil", self.naming.region, service)))
        return self.users.get(service, usual)


def subscriptions(naming: Naming) -> dict[str, list[Subscription]]:
    crossings = [topics.crossings_into(naming.region)] if naming.peers else []
    return {
        "ledger": [topics.LEDGER],
        "payments": [topics.PAYMENTS, topics.BANK_RAIL, topics.PAYERS, *crossings],
        "customers": [topics.CUSTOMERS, topics.HOLDERS],
        "readmodel": [topics.READMODEL, topics.FRESHNESS],
    }
