import asyncio

import asyncpg
import pytest

from counterfoil.common.batching import Batcher
from counterfoil.common.errors import Problem


async def test_those_that_wait_together_are_written_together_in_order():
    batches = []

    async def write(items):
        batches.append(items)
        return [item * 2 for item in items]

    batcher = Batcher("test", write)
    answers = await asyncio.gather(batcher.submit([1, 2]), batcher.submit([3]), batcher.submit([4]))
    assert answers == [[2, 4], [6], [8]]
    assert batches == [[1, 2, 3, 4]]


async def test_an_item_that_breaks_the_write_fails_its_own_caller_alone():
    async def write(items):
        return [1 // item for item in items]

    batcher = Batcher("test", write)
    calls = (batcher.submit([item]) for item in (1, 1, 0, 1, 1))
    answers = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(answers.pop(2), ZeroDivisionError)
    assert answers == [[1]] * 4


async def test_past_the_queue_limit_callers_are_refused_at_once():
    may_write = asyncio.Event()

    async def write(items):
        await may_write.wait()
        return items

    batcher = Batcher("test", write, queue_limit=3)
    queued = asyncio.gather(batcher.submit([1, 2, 3]), batcher.submit([4]), return_exceptions=True)
    may_write.set()
    accepted, refused = await queued
    assert accepted == [1, 2, 3]
    assert isinstance(refused, Problem) and refused.code == "overloaded"


async def test_conflicts_are_retried_a_bounded_number_of_times():
    attempts = []

    async def write(items):
        attempts.append(items)
        raise asyncpg.DeadlockDetectedError

    with pytest.raises(asyncpg.DeadlockDetectedError):
        await Batcher("test", write).submit([1])
    assert len(attempts) == 8


async def test_an_answer_does_not_wait_for_a_later_batch_that_is_stuck():
    later = []

    async def write(items):
        if items == ["stuck"]:
            await asyncio.Event().wait()
        later.append(asyncio.create_task(batcher.submit(["stuck"])))
        await asyncio.sleep(0)
        return items

    batcher = Batcher("test", write)
    assert await batcher.submit(["quick"]) == ["quick"]
    assert not later[0].done()
