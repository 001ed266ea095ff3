"""Draws the benchmark's rates against their targets.

python scripts/chart.py RESULTS.json... > docs/images/performance.svg

The files are those of `counterfoil bench --json`. Where two have a rate, the later is drawn.
"""

import json
import sys
from collections.abc import Iterator
from math import log
from pathlib import Path

# By the benchmark's name: the target, and pgledger's ratio from an earlier comparison.
TARGETS = {
    "Ledger alone: one transfer a request": (1.3, 0.46),
    "Ledger alone: one transfer a request, all on one account": (1.3, 0.21),
    "Ledger alone: transfers in batches of 1,000": (8, 1.3),
    "Whole stack: one transfer a request": (1, None),
    "Whole stack: transfers in batches of 1,000": (3, None),
    "Ledger commands through Kafka, until their events": (3, None),
    "Whole stack: payments in batches of 1,000": (1.3, None),
    "Whole stack: one payment a request": (0.5, None),
    "Rebuild of the read model": (6, None),
    "Verify": (10, None),
}
TICKS = (0.2, 0.5, 1, 2, 5, 10, 20, 50)
WIDTH, LEFT, RIGHT, TOP, ROW = 960, 405, 745, 96, 30

# It has a background of its own, so it is legible whatever the page's is.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --ours: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d; --ours: #4493f8 }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink); dominant-baseline: middle }
.title { font-size: 16px; font-weight: 600 }
.faint { fill: var(--faint) }
.middle { text-anchor: middle }
.end { text-anchor: end }
.paper { fill: var(--paper); stroke: var(--rule) }
.rule { stroke: var(--rule) }
.row { stroke: var(--rule); stroke-dasharray: 1 3 }
.ours { fill: var(--ours) }
.target { stroke: var(--ink); stroke-width: 2 }
.theirs { fill: var(--paper); stroke: var(--faint); stroke-width: 1.5 }
"""


def x_of(ratio: float) -> float:
    low, high = TICKS[0] * 0.8, TICKS[-1]
    return round(LEFT + (RIGHT - LEFT) * log(min(max(ratio, low), high) / low) / log(high / low), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" class="{style}">{words}</text>'


def mark(kind: str, x: float, y: float) -> str:
    if kind == "target":
        return f'<path class="target" d="M{x} {y - 10}v20"/>'
    return f'<circle class="{kind}" cx="{x}" cy="{y}" r="{6 if kind == "ours" else 4.5}"/>'


def heading() -> Iterator[str]:
    yield text(20, 28, "Rates as multiples of B, pgbench on the same server (log scale)", "title")
    for kind, x, words in (
        ("ours", 26, "Measured"),
        ("target", 126, "Target"),
        ("theirs", 206, "pgledger, from an earlier comparison with B: not measured in this run"),
    ):
        yield mark(kind, x, 56) + text(x + 12, 56, words, "faint")
    for x, words in ((RIGHT + 60, "Ratio"), (RIGHT + 115, "Target"), (WIDTH - 20, "A second")):
        yield text(x, TOP - 12, words, "faint end")


def row(y: float, rate: dict[str, float], name: str) -> Iterator[str]:
    target, theirs = TARGETS[name]
    yield text(20, y, name) + f'<path class="row" d="M{LEFT} {y}H{RIGHT}"/>'
    if theirs:
        yield mark("theirs", x_of(theirs), y)
    yield mark("ours", x_of(rate["times_b"]), y) + mark("target", x_of(target), y)
    yield text(RIGHT + 60, y, f"{rate['times_b']:.2f}", "end")
    yield text(RIGHT + 115, y, f"{target:g}", "faint end")
    yield text(WIDTH - 20, y, f"{rate['per_second']:,}", "end")


def chart(runs: list[dict]) -> Iterator[str]:
    rates = {rate["name"]: rate for run in runs for rate in run["rates"]}
    if missing := [name for name in TARGETS if name not in rates]:
        sys.exit(f"These files have no rate for: {'; '.join(missing)}")
    bottom = TOP + ROW * len(TARGETS)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 40}" role="img">'
    yield f"<title>Measured rates against their targets</title><style>{STYLE}</style>"
    yield f'<rect class="paper" x=".5" y=".5" width="{WIDTH - 1}" height="{bottom + 39}" rx="8"/>'
    yield from heading()
    for tick in TICKS:
        yield f'<path class="rule" d="M{x_of(tick)} {TOP}V{bottom}"/>'
        yield text(x_of(tick), bottom + 16, f"{tick:g} B", "faint middle")
    for number, name in enumerate(TARGETS):
        yield from row(TOP + ROW * (number + 0.5), rates[name], name)
    yield text(20, bottom + 16, runs[0]["machine"], "faint") + "</svg>"


if __name__ == "__main__":
    print(*chart([json.loads(Path(file).read_bytes()) for file in sys.argv[1:]]), sep="\n")
