"""What the typed client adds to a request, and how long everyday commands take from their start."""

import asyncio
import statistics
from collections.abc import Callable
from itertools import islice

from counterfoil.cli.bench import usage
from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.timing import Stopwatch, medians
from counterfoil.cli.bench.workloads import ACCOUNTS, BATCH, even, new_id
from counterfoil.cli.target import Target
from counterfoil.client import NewTransfer

_PAYER, _PAYEE = ACCOUNTS[:2]
_COMMANDS = {
    "--help": (),
    "status": (),
    "token": (),
    "balance": (_PAYER,),
    "statement": (_PAYER,),
    "search": (),
    "transfer": (_PAYER, _PAYEE, "1.00"),
    "pay": (_PAYER, _PAYEE, "1.00"),
    "payments list": (),
    "customers list": (),
    "reports trial-balance": (),
}


async def measure(rig: Rig) -> None:
    rig.results.features += await asyncio.to_thread(_overhead, rig.target)
    for name, arguments in _COMMANDS.items():
        runs = [await usage.command(rig, *name.split(), *arguments) for _ in range(3)]
        median = statistics.median(run.seconds for run in runs)
        rig.results.features.append(Timing(name, "commands", round(median * 1000)))
    await rig.recount()


def _overhead(target: Target) -> list[Timing]:
    """Both make their request and parse its answer on the clock."""

    def transfer() -> dict[str, str]:
        debit, credit = even()
        return {"id": new_id(), "debit": debit, "credit": credit, "amount": "1.00"}

    with Stopwatch(target, "ledger", "refused") as raw, target.client() as bank:
        pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "Balance": (
                lambda: raw.ask(f"/v1/accounts/{_PAYER}").json(),
                lambda: bank.accounts.get(_PAYER),
            ),
            "Transfer": (
                lambda: raw.ask("/v1/transfers", transfer()).json(),
                lambda: bank.journals.transfer(*even(), "1.00"),
            ),
            "Batch of 1,000 transfers": (
                lambda: raw.ask(
                    "/v1/transfers/batch", {"transfers": [transfer() for _ in range(BATCH)]}
                ).json(),
                lambda: bank.journals.transfer_many(
                    NewTransfer(*even(), "1.00") for _ in range(BATCH)
                ),
            ),
            "Page of 100 journals": (
                lambda: raw.ask("/v1/journals?limit=100").json(),
                lambda: list(islice(bank.journals.search(page_size=100), 100)),
            ),
        }
        return [
            Timing(name, "by httpx and by the typed client", *medians(*map(_ready, pair)))
            for name, pair in pairs.items()
        ]


def _ready(timed: Callable[[], object]) -> Callable[[], Callable[[], object]]:
    return lambda: timed
