"""What the benchmark sends: random ids, between random accounts, for random amounts."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

ACCOUNTS = [f"liability.customer.{90_000_000 + number}.EUR" for number in range(10_000)]
FLOAT = "asset.float.bench.EUR"
BATCH = 1000


@dataclass(frozen=True)
class Workload:
    name: str
    service: str
    path: str
    connections: int
    body: Callable[[], str]
    succeeded: Callable[[int, bytes], bool]
    items: int = 1
    headers: str = ""

    def bodies(self) -> Iterator[bytes]:
        while True:
            yield self.body().encode()


def new_id() -> str:
    digits = f"{random.getrandbits(120):030x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


def _movement(from_field: str, to_field: str, to: str | None = None) -> str:
    first, step = divmod(random.getrandbits(40), len(ACCOUNTS) - 1)
    source = ACCOUNTS[first % len(ACCOUNTS)]
    destination = to or ACCOUNTS[(first + step + 1) % len(ACCOUNTS)]
    return (
        f'{{"id":"{new_id()}","{from_field}":"{source}","{to_field}":"{destination}",'
        f'"amount":"{step % 97 + 1}.{step % 100:02}"}}'
    )


def _transfer() -> str:
    return _movement("debit", "credit")


def _payment() -> str:
    return _movement("source", "destination")


def _batch(field: str, item: Callable[[], str]) -> Callable[[], str]:
    return lambda: f'{{"{field}":[{",".join([item() for _ in range(BATCH)])}]}}'


def _created(status: int, body: bytes) -> bool:
    return status == 201


def _accepted(status: int, body: bytes) -> bool:
    return status == 202


def _all(status: str, count: int) -> Callable[[int, bytes], bool]:
    wanted = f'"status":"{status}"'.encode()
    return lambda _, body: body.count(wanted) == count


_WAIT = "Prefer: wait=60\r\n"

TRANSFERS = Workload("one transfer a request", "ledger", "/v1/transfers", 64, _transfer, _created)
HOT_ACCOUNT = Workload(
    "one transfer a request, all on one account",
    "ledger",
    "/v1/transfers",
    64,
    lambda: _movement("debit", "credit", to=FLOAT),
    _created,
)
TRANSFER_BATCHES = Workload(
    "transfers in batches of 1,000",
    "ledger",
    "/v1/transfers/batch",
    4,
    _batch("transfers", _transfer),
    _all("posted", BATCH),
    BATCH,
)
ONE_CLIENT = Workload("one client's transfer", "ledger", "/v1/transfers", 1, _transfer, _created)
PAYMENTS = Workload("one payment a request", "payments", "/v1/payments", 64, _payment, _accepted)
PAYMENT_BATCHES = Workload(
    "payments in batches of 1,000",
    "payments",
    "/v1/payments/batch",
    4,
    _batch("payments", _payment),
    _all("completed", BATCH),
    BATCH,
    _WAIT,
)
ONE_PAYER = Workload(
    "one client's payment", "payments", "/v1/payments", 1, _payment, _all("completed", 1), 1, _WAIT
)
