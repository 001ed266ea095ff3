"""The results as tables, for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Console
from rich.table import Column, Table

from counterfoil.cli.bench.history import SMALL_ENTRIES
from counterfoil.cli.bench.results import Costs, Rate, Results, Stage


def show(results: Results) -> None:
    console = Console(highlight=False, markup=False, width=120)
    for table in _tables(results):
        if table.rows:
            console.print(table, "")
    if results.large_account_entries and results.features:
        console.print(f"Entries: {SMALL_ENTRIES:,} small, {results.large_account_entries:,} large")
    if results.bytes_a_journal:
        shares = ", ".join(
            f"{name} {size}" for name, size in results.bytes_by_table.items() if size
        )
        console.print(f"Ledger storage: {results.bytes_a_journal} bytes a transfer ({shares})")
    if results.b:
        console.print(f"B, pgbench -M prepared -c 4 -j 2 at scale 10: {results.b:,} a second")
    verified = results.journals_verified
    console.print("Not verified" if verified is None else f"Verified: {verified:,} journals")
    console.print(f"Machine: {results.machine}; a flush takes {results.flush_ms} ms")


def _tables(results: Results) -> Iterator[Table]:
    yield _table("Workload", (*_RATE, "Peak MB"), ((*_rate(r), r.peak_mb) for r in results.rates))
    yield _table(
        "Wait",
        ("Median, ms", "99th, ms", "Samples"),
        ((wait.name, wait.median_ms, wait.p99_ms, wait.count) for wait in results.waits),
    )
    for group in dict.fromkeys(timing.sizes for timing in results.features):
        rows = [
            (t.name, t.small_ms, t.large_ms, t.caller_ms)
            for t in results.features
            if t.sizes == group
        ]
        yield _table(group.capitalize(), ("ms", "ms" if rows[0][2] else "", "Caller's CPU"), rows)
    yield _table(
        "The console's pages",
        ("Median, ms", "95th, ms"),
        ((page.name, page.median_ms, page.p95_ms) for page in results.pages),
    )
    if idle := results.idle:
        yield _by_process("Idle", {"% of a core": idle.percent_of_a_core, "MB": idle.mb})
    if results.costs:
        yield from _costs(results.costs)
    if results.scale:
        yield from _scale(results.scale)


_RATE = ("A second", "Ratio", "B", "Drain, s")


def _rate(rate: Rate) -> tuple[object, ...]:
    return rate.name, rate.per_second, f"{rate.times_b:.2f} B", rate.b, rate.drain_seconds


def _costs(costs: Costs) -> Iterator[Table]:
    yield _by_process("CPU microseconds", {cost.name: cost.cpu_microseconds for cost in costs.each})
    stores = list(costs.each[0].bytes)
    yield _table("Bytes", stores, ((cost.name, *cost.bytes.values()) for cost in costs.each))
    standing: dict[str, Mapping[str, float]] = {
        "Idle, % of a core": costs.idle_percent_of_a_core,
        "Idle, MB": costs.idle_mb,
        "After load, MB": costs.loaded_mb,
    }
    yield _by_process("Standing costs", standing)


def _scale(stages: list[Stage]) -> Iterator[Table]:
    small = {rate.name: rate.per_second for rate in stages[0].rates}
    for stage in stages:
        title = f"{stage.accounts:,} accounts and {stage.journals:,} journals"
        rows = ((*_rate(r), f"{r.per_second / small[r.name]:.0%}") for r in stage.rates)
        yield _table(title, (*_RATE, "Of before"), rows)
    yield _by_process("MB", {stage.name: stage.mb for stage in stages})


def _by_process(title: str, rows: Mapping[str, Mapping[str, float]]) -> Table:
    names = list(next(iter(rows.values())))
    return _table(
        title,
        (*names, "All"),
        (
            (label, *(row.get(name) for name in names), round(sum(row.values()), 1))
            for label, row in rows.items()
        ),
    )


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    figures = (Column(heading, justify="right") for heading in headings)
    table = Table(Column(title, min_width=20), *figures, box=None)
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int | float) else str(value or "")
