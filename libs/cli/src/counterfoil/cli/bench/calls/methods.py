"""Each method of the typed client, on books that hold a great deal of everything."""

import asyncio
from dataclasses import replace

from counterfoil.cli.bench import webhooks
from counterfoil.cli.bench.calls import (
    crowds,
    customers,
    finance,
    ledger,
    operating,
    payments,
    reconciling,
)
from counterfoil.cli.bench.calls.watch import Watch
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.stack.folder import RELAY
from counterfoil.cli.target import Target


async def measure(rig: Rig) -> None:
    async with webhooks.receiving() as receiver:
        await crowds.gather(rig, receiver.url)
        await rig.rest()
        await asyncio.to_thread(_measure, rig, receiver.url)
    await rig.recount()


def _measure(rig: Rig, receiver: str) -> None:
    target = replace(rig.target, urls={**rig.target.urls, RELAY: rig.addresses.url(RELAY)})
    with target.client() as bank, Target.local(rig.addresses, "approver").client() as approver:
        watch = Watch(bank, rig.results.features)
        ledger.measure(watch, bank)
        finance.measure(watch, bank, approver)
        payments.measure(watch, bank, receiver)
        customers.measure(watch, bank)
        reconciling.measure(watch, bank)
        operating.measure(watch, bank)
        operating.rebuild(watch, bank)
