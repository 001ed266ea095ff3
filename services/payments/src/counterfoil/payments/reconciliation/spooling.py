"""Reads a file of statements into rows for COPY, on disk. It touches no database."""

import csv
from collections import defaultdict
from collections.abc import Mapping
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
    days: set[date] = field(default_factory=set)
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


def _rows(entry: Entry, tally: Tally, known: Mapping[str, int]) -> list[tuple[object, ...]]:
    currency, decimals = entry.currency, decimals_of(entry.currency, known)
    total, day = parse_signed(entry.amount, currency, decimals), entry.booked.isoformat()
    said = digest(
        f"{entry.bank_reference} {entry.references} {entry.counterparty} {entry.remittance}"
    )
    tally.content.update(f"{day} {total} {currency} {said};".encode())
    tally.days.add(entry.booked)
    tally.lines += 1
    where = entry.statement, tally.lines, entry.line, day, currency
    shared = keys_of((entry.bank_reference, *entry.references), entry.remittance)
    whole: tuple[object, ...] = (total, key_of(entry.bank_reference), said)
    if not entry.details:
        row = (*where, total, as_array(shared), None, *_shown(entry, entry), *whole, None)
        return [row] if total else []
    rows, batch, whole = [], digest(tally.content.hexdigest()), (*whole, as_array(shared))
    for part in entry.details:
        if units := parse_signed(part.amount, currency, decimals):
            keys = as_array(shared | keys_of(part.references, part.remittance))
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
