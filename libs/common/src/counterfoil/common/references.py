"""Numbers for people to quote, such as PAY-000042. Gaps are fine; repeats never happen."""

import asyncio

from counterfoil.common.database import Connection, Pool

_BLOCK = 100
SHORTEST_LEAP = 100_000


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

    async def skip_to(self, number: int) -> None:
        """Hand out no lower number from now on. Other processes may use up their blocks first."""
        async with self._lock:
            if number >= self._block.stop:
                await pass_over(self._pool, self._name, number - 1)
            self._block = self._block[max(number - self._block.start, 0) :]

    async def _reserve(self, size: int) -> range:
        last: int = await self._pool.fetchval(
            """
            INSERT INTO reference_counter AS counter VALUES ($1, $2::bigint + $3)
            ON CONFLICT (name) DO UPDATE SET last = greatest(counter.last, $3) + $2
            RETURNING last
            """,
            self._name,
            size,
            # If the database has gone back under this process, it remembers how far it had come.
            max(self._block.stop - 1, 0),
        )
        return range(last - size + 1, last + 1)


async def take_within(tx: Connection, name: str) -> int:
    """One number, for a need that is found too late for an allocator. It commits with its use.

    Allocators wait for the transaction, so this is only for what is rare.
    """
    number: int = await tx.fetchval(
        """
        INSERT INTO reference_counter AS counter VALUES ($1, 1)
        ON CONFLICT (name) DO UPDATE SET last = counter.last + 1 RETURNING last
        """,
        name,
    )
    return number


def reference(label: str, region_prefix: str, number: int) -> str:
    return f"{label}-{region_prefix}-{number:06}" if region_prefix else f"{label}-{number:06}"


def prefix_of(reference: str) -> str:
    return "".join(reference.split("-")[1:-1])


def number_of(reference: str) -> int:
    return int(reference.rpartition("-")[2])


async def leap(tx: Connection, name: str, numbers: int) -> None:
    """After a restore, leave out as many as can have been given out in the time that was lost."""
    await tx.execute(
        """
        INSERT INTO reference_counter AS counter VALUES ($1, $2)
        ON CONFLICT (name) DO UPDATE SET last = counter.last + excluded.last
        """,
        *(name, SHORTEST_LEAP + numbers),
    )


async def seconds_since(tx: Connection, last_write: str) -> int:
    """Since the time that a query gives, or if that is null, since the schema was made."""
    moment = f"coalesce(({last_write}), (SELECT min(applied_at) FROM migration))"
    seconds: int = await tx.fetchval(
        f"SELECT greatest(ceil(extract(epoch FROM clock_timestamp() - {moment})), 0)::bigint"
    )
    return seconds


async def pass_over(pool: Pool, name: str, number: int) -> None:
    """This number has been given out, whatever the counter says."""
    await pool.execute(
        """
        INSERT INTO reference_counter AS counter VALUES ($1, $2)
        ON CONFLICT (name) DO UPDATE SET last = excluded.last WHERE counter.last < excluded.last
        """,
        *(name, number),
    )
