"""What `counterfoil up --sandbox` adds: the three counterparties, and their control."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.routing import Router

from counterfoil.cli.sandbox import control
from counterfoil.cli.sandbox.acquirer import Acquirer
from counterfoil.cli.sandbox.bank import Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.cli.stack import rails, services
from counterfoil.cli.stack.folder import Addresses
from counterfoil.cli.stack.ports import SANDBOX, SFTP
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.transport import Transport
from counterfoil.common.service import Builder, Service
from counterfoil.common.settings import Settings


def plan(addresses: Addresses) -> tuple[Builder, Settings]:
    return partial(_build, addresses), Settings(**services.settings_of(SANDBOX, addresses))


@asynccontextmanager
async def _build(
    addresses: Addresses, settings: Settings, transport: Transport
) -> AsyncIterator[Service]:
    folder = addresses.folder
    service = Service(SANDBOX, "Simulated counterparties.", settings, transport)
    acquirer = Acquirer(Script(), rails.home(folder) / "acquirer.jsonl")
    secrets = rails.acquirer_secrets(folder)
    acquirer.api_key, acquirer.callback_secret = secrets["api_key"], secrets["callback_secret"]
    service.api.app.mount(rails.ACQUIRER_PATH, Router(acquirer.routes))
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        http = await enter(services.local_client())
        await enter(acquirer.calling_back(http, addresses.url("payments") + rails.CALLBACK_PATH))
        sftp = await enter(sftp_server(rails.sftp_root(folder), addresses.port(SFTP)))
        bank = Bank(Script(), rails.home(folder) / "bank.jsonl", settings)
        if isinstance(transport, DirectTransport):
            bank.join(transport)
        else:
            await enter(bank.running(settings.kafka()))
        control.add_routes(service.api, control.Counterparties(acquirer, bank, sftp))
        yield service
