"""Reads a file of statements into rows for COPY, on disk. It touches no database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from hashlib import blake2b
from pathlib import Path

from counterfoil.common.database import literal
from counterfoil.common.errors import Problem
from counterfoil.common.money import decimals_of, parse_signed
from counterfoil.payments.reconciliation.model import MAX_STATEMENTS
from counterfoil.payments.reconciliation.references import digest, key_of, keys_of
from counterfoil.payments.statements import reading
from counterfoil.payments.statements.model import Detail, Entry, Profile, Statement

COLUMNS = (
    "statement integer, line integer, place integer, day date, currency text, amount numeric, "
    "keys bigint[], batch bigint, reference text, counterparty text, remittance text, "
    "total numeric, bank_key bigint, digest bigint, line_keys bigint[]"
)
_LONGEST_TEXT, _READ_AHEAD = 500, 200


@dataclass
class Spooled:
    """What a statement's lines come to."""

    content: blake2b = field(default_factory=lambda: blake2b(digest_size=16))
    earliest: date = date.max
    lines: int = 0


def spool(
    source: Path, to: Path, profile: Profile | None, currency: str | None, known: Mapping[str, int]
) -> list[tuple[Statement, Spooled]]:
    statements, so_far = list[tuple[Statement, Spooled]](), defaultdict[int, Spooled](Spooled)
    with source.open("rb") as file, to.open("w", encoding="utf-8", errors="replace") as out:
        for each in _read_ahead(reading.read(file, profile, currency)):
            if isinstance(each, Entry):
                out.writelines(map(_as_text, _rows(each, so_far[each.statement], known)))
                continue
            statements.append((each, so_far[each.index]))
            if len(statements) > MAX_STATEMENTS:
                raise Problem("too_large", f"a file has at most {MAX_STATEMENTS:,} statements")
    return statements


def _read_ahead(items: Iterator[Entry | Statement]) -> Iterator[Entry | Statement]:
    """Reading many and then writing many is quicker than taking turns, for the CPU's caches."""
    some: list[Entry | Statement] = []
    for item in items:
        some.append(item)
        if len(some) == _READ_AHEAD or (
            isinstance(item, Entry) and len(item.details) > _READ_AHEAD
        ):
            yield from some
            some.clear()
    yield from some


def _as_text(row: tuple[object, ...]) -> str:
    """In COPY's text format, with nothing for NULL. What is `storable` has no tab or line break."""
    cells = ["" if cell is None else str(cell) for cell in row]
    return "\t".join(cells).replace("\\", "\\\\") + "\n"


def _rows(entry: Entry, spooled: Spooled, known: Mapping[str, int]) -> list[tuple[object, ...]]:
    currency, decimals = entry.currency, decimals_of(entry.currency, known)
    total, day = parse_signed(entry.amount, currency, decimals), entry.booked.isoformat()
    said = digest(
        f"{entry.bank_reference} {entry.references} {entry.counterparty} {entry.remittance}"
    )
    spooled.content.update(f"{day} {total} {currency} {said};".encode())
    spooled.earliest = min(spooled.earliest, entry.booked)
    spooled.lines += 1
    where = entry.statement, spooled.lines, entry.line, day, currency
    shared = keys_of((entry.bank_reference, *entry.references), entry.remittance)
    whole: tuple[object, ...] = (total, key_of(entry.bank_reference), said)
    if not entry.details:
        row = (*where, total, literal([*shared]), None, *_shown(entry, entry), *whole, None)
        return [row] if total else []
    rows, batch, whole = [], digest(spooled.content.hexdigest()), (*whole, literal([*shared]))
    for part in entry.details:
        if units := parse_signed(part.amount, currency, decimals):
            keys = literal([*shared | keys_of(part.references, part.remittance)])
            rows.append((*where, units, keys, batch, *_shown(part, entry), *whole))
            whole = (None,) * len(whole)
    return rows


def _shown(part: Detail | Entry, entry: Entry) -> tuple[str | None, ...]:
    references = part.references or entry.references
    return (
        storable(references[0] if references else entry.bank_reference),
        storable(part.counterparty or entry.counterparty),
        storable(part.remittance or entry.remittance),
    )


def storable(text: str | None) -> str | None:
    if text and not text.isprintable():
        text = " ".join(text.replace("\x00", " ").split())
    return text[:_LONGEST_TEXT] if text else None
