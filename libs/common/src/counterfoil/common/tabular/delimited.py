"""CSV, with whichever separator makes sense of the header."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from counterfoil.common.tabular.cells import BrokenFile, Row

# Room for the largest metadata that the ledger takes, written as JSON.
MAX_CELL = 400_000
MAX_LINE = 2**20
HEADER_WITHIN = 30


@dataclass(frozen=True)
class Delimited:
    lines: Callable[[], Iterator[str]]
    separator: str
    # The header's row, counting from 1.
    start: int
    header: list[str]

    def titles(self) -> Iterator[Row]:
        """The rows above the header."""
        return islice(_leniently(self.lines(), self.separator), self.start - 1)

    def rows(self) -> Iterator[Row]:
        """Those under the header. It can be called any number of times."""
        lines, separator = self.lines(), self.separator
        for _ in islice(_leniently(lines, separator), self.start):
            pass
        # Strictly, so that a quote left open cannot swallow the rows after it.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        row: Row = (self.start, self.header)
        try:
            for row in enumerate(reader, self.start + 1):
                yield row
        except csv.Error as error:
            cause = f"a quote is misplaced or left open, or a cell is too long ({error})"
            raise BrokenFile(row[0] + 1, cause) from None


def find_table(
    lines: Callable[[], Iterator[str]],
    find_header: Callable[[Iterable[Row]], Row | None],
    role_of: Callable[[str], str | None],
    expected: str,
) -> Delimited:
    """The separator that gives the header most known columns wins."""
    csv.field_size_limit(MAX_CELL)
    top = list(islice(lines(), HEADER_WITHIN))
    found = [(mark, head) for mark in ",;\t|" if (head := find_header(_leniently(top, mark)))]
    if not found:
        raise BrokenFile(None, expected if top else "the file is empty")
    separator, (start, header) = max(found, key=lambda f: sum(map(bool, map(role_of, f[1][1]))))
    return Delimited(lines, separator, start, header)


def lines_of(path: Path, encoding: str, how_to_name: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        try:
            while line := file.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise BrokenFile(None, f"a line has more than {MAX_LINE:,} characters")
                yield line
        except UnicodeError:
            raise BrokenFile(
                None,
                f"it is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
                f"encoding, as in {how_to_name}",
            ) from None


def _leniently(lines: Iterable[str], separator: str) -> Iterator[Row]:
    with suppress(csv.Error):
        yield from enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
