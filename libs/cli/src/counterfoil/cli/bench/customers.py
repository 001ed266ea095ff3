"""New customers a second, from many clients."""

import time

from msgspec.json import encode

from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import answered, new_id

CUSTOMERS = 2000


async def measure(rig: Rig) -> None:
    samples, bodies = Samples(rig.say), [encode(body(number)) for number in range(CUSTOMERS)]
    await rig.baseline(samples)
    began = time.perf_counter()
    await rig.load("customers", "/v1/customers", iter(bodies), answered(201)).run(64)
    samples.add("Customers, one a request", CUSTOMERS / (time.perf_counter() - began))
    rig.results.rates += samples.medians()


def body(number: int) -> dict[str, str]:
    return {"id": new_id(), "name": f"Customer {number} {new_id()[:8]}"}
