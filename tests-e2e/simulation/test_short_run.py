"""A short run of the simulation. `make simulate` runs many seeds."""

from simulation.in_process import in_process_stack
from simulation.run import Run


async def test_a_bank_that_mixes_every_feature_keeps_every_guarantee(database, tmp_path):
    async with in_process_stack(database, tmp_path) as stack:
        run = Run(stack, seed=1, disaster=True)
        await run.through()
    assert {"payout", "charge", "refund", "return", "incoming"} <= {
        payment["kind"] for payment in run.history.payments.values()
    }
