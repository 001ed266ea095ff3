"""What may be opened, and when a second request for a code is the same request."""

from collections.abc import Mapping

from counterfoil.common.chart import currency_of, type_of
from counterfoil.common.errors import Problem
from counterfoil.common.messages.commands import OpenAccount
from counterfoil.common.messages.ledger import AccountOpened
from counterfoil.common.money import decimals_of, format_amount, format_optional, parse_signed
from counterfoil.ledger.accounts.model import Account, Opening
from counterfoil.ledger.model import Origin


def draft(request: OpenAccount, origin: Origin, known: Mapping[str, int]) -> Opening:
    currency = currency_of(request.code)
    decimals = decimals_of(currency, known)
    if request.floor is not None:
        floor = parse_signed(request.floor, currency, decimals)
    elif "floor" in request.model_fields_set:
        floor = None
    else:
        floor = 0 if type_of(request.code) in ("asset", "liability") else None
    return Opening(request.code, floor, decimals, request.metadata or {}, origin, request.product)


def check_repeat(opening: Opening, account: AccountOpened) -> Problem | None:
    if opening.metadata != account.metadata:
        return Problem("id_conflict", f"{account.code} already exists, with other metadata")
    if opening.product != account.product:
        its = f"the product {account.product}" if account.product else "no product"
        return Problem("id_conflict", f"{account.code} already exists, opened with {its}")
    if format_optional(opening.floor, opening.decimals) == account.floor:
        return None
    floor = "no floor" if account.floor is None else f"a floor of {account.floor}"
    return Problem("id_conflict", f"{account.code} already exists, opened with {floor}")


def as_opened(opened: AccountOpened) -> Account:
    """The account at version 0: the first answer, and so the answer to every replay."""
    zero = format_amount(0, opened.decimals)
    return Account(
        code=opened.code,
        currency=opened.currency,
        posted=zero,
        held=zero,
        available=zero,
        version=0,
        floor=opened.floor,
        status="open",
        metadata=opened.metadata,
        region=opened.region,
        owner=opened.owner,
        actor=opened.actor,
        opened_at=opened.opened_at,
    )
