"""Do we hold what we owe? The float is all of `asset.float.*`, and we owe all liabilities."""

from counterfoil.common.money import format_amount

_PLACES = 4


def float_cover(held: int, owed: int) -> str | None:
    """Rounded down, so that a cover which is one cent short never reads as whole."""
    return format_amount(held * 10**_PLACES // owed, _PLACES) if owed > 0 else None
