"""Rows of text, and why one cannot be read."""

import re
from typing import TypeAlias
from unicodedata import normalize

Row: TypeAlias = tuple[int, list[str]]

TOTALS = {"total", "totals", "grand total", "sum"}


class Number(str):
    """A cell that its format types as a number: its point is a decimal point in any locale."""


class Rounded(str):
    """A workbook's number that is so long that the spreadsheet may have dropped digits."""


class Unreadable(Exception):
    """Why a row cannot be read. Whoever catches it knows which row."""


class BrokenFile(Unreadable):
    """Nothing from this row on can be read."""

    def __init__(self, row: int | None, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def quoted(value: str) -> str:
    """A cell as a message shows it: short, and unable to steer the terminal."""
    return repr(value if len(value) <= 80 else value[:80] + "...")


def keyword(cell: str) -> str:
    return normalize("NFKC", cell).strip().removesuffix(".").lower()


def says_total(cell: str) -> bool:
    return keyword(cell).rstrip(":") in TOTALS


def literal(cell: str) -> str:
    """Without what keeps a spreadsheet from taking it for a number: an apostrophe, or `="..."`."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell.removeprefix("'")


def squeezed(heading: str) -> str:
    """One spelling for "Account code", "ACCOUNT_CODE" and "accountCode"."""
    return re.sub(r"[\s_./\ufeff-]", "", normalize("NFKC", heading).lower())


def too_wide(row: list[str], width: int) -> str:
    return (
        f"it has {len(row)} cells and the header has {width}; "
        "a cell that holds the separator must be in quotes"
    )
