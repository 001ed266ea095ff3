"""The parts that searches of accounts and of journals share."""

import re
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor
from typing import Annotated

from msgspec import json
from pydantic import Field, StringConstraints

from counterfoil.common.database import Connection
from counterfoil.common.fields import MustBe
from counterfoil.common.filtering import Conditions

Prefix = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,200}$"),
    MustBe("the start of an account code, such as liability.customer."),
]
_Pair = Annotated[
    str,
    StringConstraints(pattern=r"^[^\x00:]+:[^\x00]*$", max_length=1201),
    MustBe("key:value"),
]
MetadataFilter = Annotated[
    list[_Pair],
    Field(
        max_length=5,
        description=r"`key:value`. Repeat it to match several. In a key, write `\:` for a colon.",
    ),
]
_KEY = re.compile(r"(?:\\[\\:]|[^:])*")
_ESCAPED = re.compile(r"\\([\\:])")


def add_metadata(where: Conditions, column: str, pairs: list[str]) -> None:
    for pair in pairs:
        key = _KEY.findall(pair)[0]
        wanted = {_ESCAPED.sub(r"\1", key): pair[len(key) + 1 :]}
        where.add(f"{column} @> {{}}::jsonb", json.encode(wanted).decode())


@dataclass
class Bounds:
    """In the minor units of these currencies."""

    currencies: list[str]
    least: int | None
    most: int | None


async def in_minor_units(db: Connection, least: str | None, most: str | None) -> list[Bounds]:
    """One for each number of decimals. With plain numbers the planner can tell rare from common."""
    if least is None and most is None:
        return []
    return [
        Bounds(
            currencies,
            None if least is None else ceil(Fraction(least) * 10**decimals),
            None if most is None else floor(Fraction(most) * 10**decimals),
        )
        for decimals, currencies in await db.fetch(
            "SELECT decimals, array_agg(code) FROM asset GROUP BY decimals"
        )
    ]


def add_amounts(where: Conditions, table: str, column: str, amounts: list[Bounds]) -> None:
    choices = [Conditions(where.values) for _ in amounts]
    for choice, bounds in zip(choices, amounts, strict=True):
        choice.add(f"{table}.{column} >= {{}}", bounds.least)
        choice.add(f"{table}.{column} <= {{}}", bounds.most)
        choice.add(f"{table}.currency = ANY({{}})", bounds.currencies)
    add_any(where, choices)


def add_any(where: Conditions, choices: list[Conditions]) -> None:
    if choices:
        where.require(f"({' OR '.join(map(str, choices))})")
