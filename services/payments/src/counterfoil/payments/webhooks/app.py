from functools import partial

from counterfoil.common.database import repeat
from counterfoil.payments.rails.hosting import Host
from counterfoil.payments.webhooks import routes
from counterfoil.payments.webhooks.model import Options
from counterfoil.payments.webhooks.sending import Sender, forget_old

_FORGETTING_SECONDS = 60


async def attach(host: Host) -> None:
    options = host.options(Options) or Options()
    sender = Sender(host.pool, options, host.settings.sandbox)
    routes.add_endpoint_routes(host.api, host.pool, host.settings.sandbox, sender.changed.set)
    routes.add_delivery_routes(host.api, host.pool)
    forget = partial(forget_old, days=options.retention_days)
    host.tasks += [sender.run, partial(repeat, _FORGETTING_SECONDS, forget, host.pool)]
