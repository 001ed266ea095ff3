"""`make chaos`"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import uvloop

from chaos import plan, simulated
from chaos.run import Run


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=")
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--round", type=int, default=125, help="faults between checks")
    parser.add_argument("--only", nargs="+", choices=plan.KINDS, help="strike these, in turn")
    parser.add_argument("--keep", action="store_true", help="keep a clean run's logs too")
    parser.add_argument(
        "--simulations", type=int, default=3, help="runs of the simulation under faults"
    )
    options = parser.parse_args()
    bursts = [[kind] for kind in options.only or []] or plan.bursts(options.seed, options.faults)
    home, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    run = Run(options.seed, lambda line: print(line, flush=True))
    print(f"Seed {options.seed}, {sum(map(len, bursts)):,} faults, in {home}", flush=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        if bursts:
            uvloop.run(run.through(plan.rounds(bursts, options.round), home))
        for seed in range(options.seed, options.seed + options.simulations * (not options.only)):
            print(uvloop.run(simulated.run_under_faults(seed, home / f"simulation-{seed}")))
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        print(f"\n{run.report()}\n\nFAILED with seed {options.seed}. History and logs: {home}")
        return 1
    print(f"\n{run.report()}\n\nNothing found, in {(time.monotonic() - began) / 60:.1f} minutes.")
    if not options.keep:
        shutil.rmtree(home)
    return 0


sys.exit(main())
