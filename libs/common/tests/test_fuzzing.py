"""No request gets a 5xx, and every answer is as OpenAPI describes it."""

import os
from pprint import pformat

import pytest

from support.fuzzing import Round, fuzzed_bank


async def fuzz(database, seed, **examples):
    async with fuzzed_bank(database) as bank:
        rounds = {name: await Round(bank, name, seed).play(examples) for name in sorted(bank.urls)}
    print({name: dict(played.statuses) for name, played in rounds.items()})
    faults = {name: played.faults for name, played in rounds.items() if played.faults}
    assert not faults, pformat(faults, width=200)
    assert all(played.statuses[200] for played in rounds.values())
    assert rounds["ledger"].statuses[201]


async def test_a_short_round_finds_no_fault(database):
    await fuzz(database, 1, positive=2)


@pytest.mark.long
async def test_a_long_round_finds_no_fault(database):
    count = int(os.environ.get("FUZZ_EXAMPLES", "40"))
    await fuzz(database, int(os.environ.get("FUZZ_SEED", "2")), positive=count, negative=count // 2)
