"""The ledger's refusals. A payment or a loan can end with one too."""

from counterfoil.client.errors.families import Refused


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
    """The account has a hold or an overdraft, or a balance and nowhere to pay it."""


class SystemAccount(Refused, code="system_account"):
    """A service depends on the account, so it cannot be closed."""


class AmbiguousFreeze(Refused, code="ambiguous_freeze"):
    """Several freezes are in force, and the request did not say which to lift."""


class UnknownFreeze(Refused, code="unknown_freeze"):
    """No freeze with that id is in force on the account."""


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


class PaymentsUnderWay(Refused, code="payments_under_way"):
    """An account is not closed, nor its holder erased, until its payments have ended."""
