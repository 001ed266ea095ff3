"""The seeds on which `make mutants` tries a defect. pytest collects this file only by name."""

import pytest

from simulation.caller import Finding
from simulation.in_process import in_process_stack
from simulation.run import Run


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(1, 21))
async def test_the_simulation_finds_nothing(database, tmp_path, seed):
    async with in_process_stack(database, tmp_path) as stack:
        try:
            await Run(stack, seed).through()
        except Finding:
            raise
        except Exception as error:
            pytest.exit(f"the simulation itself broke, which is no catch: {error!r}")
