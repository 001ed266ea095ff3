"""Wires the acquirer rail, if `COUNTERFOIL_RAILS__ACQUIRER__*` sets it up."""

import re
from base64 import b64decode

from standardwebhooks import Webhook

from counterfoil.common.errors import Problem
from counterfoil.payments.rails.acquirer import routes
from counterfoil.payments.rails.acquirer.calling import AcquirerRail, connect
from counterfoil.payments.rails.acquirer.model import Options
from counterfoil.payments.rails.hosting import Host
from counterfoil.payments.rails.model import Rail

# Standard Webhooks asks for 24 to 64 bytes.
_SECRET = re.compile(r"(?:whsec_)?((?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2,3})?)={0,2}")


async def attach(host: Host) -> Rail | None:
    options = host.options(Options)
    routes.add_routes(host.api, host.pool, host.news, _signer(options) if options else None)
    if options is None:
        return None
    url, sandbox = options.url, host.settings.sandbox
    if url.scheme != "https" and not sandbox:
        raise _wrong("URL", "must begin with https:// outside the sandbox")
    if url.username or url.password or url.query or url.fragment:
        raise _wrong("URL", "must have no login, query or fragment")
    if not re.fullmatch(r"\s*[!-~]+\s*", options.api_key.get_secret_value()):
        raise _wrong("API_KEY", "must be ASCII, with no spaces")
    clients = await host.resources.enter_async_context(connect(options, direct=sandbox))
    return AcquirerRail(options, clients)


def _signer(options: Options) -> Webhook:
    found = _SECRET.fullmatch(options.callback_secret.get_secret_value().strip())
    if not found:
        raise _wrong("CALLBACK_SECRET", "must be whsec_ and then 24 bytes or more in base64")
    return Webhook(b64decode(found[1] + "=="))


def _wrong(name: str, rule: str) -> Problem:
    return Problem("misconfigured", f"COUNTERFOIL_RAILS__ACQUIRER__{name} {rule}.")
