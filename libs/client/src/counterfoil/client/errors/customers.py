"""The codes of customers and their loans."""

from counterfoil.client.errors.families import OutcomeUnknown, Refused


class CustomerActive(Refused, code="customer_active"):
    """The customer cannot be erased while an account or a loan of theirs is not closed."""


class CustomerErased(Refused, code="customer_erased"):
    """The customer's personal data was erased, and nothing more can be done for them."""


class NumbersExhausted(Refused, code="numbers_exhausted"):
    """The sort code has no account numbers left."""


class HeadroomUnknown(OutcomeUnknown, code="headroom_unknown"):
    """The read model gave no reading that is fresh enough to lend on."""


class ExceedsHeadroom(Refused, code="exceeds_headroom"):
    """The loan is for more than is left to lend."""


class NotBorrowersAccount(Refused, code="not_borrowers_account"):
    """A loan is paid into an open account of the borrower's."""


class ExceedsLoan(Refused, code="exceeds_loan"):
    """The repayment is for more than is owed."""
