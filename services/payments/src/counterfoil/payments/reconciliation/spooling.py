"""Reads a file of statements into rows for COPY, on disk. It touches no database."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from hashlib import blake2b
from pathlib import Path

from counterfoil.common.errors import Problem
from counterfoil.common.money import decimals_of, parse_signed
from counterfoil.payments.reconciliation.model import MAX_STATEMENTS
from counterfoil.payments.reconciliation.references import as_array, digest, key_of, keys_of
from counterfoil.payments.statements import reading
from counterfoil.payments.statements.model import Detail, Entry, Profile, Statement

COLUMNS = (
    "statement integer, line integer, place integer, day date, currency text, amount numeric, "
    "keys bigint[], batch bigint, reference text, counterparty text, remittance text, "
    "total numeric, bank_key bigint, digest bigint, line_keys bigint[]"
)
_LONGEST_TEXT = 500


@dataclass
class Tally:
    """What a statement's lines come to."""

    content: blake2b = field(default_factory=lambda: blake2b(digest_size=16))
    first_day: date = date.max
    last_day: date = date.min
    lines: int = 0


def spool(
    source: Path, to: Path, profile: Profile | None, currency: str | None, known: Mapping[str, int]
) -> list[tuple[Statement, Tally]]:
    statements, tallies = list[tuple[Statement, Tally]](), defaultdict[int, Tally](Tally)
    with source.open("rb") as file, to.open("w", encoding="utf-8", errors="replace") as out:
        writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_MINIMAL)
        for each in reading.read(file, profile, currency):
            if isinstance(each, Entry):
                writer.writerows(_rows(each, tallies[each.statement], known))
                continue
            statements.append((each, tallies[each.index]))
            if len(statements) > MAX_STATEMENTS:
                raise Problem("too_large", f"a file has at most {MAX_STATEMENTS:,} statements")
    return statements


def _rows(entry: Entry, tally: Tally, known: Mapping[str, int]) -> Iterator[tuple[object, ...]]:
    currency, decimals = entry.currency, decimals_of(entry.currency, known)
    total = parse_signed(entry.amount, currency, decimals)
    said = digest(f"{entry.bank_reference} {entry.references} {entry.remittance}")
    tally.content.update(f"{entry.booked} {total} {currency} {said};".encode())
    tally.first_day = min(tally.first_day, entry.booked)
    tally.last_day = max(tally.last_day, entry.booked)
    tally.lines += 1
    if not total and not entry.details:
        return
    shared = keys_of((entry.bank_reference, *entry.references), entry.remittance)
    whole: tuple[object, ...] = (total, key_of(entry.bank_reference), said, as_array(shared))
    batch = digest(tally.content.hexdigest()) if entry.details else None
    parts: tuple[Detail | Entry, ...] = entry.details or (entry,)
    for part in parts:
        keys = shared if part is entry else shared | keys_of(part.references, part.remittance)
        if units := parse_signed(part.amount, currency, decimals):
            yield (
                *(entry.statement, tally.lines, entry.line, entry.booked, currency, units),
                *(as_array(keys), batch),
                storable(next(iter(part.references or entry.references), entry.bank_reference)),
                storable(part.counterparty or entry.counterparty),
                storable(part.remittance or entry.remittance),
                *whole,
            )
            whole = (None,) * len(whole)


def storable(text: str | None) -> str | None:
    return " ".join(text[:_LONGEST_TEXT].replace("\x00", " ").split()) or None if text else None
