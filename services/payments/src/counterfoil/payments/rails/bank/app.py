"""Wires the bank rail, if `COUNTERFOIL_RAILS__BANK__BIC` names a bank."""

from functools import partial

from counterfoil.common.bus.dead_letters import erase_closed
from counterfoil.common.bus.inbox import ForeignInbox
from counterfoil.common.database import repeat
from counterfoil.common.directory import Directory
from counterfoil.common.messages.topics import BANK_RAIL
from counterfoil.payments.rails.bank.announcements import forget_early_notices
from counterfoil.payments.rails.bank.hearing import Hearing
from counterfoil.payments.rails.bank.model import Options
from counterfoil.payments.rails.bank.rail import BankRail
from counterfoil.payments.rails.hosting import Host
from counterfoil.payments.rails.model import Rail


async def attach(host: Host) -> Rail | None:
    options = host.options(Options)
    if options is None:
        return None
    settings, directory = host.settings, Directory(host.settings)
    hearing = Hearing(host.pool, host.news, directory, options)
    host.inboxes.append(
        ForeignInbox(BANK_RAIL, host.pool, hearing.read, hearing.handle, settings.sandbox)
    )
    erase = partial(erase_closed, consumer=BANK_RAIL.group, days=settings.retention_days)
    host.tasks.append(partial(repeat, 3600, erase, host.pool))
    host.tasks.append(partial(repeat, 3600, forget_early_notices, host.pool))
    return BankRail(host.pool, directory, options)
