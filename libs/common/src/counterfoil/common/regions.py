"""A bank's regions. Each is a whole set of services with its own databases, on the one Kafka."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX
from counterfoil.common.errors import Problem
from counterfoil.common.messages.topics import FIRST_WORDS

RegionName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,31}$")]
Prefix = Annotated[str, Field(pattern=r"^[A-Z]{0,8}$")]
SortCode = Annotated[str, Field(pattern=r"^[0-9]{6}$")]

_KINDS = "|".join(map(re.escape, (CUSTOMER_PREFIX, LOAN_PREFIX)))
_NUMBERED = re.compile(rf"({_KINDS})([A-Z]*)([0-9]{{8}})\.\w+")


class Numbered(NamedTuple):
    """The parts of a code such as `asset.loan.EU10000001.EUR`, without its currency."""

    kind: str
    prefix: str
    number: int

    @property
    def stem(self) -> str:
        return f"{self.kind}{self.prefix}{self.number:08}"


def numbered(code: str) -> Numbered | None:
    """None unless the code has the form that the customers service gives out."""
    match = _NUMBERED.fullmatch(code)
    return Numbered(match[1], match[2], int(match[3])) if match else None


class Region(BaseModel):
    """Its prefix is in its references and account codes, and its sort code in its IBANs."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    prefix: Prefix = ""
    sort_code: SortCode


def _distinct(regions: dict[str, Region]) -> dict[str, Region]:
    if taken := regions.keys() & FIRST_WORDS:
        raise ValueError(f"no region can be called {min(taken)}, as topics begin with that word")
    for field in ("prefix", "sort_code"):
        if len({getattr(region, field) for region in regions.values()}) < len(regions):
            raise ValueError(f"each region needs a {field} of its own")
    return regions


Regions = Annotated[dict[RegionName, Region], AfterValidator(_distinct)]


def home_of(code: str, regions: Mapping[str, Region]) -> str | None:
    """The region that numbered this account. None for a code that any region may have."""
    if regions and (parts := numbered(code)):
        return next((name for name, each in regions.items() if each.prefix == parts.prefix), None)
    return None


def check_home(code: str, here: str, regions: Mapping[str, Region]) -> Problem | None:
    home = home_of(code, regions)
    if home in (None, here):
        return None
    return Problem("wrong_region", f"{code} is kept in region {home}; send this request there")
