import sys
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from mutants.defects import DEFECTS
from mutants.model import CHECKOUT
from mutants.trial import Inconclusive, copy_source, judge, run_tests


def main():
    parser = ArgumentParser(prog="make mutants ARGS=")
    parser.add_argument("words", nargs="*", help="only the defects whose name has one of these")
    parser.add_argument("--jobs", type=int, default=2, help="defects tried at once")
    parser.add_argument(
        "--named-only", action="store_true", help="do not try a survivor on the rest of the suite"
    )
    options = parser.parse_args()
    defects = [d for d in DEFECTS if any(word in d.name for word in options.words or [""])]
    if not defects:
        parser.error(f"no such defect. There are: {'; '.join(d.name for d in DEFECTS)}")
    with TemporaryDirectory(prefix="mutants-") as folder, ThreadPoolExecutor(options.jobs) as pool:
        # One snapshot, so that an edit made meanwhile changes nothing.
        source = copy_source(CHECKOUT, Path(folder, "source").resolve())
        judged = pool.map(lambda defect: judge(defect, source, not options.named_only), defects)
        verdicts = []
        for defect, verdict in zip(defects, judged, strict=True):
            print(f"{verdict.kind:8}  {defect.name}\n{'':10}{verdict.detail}", flush=True)
            if verdict.cause:
                print(f"{'':10}{verdict.cause[:150]}", flush=True)
            verdicts.append(verdict)
        unsound = fail_anyway(source, {v.detail for v in verdicts if v.kind == "caught"})
    for test in sorted(unsound):
        print(f"error     {test} fails with no defect planted")
    count = Counter("error" if v.detail in unsound else v.kind for v in verdicts)
    print(f"{count['caught']} caught, {count['survived']} survived, {count['error']} errors")
    return count["caught"] != len(defects)


def fail_anyway(source, tests):
    if not tests:
        return tests
    print(f"Running the {len(tests)} tests that failed on the source as it is", flush=True)
    try:
        seen = run_tests(source, sorted(tests), stop_early=False)
    except Inconclusive as error:
        print(error)
        return tests
    return tests - (set(seen["passed"]) - {*seen["failed"], *seen["broken"]})


if __name__ == "__main__":
    sys.exit(main())
