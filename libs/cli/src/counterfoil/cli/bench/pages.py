"""One person's wait for each of the console's pages.

The pages are found by following links, so none is left out. Addresses that differ only in their
ids and values are one kind, and each kind is asked for with a fresh choice of them.
"""

import asyncio
import html
import random
import re
import statistics
import time
from collections import defaultdict, deque
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx

from counterfoil.cli.bench.customers import CUSTOMERS
from counterfoil.cli.bench.history import LARGE, some_day
from counterfoil.cli.bench.results import PageTiming, percentile
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target

_SAMPLES_A_ROUND, _FOLLOWED = 14, 2
_LINK = re.compile(r'(?:href|data-from)="([/?][^"#]*)')
_A_RECORD = re.compile(r"(?<=/)([0-9a-f-]{36}|[\w.%-]+\.[A-Z]{3}|[A-Z]{3})$")
# Files, and not pages.
_SKIPPED = re.compile(r"^/static/|/csv$|/statement$|/report$|\.json$")
_A_NOTICE = "service did not answer"


async def measure(rig: Rig) -> None:
    samples = _SAMPLES_A_ROUND * rig.plan.rounds
    rig.results.pages = await asyncio.to_thread(_visit, rig.target, samples)


def _visit(target: Target, samples: int) -> list[PageTiming]:
    headers = {"Authorization": f"Bearer {target.token}"}
    with httpx.Client(base_url=target.urls["readmodel"], headers=headers, trust_env=False) as http:
        http.post("/sign-in/link", headers={"X-Token": target.token or ""})
        kinds = _followed(http) | _typed(samples)
        waits: dict[str, list[float]] = defaultdict(list)
        # In turns, so that a slow moment does not fall on one page.
        for _ in range(samples):
            for kind, addresses in kinds.items():
                began = time.perf_counter()
                _get(http, random.choice(addresses))
                waits[kind].append((time.perf_counter() - began) * 1000)
    return [
        PageTiming(kind, round(statistics.median(ms), 1), round(percentile(ms, 95), 1))
        for kind, ms in sorted(waits.items())
    ]


def _followed(http: httpx.Client) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = defaultdict(list, {"/": ["/"]})
    unread = deque(["/"])
    while unread:
        page = unread.popleft()
        for link in _LINK.findall(_get(http, page)):
            address = urljoin(page, html.unescape(link))
            parts = urlsplit(address)
            names = sorted({name for name, _ in parse_qsl(parts.query)})
            kind = "?".join(filter(None, [_A_RECORD.sub("…", parts.path), "&".join(names)]))
            if not _SKIPPED.search(parts.path) and address not in kinds[kind]:
                kinds[kind].append(address)
                if len(kinds[kind]) <= _FOLLOWED:
                    unread.append(address)
    return kinds


def _typed(samples: int) -> dict[str, list[str]]:
    """What people type, and what programs ask of the read model."""

    def each(template: str) -> list[str]:
        return [
            template.format(
                account=random.choice(ACCOUNTS),
                day=some_day(),
                number=random.randrange(1, CUSTOMERS),
                id=new_id(),
            )
            for _ in range(samples)
        ]

    templates = {
        "Search: a name": "/search?q=customer+{number}",
        "Search: a payment's reference": "/search?q=PAY-{number:06}",
        "Search: an account's code": "/search?q={account}",
        "Search: an id that is not there": "/search?q={id}",
        "The largest account": f"/accounts/{LARGE}",
        "The largest account, from a day": f"/accounts/{LARGE}?from={{day}}",
        "Journals of the largest account": f"/journals?account={LARGE}",
        "Journals of one day": "/journals?from={day}&to={day}",
        "Journals of a rare amount": "/journals?min={number}000.01&max={number}000.01&currency=EUR",
        "Trial balance on a day": "/reports/trial-balance?on={day}",
        "Audit trail of nobody": "/audit?actor={id}",
        "/v1/book": "/v1/book",
        "/v1/balances/…": "/v1/balances/{account}",
        "/v1/trend": "/v1/trend?currency=EUR&span=month",
        "/v1/activity": "/v1/activity",
    }
    return {kind: each(template) for kind, template in templates.items()}


def _get(http: httpx.Client, address: str) -> str:
    response = http.get(address, follow_redirects=True, timeout=60)
    page = response.text
    if response.is_error or _A_NOTICE in page or "sign-in-problem" in page:
        raise Failure(f"The console's page {address} failed, with status {response.status_code}.")
    return page
