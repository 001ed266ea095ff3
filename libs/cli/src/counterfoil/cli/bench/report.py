from collections.abc import Mapping
from itertools import groupby

from rich.console import Console
from rich.table import Column, Table

from counterfoil.cli.bench.costs import Costs
from counterfoil.cli.bench.history import SMALL_ENTRIES
from counterfoil.cli.bench.run import Results


def show(results: Results) -> None:
    table = Table(
        "Workload", Column("A second", justify="right"), Column("Ratio", justify="right"), box=None
    )
    table.add_row("B: pgbench -M prepared -c 4 -j 2, scale 10", f"{results.b:,}", "1.00 B")
    for rate in results.rates:
        name = f"{rate.name} (peak {rate.peak_mb} MB)" if rate.peak_mb else rate.name
        table.add_row(name, f"{rate.per_second:,}", f"{rate.times_b:.2f} B")
    console = Console(highlight=False)
    console.print(table)
    console.print()
    for group, timings in groupby(results.features, lambda timing: timing.sizes):
        times = (Column(size, justify="right") for size in ("Small, ms", "Large, ms"))
        table = Table(Column(f"One client: {group}", min_width=42), *times, box=None)
        for timing in timings:
            table.add_row(timing.name, f"{timing.small_ms:.2f}", f"{timing.large_ms:.2f}")
        console.print(table, "")
    if results.pages:
        times = (Column(name, justify="right") for name in ("Median, ms", "95th, ms"))
        table = Table("The console's pages", *times, box=None)
        for page in results.pages:
            table.add_row(page.name, f"{page.median_ms:.1f}", f"{page.p95_ms:.1f}")
        console.print(table, "")
    if results.costs:
        _show_costs(results.costs)
    if results.features:
        console.print(f"Entries: {SMALL_ENTRIES:,} small, {results.large_account_entries:,} large")
    for name, milliseconds in results.median_ms.items():
        console.print(f"{name}, median: {milliseconds} ms")
    console.print(f"Ledger storage: {results.bytes_a_journal} bytes a journal")
    console.print(f"Verified: {results.journals_verified:,} journals")
    console.print(f"Machine: {results.machine}; a flush takes {results.flush_ms} ms")


def _show_costs(costs: Costs) -> None:
    def table(title: str, rows: Mapping[str, Mapping[str, float]], summed: bool = True) -> None:
        names = list(next(iter(rows.values())))
        columns = (Column(name, justify="right") for name in names + ["All"] * summed)
        shown = Table(title, *columns, box=None, padding=(0, 0, 0, 1))
        for label, row in rows.items():
            figures = [row[name] for name in names] + [round(sum(row.values()), 1)] * summed
            shown.add_row(label, *(f"{figure:,}" for figure in figures))
        Console(highlight=False, width=100).print(shown, "")

    table("CPU microseconds", {cost.name: cost.cpu_microseconds for cost in costs.each})
    table("Bytes", {cost.name: cost.bytes for cost in costs.each}, summed=False)
    table(
        "Standing costs",
        {
            "Idle, % of a core": costs.idle_percent_of_a_core,
            "Idle, MB": costs.idle_mb,
            "After load, MB": costs.loaded_mb,
        },
    )
