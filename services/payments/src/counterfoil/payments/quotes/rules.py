"""What may be offered, what is quoted, and when a quote may be used."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from counterfoil.common.chart import currency_of, type_of
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.commands import PLACE_HOLD, RELEASE_HOLD, PlaceHold, ReleaseHold
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.money import decimals_of, format_amount, parse_amount, parse_signed
from counterfoil.payments import chart
from counterfoil.payments.payments import moves
from counterfoil.payments.payments.model import Order
from counterfoil.payments.payments.requests import PaymentRequest
from counterfoil.payments.payments.rules import check_customer
from counterfoil.payments.quotes import pricing
from counterfoil.payments.quotes.model import (
    Corridor,
    CorridorRequest,
    FeeRule,
    Quote,
    QuoteRequest,
    Rate,
    RateRequest,
)


def corridor(id: str, asked: CorridorRequest, actor: str, known: Mapping[str, int]) -> Corridor:
    source, destination = asked.source_currency, asked.destination_currency
    places = decimals_of(source, known)
    decimals_of(destination, known)
    fees = []
    for fee in asked.fees:
        if (type_of(fee.account), currency_of(fee.account)) != ("revenue", source):
            raise Problem("invalid_request", f"{fee.account} is not a revenue account in {source}")
        fixed = format_amount(parse_signed(fee.fixed, source, places), places)
        fees.append(FeeRule(fee.account, fixed, fee.percent))
    terms = asked.rail, fees, asked.quote_seconds, asked.enabled
    return Corridor(id, source, destination, *terms, actor, datetime.now(UTC))


def rate(id: str, asked: RateRequest, actor: str, known: Mapping[str, int]) -> Rate:
    source, destination = asked.source_currency, asked.destination_currency
    if source == destination:
        raise Problem(
            "same_currency", f"a rate from {source} to itself would make or destroy money"
        )
    decimals_of(source, known)
    decimals_of(destination, known)
    if not asked.rate.strip("0."):
        raise Problem("invalid_request", "a rate must be more than zero")
    offered = pricing.less_spread(asked.rate, asked.spread_percent)
    terms = asked.rate, asked.spread_percent, offered, asked.valid_until.astimezone(UTC)
    return Rate(id, source, destination, *terms, actor, datetime.now(UTC))


def destination_of(asked: QuoteRequest) -> str:
    check_customer(asked.source, asked.destination)
    if asked.payee and not asked.destination:
        return chart.float_of(asked.payee.rail, asked.currency or currency_of(asked.source))
    if not asked.destination or asked.payee:
        raise Problem("invalid_request", "give one of destination and payee")
    if asked.currency not in (None, currency_of(asked.destination)):
        raise Problem("currency_mismatch", f"{asked.destination} is not in {asked.currency}")
    return asked.destination


def within_bank(asked: QuoteRequest, directory: Directory) -> QuoteRequest:
    """The same request with a destination in place of its payee, if that account is ours."""
    if not asked.payee:
        return asked
    currency = asked.currency or currency_of(asked.source)
    account = directory.payee(asked.payee.account, asked.payee.bank, currency)
    return asked.model_copy(update={"payee": None, "destination": account}) if account else asked


def stand_in(by_rail: Corridor) -> Corridor:
    """The terms for a payee who turns out to be ours, where no corridor is set within the bank.

    A conversion keeps the rail's fees. Any other payment is free, as it would be without a quote.
    """
    converts = by_rail.source_currency != by_rail.destination_currency
    return replace(by_rail, rail=None, fees=by_rail.fees if converts else [])


def quote(
    id: str,
    asked: QuoteRequest,
    actor: str,
    terms: tuple[Corridor | None, Rate | None],
    known: Mapping[str, int],
) -> Quote:
    """The first problem that applies is raised. None of them uses up the id."""
    (corridor, rate), now = terms, datetime.now(UTC)
    destination = destination_of(asked)
    source, delivered = currency_of(asked.source), currency_of(destination)
    places = decimals_of(source, known)
    units = parse_amount(asked.amount, source, places)
    if corridor is None or not corridor.enabled:
        way = f"by {asked.payee.rail}" if asked.payee else "within the bank"
        raise Problem("no_corridor", f"no corridor is open from {source} to {delivered} {way}")
    expires_at = now + timedelta(seconds=corridor.quote_seconds)
    if source != delivered:
        if rate is None:
            raise Problem("no_rate", f"there is no rate from {source} to {delivered}")
        if rate.valid_until <= now:
            until = f"{rate.valid_until:%Y-%m-%dT%H:%M:%SZ}"
            raise Problem("stale_rate", f"the rate from {source} to {delivered} ran out at {until}")
        expires_at = min(expires_at, rate.valid_until)
    return Quote(
        id=id,
        status="pending",
        code=None,
        detail=None,
        source=asked.source,
        destination=destination,
        amount=format_amount(units, places),
        currency=source,
        price=pricing.price(units, corridor, rate.offered if rate else None, known),
        rail=corridor.rail,
        corridor=corridor.id,
        rate=rate.id if rate else None,
        hold=moves.hold_of(id),
        payment=None,
        actor=actor,
        created_at=now,
        expires_at=expires_at,
    )


def execute(
    id: str, request: PaymentRequest, actor: str, traceparent: str, quote: Quote | None
) -> Order:
    given = request.model_dump(exclude={"id", "quote", "metadata"}, exclude_none=True)
    if given:
        raise Problem("invalid_request", f"a quote says it all; leave out {', '.join(given)}")
    metadata = request.metadata or {}
    if not moves.has_room_for_remainders(metadata):
        most = moves.MOST_OTHER_KEYS
        detail = f"with a quote, metadata has at most {most} keys, and no `remainders`"
        raise Problem("invalid_request", detail)
    if quote is None:
        raise Problem("unknown_quote", f"there is no quote {request.quote}")
    return Order(
        id=id,
        fingerprint=fingerprint("quote", quote.id, sorted(metadata.items())),
        kind="payout" if quote.rail else "internal",
        source=quote.source,
        destination=quote.destination,
        amount=quote.amount,
        metadata=metadata,
        actor=actor,
        traceparent=traceparent,
        price=quote.price,
        rail=quote.rail,
        quote=quote.id,
    )


def check_usable(quote: Quote) -> Problem | None:
    """A pending quote will do: its hold is ahead of the capture on the ledger's topic."""
    if quote.status == "expired":
        return Problem("quote_expired", f"quote {quote.id} has expired")
    if quote.status not in ("pending", "open"):
        why = f": {quote.detail}" if quote.detail else ""
        return Problem("quote_ended", f"quote {quote.id} was {quote.status}{why}")
    return None


def hold(quote: Quote, region: str, traceparent: str) -> Envelope:
    command = PlaceHold(
        id=quote.hold,
        account=quote.source,
        amount=quote.amount,
        expires_at=quote.expires_at,
        kind="quote",
        operation_id=quote.id,
    )
    return PLACE_HOLD.wrap(command, command.id, region, traceparent)


def release(quote: str, region: str, traceparent: str) -> Envelope:
    """Nobody awaits its answer. If it is lost, the hold still ends when the quote expires."""
    command = ReleaseHold(id=derive_id("quote release", quote), hold=moves.hold_of(quote))
    return RELEASE_HOLD.wrap(command, command.id, region, traceparent)
