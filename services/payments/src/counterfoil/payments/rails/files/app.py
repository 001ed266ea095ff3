from functools import partial

from counterfoil.common.database import repeat
from counterfoil.payments.rails.files import routes, store
from counterfoil.payments.rails.files.options import Options
from counterfoil.payments.rails.files.paying import Payer
from counterfoil.payments.rails.files.receiving import Receiver
from counterfoil.payments.rails.hosting import Host

_ERASE_SECONDS = 600


async def attach(host: Host) -> None:
    """It only brings payments in, so it is no way out. Uploads need no settings."""
    options = host.options(Options) or Options()
    payer = Payer(host.pool, host.intake)
    receiver = Receiver(host, options.payout_rail, payer.wake)
    routes.add_upload_route(host, receiver, payer)
    routes.add_read_routes(host)
    erase = partial(store.erase, days=host.settings.retention_days)
    host.tasks += [payer.run, partial(repeat, _ERASE_SECONDS, erase, host.pool)]
    parts = host.settings.parts
    # A process that does not collect needs no keys, nor asyncssh, which is slow to load.
    if options.senders and (parts is None or host.name in parts):
        from counterfoil.payments.rails.files.collecting import Collector
        from counterfoil.payments.rails.files.visiting import in_one_replica

        work = [Collector(name, options, host, receiver).run for name in options.senders]
        host.tasks.append(partial(in_one_replica, host.settings.dsn(), "collect files", work))
