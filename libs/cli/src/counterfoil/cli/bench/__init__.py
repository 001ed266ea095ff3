"""The benchmark, which reports rates as ratios to pgbench on the same server."""
