"""`make simulate`"""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import uvloop

from counterfoil.cli.stack.folder import Folder
from counterfoil.common.telemetry import logs
from simulation.in_process import in_process_stack
from simulation.run import STEPS, Run
from support.servers import Servers


def main():
    parser = argparse.ArgumentParser(prog="make simulate ARGS=")
    parser.add_argument("--seeds", type=int, default=200, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--steps", type=int, default=STEPS, help="actions in each run")
    parser.add_argument("--jobs", type=int, default=2, help="runs at once")
    options = parser.parse_args()
    seeds, began = range(options.first, options.first + options.seeds), time.monotonic()
    shares = [seeds[job :: options.jobs] for job in range(min(options.jobs, len(seeds)))]
    with ProcessPoolExecutor(len(shares)) as pool:
        results = list(pool.map(_run_seeds, shares, [options.steps] * len(shares)))
    failed = sorted(seed for some, _ in results for seed in some)
    taken = sum((counts for _, counts in results), Counter())
    print(f"{taken.total():,} actions, with {taken['lose_the_databases']} recoveries.")
    minutes = (time.monotonic() - began) / 60
    print(f"{len(seeds) - len(failed)} seeds were clean, in {minutes:.1f} minutes.")
    if failed:
        print(f"FAILED with the seeds {failed}.")
    return bool(failed)


def _run_seeds(seeds, steps):
    failed, taken = [], Counter()
    logs.configure("simulation", "ERROR")
    with tempfile.TemporaryDirectory(prefix="simulation-") as home:
        folder = Folder(Path(home, "servers"))
        with folder.claim(sandbox=True):
            servers = Servers(folder)
            try:
                servers.start_postgres()
                for seed in seeds:
                    if not uvloop.run(_run_seed(servers, Path(home), seed, steps, taken)):
                        failed.append(seed)
            finally:
                servers.stop()
    return failed, taken


async def _run_seed(servers, home, seed, steps, taken):
    async with servers.new_database() as database, in_process_stack(database, home) as stack:
        run = Run(stack, seed)
        try:
            await run.through(steps)
        except Exception:
            kept = Path(tempfile.mkdtemp(prefix=f"simulation-seed-{seed}-"), "history.json")
            run.save(kept)
            print(
                f"Seed {seed} FAILED. Its history: {kept}\n{traceback.format_exc(-4)}", flush=True
            )
            return False
        finally:
            taken.update(run.taken)
    print(f"Seed {seed} is clean.", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())
