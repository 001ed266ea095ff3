"""The dashboard's figures, statuses, the audit trail, dead letters and rebuilds."""

from functools import partial
from typing import get_args

from counterfoil.cli.bench.calls.crowds import until
from counterfoil.cli.bench.calls.watch import ONE_READ, ONE_WRITE, SEARCH, WHOLE, Watch
from counterfoil.client import Client
from counterfoil.client.routes.admin import Owner
from counterfoil.common.vocabulary import Service


def measure(watch: Watch, bank: Client) -> None:
    figures, system, admin = bank.readmodel, bank.system, bank.admin
    watch.compare(
        "a short span, and the longest",
        lambda long: partial(figures.activity, minutes=60 if long else 1),
        lambda long: partial(figures.trend, span="month" if long else "day", currency="EUR"),
    )
    statuses = (system.ledger, system.payments, system.customers, system.readmodel, system.relay)
    watch.time(
        WHOLE,
        lambda: partial(figures.book),
        lambda: partial(figures.headroom, "EUR"),
        *(partial(partial, status) for status in statuses),
    )
    for service in get_args(Service):
        _audit(watch, bank, service)
    watch.time(
        ONE_READ,
        lambda: partial(admin.dead_letters, "ledger"),
        lambda: partial(admin.dead_letters, "ledger", status="discarded"),
    )
    watch.time(
        ONE_WRITE,
        lambda: partial(admin.replay_dead_letter, "ledger", dead_letter(bank)),
        lambda: partial(admin.discard_dead_letter, "ledger", dead_letter(bank)),
    )


def rebuild(watch: Watch, bank: Client) -> None:
    admin = bank.admin
    id = watch.once(WHOLE, partial(admin.begin_rebuild)).id
    watch.time(ONE_READ, lambda: partial(admin.rebuild, id))
    for owner in get_args(Owner):
        watch.once(WHOLE, partial(admin.replay_history, owner, topic="replay", id=id))
    until(lambda: admin.rebuild(id).status == "done")


def dead_letter(bank: Client) -> str:
    return next(bank.admin.dead_letters("ledger", page_size=1)).id


def _audit(watch: Watch, bank: Client, service: Service) -> None:
    page = bank.audit.page
    watch.compare(
        SEARCH,
        lambda many: partial(page, service, actor="bench" if many else "nobody"),
        lambda many: partial(page, service, routine=many),
    )
