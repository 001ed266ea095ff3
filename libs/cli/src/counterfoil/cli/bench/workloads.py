"""What the benchmark sends: random ids, between random accounts, for random amounts."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

# Chooses the two accounts of a movement.
Traffic = Callable[[], tuple[str, str]]


def account(number: int) -> str:
    return f"liability.customer.{90_000_000 + number}.EUR"


ACCOUNTS = [account(number) for number in range(10_000)]
FLOAT = "asset.float.bench.EUR"
BATCH = 1000

# A prime, so that multiplying by it scatters the busy accounts over the table.
_SCATTER = 2_147_483_647


def even() -> tuple[str, str]:
    first = random.getrandbits(40)
    second = first + random.getrandbits(40) % (len(ACCOUNTS) - 1) + 1
    return ACCOUNTS[first % len(ACCOUNTS)], ACCOUNTS[second % len(ACCOUNTS)]


def skewed(accounts: int) -> Traffic:
    """Zipf's law: the nth busiest account has about 1/n of the traffic of the busiest."""

    def pick() -> int:
        return int((accounts + 1) ** random.random()) * _SCATTER % accounts

    def traffic() -> tuple[str, str]:
        first = second = 0
        while first == second:
            first, second = pick(), pick()
        return account(first), account(second)

    return traffic


def into(code: str) -> Traffic:
    return lambda: (random.choice(ACCOUNTS), code)


@dataclass(frozen=True)
class Workload:
    name: str
    service: str
    path: str
    connections: int
    body: Callable[[Traffic], str]
    # Given a status and a body, says whether every item in the request succeeded.
    succeeded: Callable[[int, bytes], bool]
    items: int = 1
    headers: str = ""
    traffic: Traffic = even

    def request(self) -> bytes:
        return self.body(self.traffic).encode()


def new_id() -> str:
    digits = f"{random.getrandbits(120):030x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


def entry(code: str, direction: str, amount: str = "1") -> dict[str, str]:
    return {"account": code, "direction": direction, "amount": amount}


def _movement(from_field: str, to_field: str) -> Callable[[Traffic], str]:
    def body(traffic: Traffic) -> str:
        (source, destination), units = traffic(), random.getrandbits(16)
        return (
            f'{{"id":"{new_id()}","{from_field}":"{source}","{to_field}":"{destination}",'
            f'"amount":"{units % 97 + 1}.{units % 100:02}"}}'
        )

    return body


def _batch(field: str, item: Callable[[Traffic], str]) -> Callable[[Traffic], str]:
    return lambda traffic: f'{{"{field}":[{",".join([item(traffic) for _ in range(BATCH)])}]}}'


def answered(wanted: int) -> Callable[[int, bytes], bool]:
    return lambda status, _: status == wanted


def all_have(status: str, count: int) -> Callable[[int, bytes], bool]:
    wanted = f'"status":"{status}"'.encode()
    return lambda _, body: body.count(wanted) == count


WAIT = "Prefer: wait=60\r\n"
_transfer, _payment = _movement("debit", "credit"), _movement("source", "destination")

TRANSFERS = Workload(
    "one transfer a request", "ledger", "/v1/transfers", 64, _transfer, answered(201)
)
HOT_ACCOUNT = replace(
    TRANSFERS, name="one transfer a request, all on one account", traffic=into(FLOAT)
)
ONE_CLIENT = replace(TRANSFERS, name="one client's transfer", connections=1)
TRANSFER_BATCHES = Workload(
    "transfers in batches of 1,000",
    "ledger",
    "/v1/transfers/batch",
    4,
    _batch("transfers", _transfer),
    all_have("posted", BATCH),
    BATCH,
)
PAYMENTS = Workload(
    "one payment a request", "payments", "/v1/payments", 64, _payment, answered(202)
)
ONE_PAYER = replace(
    PAYMENTS,
    name="one client's payment",
    connections=1,
    succeeded=all_have("completed", 1),
    headers=WAIT,
)
PAYMENT_BATCHES = Workload(
    "payments in batches of 1,000",
    "payments",
    "/v1/payments/batch",
    4,
    _batch("payments", _payment),
    all_have("completed", BATCH),
    BATCH,
    WAIT,
)
