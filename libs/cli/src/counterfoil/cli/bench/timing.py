"""One client's median time for a request, on a small input and on a large one."""

import statistics
import time
from collections.abc import Callable, Mapping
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


class Stopwatch:
    """An answer is a failure if it has the word of any status in `failures`."""

    def __init__(self, target: Target, service: str, *failures: str) -> None:
        headers = {"Authorization": f"Bearer {target.token}", "Prefer": "wait=60"}
        self._http = httpx.Client(
            base_url=target.urls[service], headers=headers, timeout=90, trust_env=False
        )
        self._failures = [f'"status":"{status}"'.encode() for status in failures]

    def measure(self, groups: Mapping[str, Mapping[str, Case]]) -> list[Timing]:
        try:
            return [
                Timing(name, sizes, *self._medians(case))
                for sizes, cases in groups.items()
                for name, case in cases.items()
            ]
        finally:
            self._http.close()

    def send(self, path: str, body: dict[str, Any] | None) -> httpx.Response:
        response = self._http.request("GET" if body is None else "POST", path, json=body)
        if response.is_error or any(failure in response.content for failure in self._failures):
            raise Failure(f"{path} answered {response.status_code}: {response.text[:300]}")
        return response

    def _medians(self, case: Case) -> tuple[float, float]:
        """Small and large take turns, so that a slow moment falls on both."""
        times: tuple[list[float], list[float]] = ([], [])
        deadline = time.perf_counter() + _SECONDS_A_CASE
        while len(times[0]) < (
            _MOST_SAMPLES if time.perf_counter() < deadline else _FEWEST_SAMPLES
        ):
            for large in (False, True):
                request = case(large)
                began = time.perf_counter()
                self.send(*request)
                times[large].append((time.perf_counter() - began) * 1000)
        return round(statistics.median(times[0]), 2), round(statistics.median(times[1]), 2)
