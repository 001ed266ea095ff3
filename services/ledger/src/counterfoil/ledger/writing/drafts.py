"""Which function drafts each request, and which accounts a request or a draft names."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from counterfoil.common.chart import currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Strict
from counterfoil.common.messages import commands
from counterfoil.ledger.accounts import controls
from counterfoil.ledger.holds import drafts as holds
from counterfoil.ledger.journals import drafts as journals
from counterfoil.ledger.model import Origin
from counterfoil.ledger.writing.model import Doomed, Draft


def draft(id: str, request: Strict, origin: Origin, known: Mapping[str, int]) -> Draft:
    """Raises if the request is invalid whatever the books hold. That does not use up its id."""
    return _KINDS[type(request)][0](id, request, origin, known)


def currencies(requests: Iterable[Strict]) -> set[str]:
    return {currency_of(code) for request in requests for code in _KINDS[type(request)][1](request)}


def _void(id: str, request: commands.VoidId, origin: Origin, known: Mapping[str, int]) -> Draft:
    voided = Problem("voided", f"{id} was voided before it was used")
    return Doomed(id, None, origin, request.operation_id, voided)


def _no_account(request: Strict) -> Iterable[str]:
    return ()


def _its_account(request: commands.HoldRequest | commands.AccountCommand) -> Iterable[str]:
    return (request.account,)


# How to draft it, and the accounts whose decimals that needs.
_Kind = tuple[
    Callable[[str, Any, Origin, Mapping[str, int]], Draft], Callable[[Any], Iterable[str]]
]
_KINDS: dict[type, _Kind] = {
    commands.TransferRequest: (journals.transfer, journals.accounts_of),
    commands.PostTransfer: (journals.transfer, journals.accounts_of),
    commands.JournalRequest: (journals.journal, journals.accounts_of),
    commands.PostJournal: (journals.journal, journals.accounts_of),
    commands.PostBatch: (journals.atomic, journals.accounts_of_members),
    commands.ReverseJournal: (journals.reversal, _no_account),
    commands.PlaceHold: (holds.reservation, _its_account),
    commands.CaptureHold: (holds.capture, holds.accounts_of),
    commands.ReleaseHold: (holds.release, _no_account),
    commands.FreezeAccount: (controls.draft, _its_account),
    commands.UnfreezeAccount: (controls.draft, _its_account),
    commands.CloseAccount: (controls.draft, _its_account),
    commands.SetFloor: (controls.draft, _its_account),
    commands.VoidId: (_void, _no_account),
}
