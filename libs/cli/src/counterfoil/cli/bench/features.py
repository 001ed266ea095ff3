"""One client's median time for each read and write, on books that have a history and files."""

import asyncio

from counterfoil.cli.bench import finance
from counterfoil.cli.bench.ledger import Ledger
from counterfoil.cli.bench.payments import Payments
from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.timing import Stopwatch
from counterfoil.cli.target import Target


async def measure(rig: Rig) -> None:
    approver = Target.local(rig.addresses, "bench's approver")
    rig.results.features += await asyncio.to_thread(_measure, rig.target, approver)
    await rig.recount()


def _measure(target: Target, approver: Target) -> list[Timing]:
    with (
        Stopwatch(target, "ledger", "refused") as ledger,
        Stopwatch(approver, "ledger", "refused") as approving,
        Stopwatch(target, "payments", "refused", "failed", "pending") as payments,
    ):
        return [
            *Ledger(ledger).measure(),
            *finance.reports(ledger),
            *finance.proposals(ledger, approving),
            *Payments(payments, ledger).measure(),
        ]
