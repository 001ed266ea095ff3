"""Times calls of the typed client, and names each after its method and what it was given."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from counterfoil.cli.bench.results import Timing
from counterfoil.cli.failure import Failure
from counterfoil.client import Client
from counterfoil.client.answers import (
    AccountResult,
    CustomerAccount,
    File,
    JournalResult,
    PaymentResult,
    Quote,
    Resumed,
)
from counterfoil.common.messages.customers import Loan
from counterfoil.common.messages.payments import Payment

Answer = TypeVar("Answer")
Call = partial[Any]
# Takes `large`, does any set-up off the clock, and gives the call to time.
Case = Callable[[bool], Call]

PAGE = 100
# The titles of the groups that several modules add to.
ONE_READ = "one record, or a list's first page"
ONE_WRITE = "one write"
SEARCH = "a search that few match, and one that many do"
ITEMS = "one item or two entries, and a thousand"
WHOLE = "the whole books"

_MOST_SAMPLES, _FEWEST_SAMPLES, _SECONDS_A_CASE = 15, 3, 0.4
_UNDONE = {"refused", "failed", "pending", "needs_attention"}
_A_WORD = re.compile(r"[a-z][a-z_-]+(053)?")


class Watch:
    """A group's title says what its calls act on: the small thing, and then the large."""

    def __init__(self, bank: Client, timings: list[Timing]) -> None:
        self._names = {id(routes): name for name, routes in vars(bank).items()}
        self._timings = timings

    def compare(self, group: str, *cases: Case) -> None:
        for case in cases:
            self._sample(group, [partial(case, False), partial(case, True)])

    def time(self, group: str, *set_ups: Callable[[], Call]) -> None:
        for set_up in set_ups:
            self._sample(group, [set_up])

    def once(self, group: str, call: partial[Answer]) -> Answer:
        answer, took, own = _timed(call)
        self._timings.append(Timing(self._name(call), group, took, caller_ms=own))
        return answer

    def _sample(self, group: str, set_ups: list[Callable[[], Call]]) -> None:
        """The sizes take turns, so that a slow moment falls on both."""
        times: list[list[float]] = [[] for _ in set_ups]
        owns: list[float] = []
        deadline = time.perf_counter() + _SECONDS_A_CASE
        while len(owns) < (_MOST_SAMPLES if time.perf_counter() < deadline else _FEWEST_SAMPLES):
            for set_up, its in zip(set_ups, times, strict=True):
                _, took, own = _timed(call := set_up())
                its.append(took)
            owns.append(own)
        timing = Timing(self._name(call), group, *(round(statistics.median(ms), 2) for ms in times))
        self._timings.append(replace(timing, caller_ms=round(statistics.median(owns), 2)))

    def _name(self, call: Call) -> str:
        """Such as `statements.download(csv, from_date)`. Ids and amounts are left out."""
        method: Any = call.func
        words = [value for value in call.args if _is_word(value)]
        words += [f"{k}={v}" if _is_word(v) else k for k, v in call.keywords.items()]
        return f"{self._names[id(method.__self__)]}.{method.__name__}({', '.join(words)})"


def _timed(call: partial[Answer]) -> tuple[Answer, float, float]:
    """Its answer, its milliseconds, and the caller's own milliseconds of CPU among those."""
    began, used = time.perf_counter(), time.thread_time()
    answer = call()
    if isinstance(answer, Iterator):
        _read(answer)
    took, own = time.perf_counter() - began, time.thread_time() - used
    for each in answer if isinstance(answer, list) else [answer]:
        if _is_undone(each):
            raise Failure(f"A call that the benchmark timed did not succeed: {each}")
    return answer, round(took * 1000, 2), round(own * 1000, 2)


def _is_undone(answer: Any) -> bool:
    """The client raises for most refusals. These answers only say so."""
    match answer:
        case Resumed():
            return not answer.replayed
        case File():
            return answer.counts.completed != answer.lines
        case Payment(code="cancelled"):
            return False
    can_fail = AccountResult | JournalResult | PaymentResult | Payment | Quote | Loan
    return isinstance(answer, can_fail | CustomerAccount) and answer.status in _UNDONE


def _read(items: Iterator[object]) -> None:
    """The first page of a list, or the whole of a download."""
    first = next(items, None)
    for _ in items if isinstance(first, bytes) else islice(items, PAGE - 1):
        pass


def _is_word(value: object) -> bool:
    return isinstance(value, str) and bool(_A_WORD.fullmatch(value))
