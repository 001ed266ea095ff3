"""What any bank file holds, and what is wrong with it."""

from codecs import BOM_UTF8
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import IO, Any

from pydantic import ValidationError

from counterfoil.common.errors import Problem
from counterfoil.payments.iso20022 import inspection as messages
from counterfoil.payments.iso20022.inspection import Inspection
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.statements import reading
from counterfoil.payments.statements.model import Entry, Profile, Statement
from counterfoil.payments.statements.tally import minor_units, written

MOST_LISTED = 1000


@dataclass
class OfStatements(Inspection):
    statements: list[dict[str, Any]] = field(default_factory=list)


def inspect(source: IO[bytes], saved_profile: bytes | None = None) -> Inspection:
    """A file that cannot be read to its end gives no figures, only the problem."""
    format = reading.family(source)
    try:
        if format == "xml":
            format = ""
            document = Document(source)
            format = document.format
            source.seek(0)
            if document.kind != "camt.053":
                return messages.inspect(source)
        return _statements(source, format, _profile(saved_profile))
    except Problem as problem:
        return Inspection(format or None, problems=[problem.detail])


def _profile(saved: bytes | None) -> Profile | None:
    try:
        return None if saved is None else Profile.model_validate_json(saved.removeprefix(BOM_UTF8))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise Problem("invalid_statement", f"the profile: {where}{first['msg']}") from None


def _statements(source: IO[bytes], format: str, profile: Profile | None) -> OfStatements:
    found, unlisted = OfStatements(format), 0
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for item in reading.read(source, profile):
        if isinstance(item, Entry):
            found.entries += 1
            whole, _, fraction = item.amount.removeprefix("-").partition(".")
            units = minor_units(whole, fraction, item.currency)
            totals[item.currency][item.amount.startswith("-")] += units
            continue
        if item.currency:
            totals.setdefault(item.currency, [0, 0])
        if len(found.statements) < MOST_LISTED:
            found.statements.append(_summary(item))
        if len(found.problems) < MOST_LISTED:
            found.problems += item.problems
        else:
            unlisted += len(item.problems)
    if unlisted:
        found.problems.append(f"and {unlisted} more")
    for currency, sums in totals.items():
        credits, debits = (written(units, currency) for units in sums)
        found.totals[currency] = {"credits": credits, "debits": debits}
    return found


def _summary(statement: Statement) -> dict[str, Any]:
    return {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in asdict(statement).items()
        if name not in ("index", "format", "line", "problems")
    }
