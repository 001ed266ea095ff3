"""One client's median time for a request, often on a small input and on a large one."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import httpx

from counterfoil.cli.bench.results import Timing
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target

# A path, and a body if it is a write.
Request = tuple[str, dict[str, Any] | None]
# Takes `large`, does any set-up, and gives the request to time.
Case = Callable[[bool], Request]

_MOST_SAMPLES, _FEWEST_SAMPLES, _SECONDS_A_CASE = 40, 2, 0.5


def medians(*set_ups: Callable[[], Callable[[], object]]) -> list[float]:
    """Milliseconds for what each set-up gives. They take turns, so a slow moment falls on all."""
    times: list[list[float]] = [[] for _ in set_ups]
    deadline = time.perf_counter() + _SECONDS_A_CASE
    while len(times[0]) < (_MOST_SAMPLES if time.perf_counter() < deadline else _FEWEST_SAMPLES):
        for set_up, its in zip(set_ups, times, strict=True):
            timed = set_up()
            began = time.perf_counter()
            timed()
            its.append((time.perf_counter() - began) * 1000)
    return [round(statistics.median(its), 2) for its in times]


class Stopwatch(httpx.Client):
    """An answer is a failure if it has the word of any status in `failures`."""

    def __init__(self, target: Target, service: str, *failures: str) -> None:
        headers = {"Authorization": f"Bearer {target.token}", "Prefer": "wait=60"}
        super().__init__(
            base_url=target.urls[service], headers=headers, timeout=90, trust_env=False
        )
        self._failures = [f'"status":"{status}"'.encode() for status in failures]

    def ask(self, path: str, body: dict[str, Any] | None = None) -> httpx.Response:
        response = self.request("GET" if body is None else "POST", path, json=body)
        if response.is_error or any(failure in response.content for failure in self._failures):
            raise Failure(f"{path} answered {response.status_code}: {response.text[:300]}")
        return response

    def compare(self, groups: Mapping[str, Mapping[str, Case]]) -> list[Timing]:
        return [
            Timing(name, sizes, *medians(*(self._set_up(partial(case, s)) for s in (False, True))))
            for sizes, cases in groups.items()
            for name, case in cases.items()
        ]

    def time(self, group: str, cases: Mapping[str, Callable[[], Request]]) -> list[Timing]:
        return [Timing(name, group, *medians(self._set_up(case))) for name, case in cases.items()]

    def _set_up(self, case: Callable[[], Request]) -> Callable[[], Callable[[], object]]:
        return lambda: partial(self.ask, *case())
