"""The codes that any service may answer with."""

from counterfoil.client.errors.families import OutcomeUnknown, Refused


class Unavailable(OutcomeUnknown, code="unavailable"):
    """The service cannot reach its database, or another part that it needs."""


class Overloaded(OutcomeUnknown, code="overloaded"):
    """The service's queue of writes is full."""


class NotSettled(OutcomeUnknown, code="not_settled"):
    """The read model has not reached the version asked for."""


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


class NumberTaken(Refused, code="number_taken"):
    """The code's account number is one that the customers service has given to someone."""


class WrongRegion(Refused, code="wrong_region"):
    """The account is kept in another region, which the detail names."""


class ReplayFailed(Refused, code="replay_failed"):
    """The dead letter still cannot be handled."""
