"""The parts that searches of accounts and of journals share."""

import re
from typing import Annotated

from msgspec import json
from pydantic import Field, StringConstraints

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
