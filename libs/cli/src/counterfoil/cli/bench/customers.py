"""Customers, their accounts and their loans: many clients' rates, and then one client's times."""

import asyncio
import random
import time
from collections.abc import Callable

from msgspec.json import encode

from counterfoil.cli.bench.results import Samples, Timing
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.timing import Case, Request, Stopwatch
from counterfoil.cli.bench.workloads import answered, new_id
from counterfoil.cli.target import Target

CUSTOMERS = 2000

_MANY = 100
_LOAN = {"code": "bench_loan", "kind": "loan", "annual_rate": "0.08", "cycle": "annual"}


async def measure(rig: Rig) -> None:
    samples = Samples(rig.say)
    await rig.baseline(samples)
    customers = [_customer(number) for number in range(CUSTOMERS)]
    began = time.perf_counter()
    await rig.load("customers", "/v1/customers", map(encode, customers), answered(201)).run(64)
    samples.add("Customers, one a request", CUSTOMERS / (time.perf_counter() - began))
    rig.results.rates += samples.medians()
    await rig.ask("ledger", "POST", "/v1/products", {"id": new_id(), **_LOAN})
    ids = [customer["id"] for customer in customers]
    rig.results.features += await asyncio.to_thread(_time, rig.target, ids)
    await rig.recount()


def _time(target: Target, ids: list[str]) -> list[Timing]:
    # One who has an open account cannot be erased.
    to_erase, customers = ids[:_MANY], ids[_MANY:]

    def of_someone(tail: str = "") -> str:
        return f"/v1/customers/{random.choice(customers)}{tail}"

    def account() -> Request:
        return of_someone("/accounts"), {"id": new_id(), "currency": "EUR"}

    def loan() -> Request:
        path, body = account()
        code = watch.ask(path, body).json()["code"]
        terms = {"destination": code, "amount": "850.00", "product": _LOAN["code"]}
        return path.replace("/accounts", "/loans"), {"id": new_id(), **terms}

    each: dict[str, Callable[[], Request]] = {
        "Add a customer": lambda: ("/v1/customers", _customer(random.randrange(CUSTOMERS))),
        "Read a customer": lambda: (of_someone(), None),
        "Open an account, until it is open": account,
        "List a customer's accounts": lambda: (of_someone("/accounts"), None),
        "Lend, until it is paid out": loan,
        "Erase a customer": lambda: (f"/v1/customers/{to_erase.pop()}/erasure", {}),
    }
    sized: dict[str, Case] = {
        "List of customers": lambda large: (f"/v1/customers?limit={_MANY if large else 1}", None),
        "Customers by name": lambda large: (
            f"/v1/customers?name=customer{'' if large else f'+{random.randrange(CUSTOMERS)}'}",
            None,
        ),
    }
    with Stopwatch(target, "customers", "failed", "pending") as watch:
        return watch.time("customers", each) + watch.compare({f"customers, 1 and {_MANY}": sized})


def _customer(number: int) -> dict[str, str]:
    return {"id": new_id(), "name": f"Customer {number} {new_id()[:8]}"}
