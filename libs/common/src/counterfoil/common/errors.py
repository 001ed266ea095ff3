"""The one exception that callers are meant to see. In a batch it travels as a value."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar, TypeVarTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

In = TypeVar("In")
Out = TypeVar("Out")
Arguments = TypeVarTuple("Arguments")


class Problem(Exception):
    """A stable `code` for programs and a `detail` for people."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


def attempt(check: Callable[[*Arguments], Out], *arguments: *Arguments) -> Out | Problem:
    try:
        return check(*arguments)
    except Problem as problem:
        # Its traceback would hold the whole batch in a reference cycle.
        return problem.with_traceback(None)


def or_raise(result: Out | Problem) -> Out:
    if isinstance(result, Problem):
        raise result
    return result


async def apply_to_valid(
    items: Sequence[In | Problem], apply: Callable[[list[In]], Awaitable[list[Out | Problem]]]
) -> list[Out | Problem]:
    """Pass on the items that are not problems, and put each result in its item's place."""
    valid = [item for item in items if not isinstance(item, Problem)]
    results = await apply(valid)
    if len(valid) == len(items):
        return results
    remaining = iter(results)
    return [item if isinstance(item, Problem) else next(remaining) for item in items]


def describe(errors: list[ErrorDetails]) -> str:
    """Name the first few faulty fields. Values are left out: they may be huge, or personal."""
    shown = [_describe(error) for error in errors[:5]]
    if len(errors) > len(shown):
        shown.append(f"and {len(errors) - len(shown)} more")
    return "; ".join(shown)


def invalid(error: ValidationError) -> Problem:
    errors = error.errors(include_url=False, include_input=False, include_context=False)
    code = "malformed_json" if errors[0]["type"] == "json_invalid" else "invalid_request"
    return Problem(code, describe(errors))


def _describe(error: ErrorDetails) -> str:
    place = ".".join(ascii(str(part)[:60])[1:-1] for part in error["loc"])
    message = "unknown field" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{place}: {message}" if place else message
