from functools import partial

from counterfoil.common.database import repeat
from counterfoil.payments.rails.hosting import Host
from counterfoil.payments.reconciliation import routes, running, store
from counterfoil.payments.reconciliation.loading import Loader
from counterfoil.payments.reconciliation.options import Options

_LOOK_SECONDS, _ERASE_SECONDS = 15, 600


async def attach(host: Host) -> None:
    """Until a statement has come, it costs one small query at each look."""
    options, settings, pool = host.options(Options) or Options(), host.settings, host.pool
    loader = Loader(pool)
    routes.add_upload_routes(host.api, pool, loader)
    routes.add_statement_routes(host.api, pool)
    routes.add_match_routes(host.api, pool)
    routes.add_account_routes(host.api, pool, settings.region)
    routes.add_break_routes(host.api, pool, settings.region)
    run = partial(running.run_if_due, region=settings.region, every_seconds=options.every_seconds)
    host.tasks += [
        partial(repeat, min(_LOOK_SECONDS, options.every_seconds), run, pool),
        partial(repeat, _ERASE_SECONDS, partial(store.erase, days=settings.retention_days), pool),
    ]
    # A process that does not collect needs no keys, nor asyncssh, which is slow to load.
    if options.banks and (settings.parts is None or host.name in settings.parts):
        from counterfoil.payments.rails.files.visiting import in_one_replica
        from counterfoil.payments.reconciliation.collecting import Collector

        work = [Collector(name, options, loader).run for name in options.banks]
        host.tasks.append(partial(in_one_replica, settings.dsn(), "collect statements", work))
