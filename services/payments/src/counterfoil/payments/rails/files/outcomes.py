"""The SQL that reads a file's lines back, each with how its payment stands."""

from typing import Any

from counterfoil.common.database import Pool
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.payments.rails.files.chunks import refusals_of
from counterfoil.payments.rails.files.model import CHUNK_LINES, Outcome, Standing, unpack

_OUTCOME = """(
    id::text, reference, status, code,
    CASE WHEN code IS NOT NULL THEN convert_from(body, 'UTF8')::json ->> 'detail' END
)"""
_NOT_BEGUN = Outcome(None, None, "pending", None, None)


async def next_with(
    pool: Pool, file: str, status: PaymentStatus | None, after: int, limit: int
) -> list[Standing]:
    """The next lines of one chunk that have this status, or any if it is None. Empty at the end."""
    # Said outright, so that a plan made for any status can use the index that leaves these out.
    rare = "" if status in (None, "completed") else "AND status <> 'completed'"
    row = await pool.fetchrow(
        f"""
        SELECT first, numbers, lines, names, refusals, array(
            SELECT (SELECT {_OUTCOME} FROM payment WHERE id = ids[line.number - first + 1])
            FROM unnest(numbers) line (number)
        )
        FROM (
            -- The slice reads the array once, and not again for each payment.
            SELECT *, payments[:] AS ids FROM file_chunk
            WHERE file = $1 AND first > $3::int - {CHUNK_LINES} ORDER BY first OFFSET 0
        ) c, LATERAL (
            SELECT array(
                SELECT number FROM (
                    SELECT generate_series(first, first + size - 1)
                    WHERE $2::text IS NULL OR $2 = 'pending' AND begun_at IS NULL
                    UNION ALL
                    SELECT jsonb_object_keys(refusals)::int WHERE $2 = 'failed'
                    UNION ALL
                    SELECT first + array_position(ids, id) - 1 FROM payment
                    WHERE status = $2 {rare} AND created_at BETWEEN made_from AND made_to
                ) found (number)
                WHERE number > $3 ORDER BY number LIMIT $4
            ) AS numbers OFFSET 0
        ) wanted
        WHERE numbers <> '{{}}' ORDER BY first LIMIT 1
        """,
        *(file, status, after, limit),
    )
    return _standing(*row) if row else []


def _standing(
    first: int,
    numbers: list[int],
    lines: bytes,
    names: bytes | None,
    refusals: str | None,
    outcomes: list[tuple[Any, ...] | None],
) -> list[Standing]:
    unpaid = {
        number: Outcome(None, None, "failed", *why) for number, why in refusals_of(refusals).items()
    }
    chosen = unpack(lines, names, [number - first for number in numbers])
    return [
        (number, *line, Outcome(*outcome) if outcome else unpaid.get(number, _NOT_BEGUN))
        for number, line, outcome in zip(numbers, chosen, outcomes, strict=True)
    ]
