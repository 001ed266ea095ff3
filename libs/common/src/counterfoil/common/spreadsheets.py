"""Users' text stays text when a CSV file is opened in a spreadsheet."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def as_text(value: str) -> str:
    """Put an apostrophe before what could be read as a formula. Not for amounts.

    Text that begins with an apostrophe gets another, so that removing one always restores it.
    """
    risky = value.startswith(("'", "\t", "\r", "\n")) or value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value
