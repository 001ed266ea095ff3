"""Gives an asynchronous method a blocking twin, with the same signature and docstring."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from counterfoil.client.wire import finish

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Twin:
    """Holds an asynchronous object whose session is on the blocking wire."""

    def __init__(self, original: object) -> None:
        self._original = original


def blocking(
    method: Callable[Concatenate[Any, Arguments], Awaitable[Result]],
) -> Callable[Concatenate[Any, Arguments], Result]:
    @wraps(method)
    def call(self: Twin, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(method(self._original, *args, **kwargs))

    return call


def iterating(
    method: Callable[Concatenate[Any, Arguments], AsyncGenerator[Result]],
) -> Callable[Concatenate[Any, Arguments], Iterator[Result]]:
    @wraps(method)
    def call(self: Twin, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Result]:
        return _each(method(self._original, *args, **kwargs))

    return call


def _each(items: AsyncGenerator[Result]) -> Iterator[Result]:
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())
