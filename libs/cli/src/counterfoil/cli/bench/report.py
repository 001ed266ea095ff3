from rich.console import Console
from rich.table import Column, Table

from counterfoil.cli.bench.run import Results


def show(results: Results) -> None:
    table = Table(
        "Workload", Column("A second", justify="right"), Column("Ratio", justify="right"), box=None
    )
    table.add_row("B: pgbench -M prepared -c 4 -j 2, scale 10", f"{results.b:,}", "1.00 B")
    for rate in results.rates:
        table.add_row(rate.name, f"{rate.per_second:,}", f"{rate.times_b:.2f} B")
    console = Console(highlight=False)
    console.print(table)
    console.print()
    for name, milliseconds in results.median_ms.items():
        console.print(f"{name}, median: {milliseconds} ms")
    console.print(f"Ledger storage: {results.bytes_a_journal} bytes a journal")
    console.print(f"Verified: {results.journals_verified:,} journals")
    console.print(f"Machine: {results.machine}; a flush takes {results.flush_ms} ms")
