"""The forms that any answer takes: one thing, a list that may be long, or a file."""

import codecs
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from counterfoil.cli.tables import blocks, printable

Thing = TypeVar("Thing")


def show(thing: Thing, view: Callable[[Thing], None], as_json: bool) -> None:
    if as_json:
        print_json(thing)
    else:
        view(thing)


def print_json(thing: object) -> None:
    """In ASCII, so that it is the same in any locale, and harmless on a terminal."""
    from msgspec.json import encode

    print(json.dumps(json.loads(encode(thing)), indent=2))


def show_list(
    things: Iterator[Thing], view: Callable[[Iterable[Thing]], None], limit: int, as_json: bool
) -> None:
    """The first `limit`, or all if that is zero, saying whether there are more."""
    # Asks for the first page before anything is printed, so that a refusal prints nothing.
    things = chain(list(islice(things, 1)), things)
    shown = islice(things, limit or None)
    if as_json:
        print_items({}, shown)
        print(f', "more": {json.dumps(next(things, None) is not None)}}}')
        return
    view(shown)
    if next(things, None) is not None:
        print(f"These are the first {limit:,}. For all, pass --limit 0.", file=sys.stderr)


def print_items(heading: dict[str, object], items: Iterable[object]) -> None:
    """A JSON object, left open, whose `items` are written as they come."""
    from msgspec.json import encode, format

    def line(item: object) -> str:
        text = format(encode(item), indent=0).decode()
        # The standard library is several times slower, but it escapes all that is not plain ASCII.
        return text if text.isascii() and text.isprintable() else json.dumps(json.loads(text))

    print(json.dumps(heading | {"items": []}).removesuffix("]}"), end="")
    for at, block in enumerate(blocks(map(line, items))):
        print("," if at else "", ",\n  ".join(block), sep="\n  ", end="")
    print("\n]", end="")


def show_file(chunks: Iterator[bytes]) -> None:
    """Byte for byte, except to a terminal, which must not obey what is in it."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(chunks)
        return
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        sys.stdout.write("\n".join(printable(line.rstrip("\r")) for line in text.split("\n")))
