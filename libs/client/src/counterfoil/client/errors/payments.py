"""The refusals of payments, quotes, files, webhooks and reconciliation."""

from counterfoil.client.errors.families import Refused


class NotCustomerAccount(Refused, code="not_customer_account"):
    """A payment moves money only between customers' accounts."""


class SameAccount(Refused, code="same_account"):
    """A payment's source is its destination."""


class CurrencyMismatch(Refused, code="currency_mismatch"):
    """A payment's accounts are in different currencies."""


class UnknownRail(Refused, code="unknown_rail"):
    """No rail of that name is set up."""


class PayerNameRequired(Refused, code="payer_name_required"):
    """The account that pays has no holder, and no name was given for it."""


class NoCorridor(Refused, code="no_corridor"):
    """No corridor is open for these currencies and this rail."""


class NoRate(Refused, code="no_rate"):
    """There is no rate in this direction."""


class StaleRate(Refused, code="stale_rate"):
    """The newest rate's validity has run out."""


class UnconfirmedRate(Refused, code="unconfirmed_rate"):
    """The rate moves a long way. If that is meant, set it again with `confirm`."""


class RoundTripGain(Refused, code="round_trip_gain"):
    """With the other rates in force, converting there and back would gain money."""


class CorridorClosed(Refused, code="corridor_closed"):
    """The corridor for this currency and rail is closed."""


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


class RailUnreachable(Refused, code="rail_unreachable"):
    """The payment never reached its rail, so nothing was paid. Try again with a new id."""


class FloatUnavailable(Refused, code="float_unavailable"):
    """The rail's float account cannot cover the payout."""


class Cancelled(Refused, code="cancelled"):
    """The payment was cancelled before it left."""


class TargetNotAllowed(Refused, code="target_not_allowed"):
    """Outside the sandbox, a webhook goes over https and to a public address."""


class TooManyEndpoints(Refused, code="too_many_endpoints"):
    """As many webhook endpoints are enabled as may be."""


class InvalidStatement(Refused, code="invalid_statement"):
    """The file cannot be read as a bank statement."""


class UnknownBankAccount(Refused, code="unknown_bank_account"):
    """The statement's float account cannot be told from the file."""


class WrongAccount(Refused, code="wrong_account"):
    """The statement or identifier belongs to another account."""


class AlreadyLoaded(Refused, code="already_loaded"):
    """The file is loaded under another profile or account. Withdraw that statement first."""


class StatementOverlapped(Refused, code="statement_overlapped"):
    """A later statement shares this one's lines, so it cannot be withdrawn yet."""


class UnknownItem(Refused, code="unknown_item"):
    """The account has no item with that number."""


class AlreadyMatched(Refused, code="already_matched"):
    """An item is in a match already."""


class UnknownMatch(Refused, code="unknown_match"):
    """The account has no match with that number. It may have been undone, or have given way."""


class WrongJournal(Refused, code="wrong_journal"):
    """The journal does not make up the break's difference."""


class UnknownBreak(Refused, code="unknown_break"):
    """The proposal names a break that does not exist."""


class AlreadyCorrected(Refused, code="already_corrected"):
    """Another journal or approved proposal corrects this break."""


class BreakEnded(Refused, code="break_ended"):
    """The break was already cleared or resolved."""
