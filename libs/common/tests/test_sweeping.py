import pytest

from counterfoil.common.bus.sweeping import ask_again


@pytest.mark.parametrize(("due", "expected"), [(True, ["damaged", "sound"]), (False, [])])
async def test_sweeps_run_only_when_due_and_one_that_fails_stops_no_other(due, expected):
    ran = []

    async def any_due(pool):
        return due

    async def damaged(pool):
        ran.append("damaged")
        raise ValueError("a row that cannot be read")

    async def sound(pool):
        ran.append("sound")

    await ask_again(any_due, [damaged, sound], None)
    assert ran == expected
