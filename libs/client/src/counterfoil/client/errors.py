"""One exception for each problem code, in two families that a caller must tell apart.

`Refused` means that the request did nothing. `OutcomeUnknown` means that a write may or may not
have happened: send it again with the same id, never with a new one.
"""

from typing import ClassVar


class CounterfoilError(Exception):
    """`id` is the write's id, and `ids` are those of a batch's items, in order."""

    code: str = ""
    # Which one was being called.
    service: str | None = None
    by_code: ClassVar[dict[str, type["CounterfoilError"]]] = {}

    def __init__(
        self,
        detail: str,
        *,
        status: int | None = None,
        id: str | None = None,
        ids: tuple[str, ...] = (),
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.id = id
        self.ids = ids

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code:
            cls.code = code
            cls.by_code[code] = cls

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}" if self.code else self.detail


class Refused(CounterfoilError):
    """The request did nothing. Raised as itself for a code that this client does not know."""


class OutcomeUnknown(CounterfoilError):
    """No decision came. Resume a write by making the same call with `id=error.id`."""

    def __str__(self) -> str:
        advice = f" (to resume, send it again with the id {self.id})" if self.id else ""
        return super().__str__() + advice


def error_for(
    code: str, detail: str, *, status: int | None = None, id: str | None = None
) -> CounterfoilError:
    """The exception for a code, such as that of a failed payment or of a batch's item."""
    family = OutcomeUnknown if status and status >= 500 else Refused
    error = CounterfoilError.by_code.get(code, family)(detail, status=status, id=id)
    error.code = code
    return error


class ConnectionFailed(OutcomeUnknown):
    """The connection could not be made, was lost, or timed out."""


class UnreadableAnswer(OutcomeUnknown):
    """What answered was not the service, or not a version of it that this client can read."""


class NeedsAttention(OutcomeUnknown):
    """A payment in a batch waits for a person. Never make it again with a new id."""


class UnreadableEvent(CounterfoilError):
    """A record on an event topic is not a valid event."""


class NotConfigured(CounterfoilError):
    """The client was given no URL for the service."""


class Unavailable(OutcomeUnknown, code="unavailable"):
    """The service cannot reach its database, or another part that it needs."""


class Overloaded(OutcomeUnknown, code="overloaded"):
    """The service's queue of writes is full."""


class NotSettled(OutcomeUnknown, code="not_settled"):
    """The read model has not reached the version asked for."""


class HeadroomUnknown(OutcomeUnknown, code="headroom_unknown"):
    """The read model gave no reading that is fresh enough to lend on."""


class InternalError(OutcomeUnknown, code="internal_error"):
    """A fault in the service. Its log has the cause."""


class Unauthorized(Refused, code="unauthorized"):
    """The token is missing, expired or not valid."""


class Forbidden(Refused, code="forbidden"):
    """The token lacks the scope."""


class NotFound(Refused, code="not_found"):
    """There is no such thing."""


class MethodNotAllowed(Refused, code="method_not_allowed"):
    """The path does not take that method."""


class TooLarge(Refused, code="too_large"):
    """The body is over the route's limit."""


class MalformedJson(Refused, code="malformed_json"):
    """The body is not JSON."""


class InvalidRequest(Refused, code="invalid_request"):
    """A field or parameter is missing, unknown or of the wrong form."""


class CustomerActive(Refused, code="customer_active"):
    """The customer cannot be erased while an account or a loan of theirs is not closed."""


class CustomerErased(Refused, code="customer_erased"):
    """The customer's personal data was erased, and nothing more can be done for them."""


class InvalidCursor(Refused, code="invalid_cursor"):
    """The cursor is not one that this list gave."""


class IdRequired(Refused, code="id_required"):
    """The write has no id."""


class ReservedId(Refused, code="reserved_id"):
    """The id is a UUIDv8, which only the services mint."""


class IdConflict(Refused, code="id_conflict"):
    """The id, or the code, was already used with other content."""


class VersionConflict(Refused, code="version_conflict"):
    """The account or customer is not at the version expected."""


class InvalidAmount(Refused, code="invalid_amount"):
    """An amount is zero, too large, or has too many decimals."""


class TooFewEntries(Refused, code="too_few_entries"):
    """A journal needs two entries or more."""


class Unbalanced(Refused, code="unbalanced"):
    """Debits and credits differ in some currency."""


class Voided(Refused, code="voided"):
    """The id was voided before it was used."""


class UnknownAccount(Refused, code="unknown_account"):
    """A write named an account that does not exist."""


class UnknownAsset(Refused, code="unknown_asset"):
    """The currency is neither in ISO 4217 nor registered."""


class UnknownJournal(Refused, code="unknown_journal"):
    """There is no such journal to reverse."""


class UnknownHold(Refused, code="unknown_hold"):
    """There is no such hold to capture or release."""


class NotOwner(Refused, code="not_owner"):
    """The journal or hold belongs to another service."""


class AlreadyReversed(Refused, code="already_reversed"):
    """A journal is reversed once at most."""


class BalanceTooLarge(Refused, code="balance_too_large"):
    """A balance would reach 10^78 minor units."""


class InsufficientFunds(Refused, code="insufficient_funds"):
    """An account would go under its floor, holds counted."""


class AccountFrozen(Refused, code="account_frozen"):
    """The account is frozen against this movement."""


class AccountClosed(Refused, code="account_closed"):
    """The account is closed."""


class AccountNotEmpty(Refused, code="account_not_empty"):
    """An account with a balance or a hold cannot be closed."""


class HoldEnded(Refused, code="hold_ended"):
    """The hold was already captured or released."""


class HoldExpired(Refused, code="hold_expired"):
    """The hold's time ran out."""


class ExceedsHold(Refused, code="exceeds_hold"):
    """The capture is for more than was held."""


class InvalidCapture(Refused, code="invalid_capture"):
    """The capture does not fit the hold."""


class MemberIdUsed(Refused, code="member_id_used"):
    """A journal in an atomic batch has an id that is already used."""


class NotIsoCurrency(Refused, code="not_iso_currency"):
    """camt.053 can state only the currencies of ISO 4217."""


class NotCustomerAccount(Refused, code="not_customer_account"):
    """A payment moves money only between customers' accounts."""


class SameAccount(Refused, code="same_account"):
    """A payment's source is its destination."""


class WrongRegion(Refused, code="wrong_region"):
    """The account is kept in another region, which the detail names."""


class CurrencyMismatch(Refused, code="currency_mismatch"):
    """A payment's accounts are in different currencies."""


class UnknownRail(Refused, code="unknown_rail"):
    """No rail of that name is set up."""


class NoCorridor(Refused, code="no_corridor"):
    """No corridor is open for these currencies and this rail."""


class NoRate(Refused, code="no_rate"):
    """There is no rate in this direction."""


class StaleRate(Refused, code="stale_rate"):
    """The newest rate's validity has run out."""


class SameCurrency(Refused, code="same_currency"):
    """A rate is between two different currencies."""


class AmountTooSmall(Refused, code="amount_too_small"):
    """Nothing would be delivered after fees and rounding."""


class UnknownQuote(Refused, code="unknown_quote"):
    """There is no such quote to execute."""


class QuoteExpired(Refused, code="quote_expired"):
    """The quote's time ran out."""


class QuoteEnded(Refused, code="quote_ended"):
    """The quote was already used, released or refused."""


class NotRefundable(Refused, code="not_refundable"):
    """The payment's kind or status allows no refund."""


class ExceedsRefundable(Refused, code="exceeds_refundable"):
    """The refund is for more than is left."""


class TooLate(Refused, code="too_late"):
    """The payment has left or ended, and cannot be cancelled."""


class NotResolvable(Refused, code="not_resolvable"):
    """The payment does not need attention, or not of that kind."""


class InvalidFile(Refused, code="invalid_file"):
    """A payment file has a defect, and nothing in it was paid."""


class WrongCount(Refused, code="wrong_count"):
    """A file does not hold the number of payments that it states."""


class WrongControlSum(Refused, code="wrong_control_sum"):
    """A file's amounts do not add up to the sum that it states."""


class MalformedXml(Refused, code="malformed_xml"):
    """The file is not well-formed XML."""


class UnknownFormat(Refused, code="unknown_format"):
    """The file is not of a kind that can be read here."""


class InvalidMessage(Refused, code="invalid_message"):
    """An ISO 20022 message breaks the rules of its kind."""


class RailRejected(Refused, code="rail_rejected"):
    """The other side refused the payment. `detail` has its reason code."""


class FloatUnavailable(Refused, code="float_unavailable"):
    """The rail's float account cannot cover the payout."""


class Cancelled(Refused, code="cancelled"):
    """The payment was cancelled before it left."""


class NumbersExhausted(Refused, code="numbers_exhausted"):
    """The sort code has no account numbers left."""


class ReplayFailed(Refused, code="replay_failed"):
    """The dead letter still cannot be handled."""


class TargetNotAllowed(Refused, code="target_not_allowed"):
    """Outside the sandbox, a webhook goes over https and to a public address."""


class TooManyEndpoints(Refused, code="too_many_endpoints"):
    """As many webhook endpoints are enabled as may be."""


class NotSandbox(Refused, code="not_sandbox"):
    """The business day can be moved only in a sandbox."""


class DayEnded(Refused, code="day_ended"):
    """A rate cannot start before the business day."""


class UnknownProduct(Refused, code="unknown_product"):
    """There is no product with that code."""


class WrongProduct(Refused, code="wrong_product"):
    """The product's kind does not suit the account, or the currency has its reserve already."""


class PeriodClosed(Refused, code="period_closed"):
    """The effective date is in a closed period."""


class DayNotFinished(Refused, code="day_not_finished"):
    """A day can be closed only when its run is complete."""


class AlreadyClosed(Refused, code="already_closed"):
    """The books are closed through that day already."""


class NotClosed(Refused, code="not_closed"):
    """The day to reopen is not in a closed period."""


class SamePerson(Refused, code="same_person"):
    """A proposal is decided by someone other than its proposer."""


class NotProposer(Refused, code="not_proposer"):
    """Only its proposer may withdraw a proposal."""


class AlreadyDecided(Refused, code="already_decided"):
    """The proposal is no longer pending."""


class ExceedsHeadroom(Refused, code="exceeds_headroom"):
    """The loan is for more than is left to lend."""


class NotBorrowersAccount(Refused, code="not_borrowers_account"):
    """A loan is paid into an open account of the borrower's."""


class ExceedsLoan(Refused, code="exceeds_loan"):
    """The repayment is for more than is owed."""


class InvalidStatement(Refused, code="invalid_statement"):
    """The file cannot be read as a bank statement."""


class UnknownBankAccount(Refused, code="unknown_bank_account"):
    """The statement's float account cannot be told from the file."""


class WrongAccount(Refused, code="wrong_account"):
    """The statement or identifier belongs to another account."""


class StatementOverlapped(Refused, code="statement_overlapped"):
    """A later statement shares this one's lines, so it cannot be withdrawn yet."""


class UnknownItem(Refused, code="unknown_item"):
    """The account has no item with that number."""


class AlreadyMatched(Refused, code="already_matched"):
    """An item is in a match already."""


class WrongJournal(Refused, code="wrong_journal"):
    """The journal does not make up the break's difference."""


class BreakEnded(Refused, code="break_ended"):
    """The break was already cleared or resolved."""
