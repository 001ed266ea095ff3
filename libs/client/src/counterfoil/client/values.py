"""The ids and amounts that a caller gives, and how they are written in a request."""

from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from typing import Final
from uuid import UUID, uuid4, uuid5

from counterfoil.common.money import canonical

AnyId = str | UUID
Money = str | Decimal

# Ids made from names are stored. Changing this would turn every repeat into a second payment.
_NAMES = UUID("5c0a7e4e-63d1-4b0f-9a57-2f6f0d1c8b34")


class Unset(Enum):
    """Stands for an argument that was left out, where None has a meaning of its own."""

    UNSET = "unset"


UNSET: Final = Unset.UNSET


def new_id() -> str:
    return str(uuid4())


def id_for(name: str) -> str:
    """The same id for the same name, everywhere and always: `id_for("order-1042/capture")`."""
    return str(uuid5(_NAMES, name))


def minted(id: AnyId | None) -> str:
    return new_id() if id is None else str(id)


def written(amount: Money) -> str:
    if isinstance(amount, Decimal):
        # Arithmetic leaves zeros, as in 1.500, which the ledger would count as decimals.
        return canonical(format(amount, "f"))
    if isinstance(amount, str):
        return amount
    raise TypeError(
        f'an amount is a str or a Decimal in major units, such as "12.30", '
        f"not the {type(amount).__name__} {amount!r}"
    )


def written_if_given(amount: Money | None) -> str | None:
    return None if amount is None else written(amount)


def given(**fields: object) -> dict[str, object]:
    """The fields that are not None. A request means what was said, before defaults."""
    return {name: value for name, value in fields.items() if value is not None}


def listed(values: Iterable[AnyId] | None) -> list[str] | None:
    # One string is iterable too, and would be sent as its letters.
    if isinstance(values, str | UUID):
        return [str(values)]
    return None if values is None else list(map(str, values))


def some(values: Iterable[AnyId] | None) -> list[str] | None:
    """For a filter. An empty one would be no filter at all, and match everything."""
    if (chosen := listed(values)) == []:
        raise ValueError("give at least one to look for, or None for no filter")
    return chosen
