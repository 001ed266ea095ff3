from collections.abc import Iterable, Mapping
from datetime import UTC

from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.commands import CaptureHold, PlaceHold, ReleaseHold
from counterfoil.common.money import canonical
from counterfoil.ledger.journals.drafts import options, parse_lines, read_entries
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Capture, Doomed, Line, Release, Reservation


def reservation(
    id: str, request: PlaceHold, origin: Origin, known: Mapping[str, int]
) -> Reservation | Doomed:
    account, version = request.account, request.expected_version
    expires_at = request.expires_at.astimezone(UTC) if request.expires_at else None
    metadata = request.metadata or {}
    meaning = fingerprint(
        *("hold", account, canonical(request.amount), expires_at),
        *(request.kind, request.operation_id, sorted(metadata.items()), version),
    )
    lines = parse_lines([(account, True, request.amount)], known)
    if isinstance(lines, Problem):
        return Doomed(id, meaning, origin, request.operation_id, lines)
    return Reservation(
        id=id,
        fingerprint=meaning,
        origin=origin,
        operation_id=request.operation_id,
        account=account,
        amount=lines[0][2],
        expects=[] if version is None else [(account, version)],
        expires_at=expires_at,
        kind=request.kind or "hold",
        metadata=metadata,
    )


def capture(
    id: str, request: CaptureHold, origin: Origin, known: Mapping[str, int]
) -> Capture | Doomed:
    if [request.credit, request.debit, request.entries].count(None) != 2:
        raise Problem("invalid_request", "give one of credit, debit and entries")
    force = origin.admit_force(request.force)
    written, expects = read_entries(request.entries or [])
    whole: list[Line] = []
    if other := request.credit or request.debit:
        if request.amount:
            written = [(other, bool(request.debit), request.amount)]
        else:
            whole = [(other, bool(request.debit), 0)]
    amount = canonical(request.amount) if request.amount else None
    entries = [(account, debit, canonical(text)) for account, debit, text in written]
    meaning = fingerprint(
        *("capture", request.hold, whole or entries, amount),
        *(request.kind, request.operation_id, options(request, expects)),
    )
    lines = whole or parse_lines(written, known)
    if isinstance(lines, Problem):
        return Doomed(id, meaning, origin, request.operation_id, lines)
    return Capture(
        id=id,
        fingerprint=meaning,
        origin=origin,
        operation_id=request.operation_id,
        hold=request.hold,
        lines=lines,
        expects=expects,
        amount=amount,
        kind=request.kind,
        effective_date=request.effective_date,
        metadata=request.metadata or {},
        force=force,
    )


def release(id: str, request: ReleaseHold, origin: Origin, known: Mapping[str, int]) -> Release:
    return Release(
        id, fingerprint("release", request.hold), origin, request.operation_id, request.hold
    )


def accounts_of(request: CaptureHold) -> Iterable[str]:
    entries = (entry.account for entry in request.entries or ())
    return filter(None, (request.credit, request.debit, *entries))
