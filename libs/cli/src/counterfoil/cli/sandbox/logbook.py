"""A file of JSON lines that lets a counterparty remember through a kill."""

from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import json

Entry = TypeVar("Entry")


class Logbook(Generic[Entry]):
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None, kind: type[Entry]) -> None:
        self._path = path
        self._decoder = json.Decoder(kind)

    def read(self) -> Iterator[Entry]:
        if self._path is None or not self._path.exists():
            return
        with self._path.open("r+b") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    # Cut short by the kill, so it was never acted on.
                    file.truncate(file.tell() - len(line))
                    return
                yield self._decoder.decode(line)

    def write(self, entry: Entry) -> None:
        if self._path:
            with self._path.open("ab") as file:
                file.write(json.encode(entry) + b"\n")
