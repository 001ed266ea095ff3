"""Nothing is lost or doubled, whatever strikes."""

import pytest

from chaos import plan
from chaos.run import Run


@pytest.mark.timeout(600)
async def test_a_short_round_of_faults_breaks_no_promise(tmp_path):
    run = Run(seed=1)
    await run.through([plan.SHORT], tmp_path)
    answers = {a.split()[0] for r in run.history["requests"].values() for a in r["answers"]}
    assert answers == {"done", "refused", "unknown", "queued"}
    assert all(run.history["rails"].values())
