"""A table's header, and the cells under it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from counterfoil.common.tabular.cells import BrokenFile, Row, Unreadable, quoted
from counterfoil.common.tabular.dates import look_like_dates

MAX_COLUMNS = 256
_ROWS_SAMPLED = 100


def first_header(rows: Iterable[Row], is_header: Callable[[list[str]], bool]) -> Row | None:
    for number, row in rows:
        if is_header(row[:MAX_COLUMNS]):
            if len(row) > MAX_COLUMNS:
                raise BrokenFile(number, f"there are more than {MAX_COLUMNS} columns")
            return number, row
    return None


def positions(header: Sequence[str], roles: Iterable[str | None]) -> dict[str, int]:
    """The one column of each role."""
    at: dict[str, int] = {}
    for position, role in enumerate(roles):
        if role and at.setdefault(role, position) != position:
            both = f"{quoted(header[at[role]])} and {quoted(header[position])}"
            raise Unreadable(f"the columns {both} both give the {role}; rename one")
    return at


def cells_at(rows: Iterable[Row], columns: Sequence[int]) -> Iterator[str]:
    return (row[at] for _, row in rows for at in columns if at < len(row))


def refuse_unread_dates(rows: Iterable[Row], unread: Mapping[int, str], to_do_without: str) -> None:
    """For a table with no column of dates. `unread` has the headings of those that are left out."""
    sample: list[Row] = []
    with suppress(Unreadable):  # reported when the table is read
        sample.extend(islice(rows, _ROWS_SAMPLED if unread else 0))
    for at, heading in unread.items():
        if look_like_dates(heading, list(cells_at(sample, [at]))):
            raise Unreadable(
                f"no column is named date, but the column {quoted(heading) if heading else at + 1} "
                f"seems to hold dates. Name it date or, to {to_do_without}, remove it"
            )
