"""Reads a file of statements in any format, an entry at a time."""

from collections.abc import Iterator
from typing import IO

from counterfoil.payments.statements.model import Entry, Profile, Statement


def read(
    source: IO[bytes], profile: Profile | None = None, currency: str | None = None
) -> Iterator[Entry | Statement]:
    """Each statement's entries in the file's order, and after them the statement itself.

    `source` must be seekable. `currency` is for a CSV that names none and whose profile does not.
    Any step may raise a `Problem`, `invalid_statement` or `too_large`: the file is known to be
    whole only at the end, so keep nothing of one that raised.
    """
    raise NotImplementedError
