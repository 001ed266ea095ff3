"""A library that awaits a task which it has cancelled hands its caller a CancelledError.

aiokafka does so when a broker dies. Left alone, that ends the caller's task without a word, and a
TaskGroup takes it for no fault at all.
"""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

Result = TypeVar("Result")


@contextmanager
def stray_cancellation_as_fault() -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        raise ConnectionAbortedError("something that this awaited was cancelled") from error


async def at_most(seconds: float, closing: Coroutine[Any, Any, None]) -> None:
    """Give a clean-up some time. However it fails or hangs, the caller goes on."""
    task = asyncio.create_task(closing)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()


async def within(work: Awaitable[Result], seconds: float) -> Result:
    """Python 3.11's `wait_for` drops a cancellation that comes just as the work ends."""
    async with asyncio.timeout(seconds):
        return await work


async def rest(seconds: float, woken: asyncio.Event) -> None:
    """Until the time has passed or the event is set."""
    with suppress(TimeoutError):
        await within(woken.wait(), seconds)
