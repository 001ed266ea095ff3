"""Numbers for people to quote, such as PAY-000042. Gaps are fine; repeats never happen."""

import asyncio

from counterfoil.common.database import Pool

_BLOCK = 100


class Allocator:
    """Hands out 1, 2, 3... from blocks that this process has reserved in its service's schema."""

    def __init__(self, pool: Pool, name: str) -> None:
        self._pool = pool
        self._name = name
        self._block = range(0)
        self._lock = asyncio.Lock()

    async def take(self, count: int) -> list[int]:
        """Call this outside any transaction: a block has to be durable before it is used."""
        async with self._lock:
            numbers = list(self._block[:count])
            missing = count - len(numbers)
            if not missing:
                self._block = self._block[count:]
                return numbers
            block = await self._reserve(missing + _BLOCK)
            self._block = block[missing:]
            return numbers + list(block[:missing])

    async def _reserve(self, size: int) -> range:
        last: int = await self._pool.fetchval(
            """
            INSERT INTO reference_counter AS counter VALUES ($1, $2)
            ON CONFLICT (name) DO UPDATE SET last = counter.last + excluded.last
            RETURNING last
            """,
            self._name,
            size,
        )
        return range(last - size + 1, last + 1)


def reference(label: str, region_prefix: str, number: int) -> str:
    return f"{label}-{region_prefix}-{number:06}" if region_prefix else f"{label}-{number:06}"
