"""Time jaxpump against stock and tuned PyTorch. docs/speed.md describes the method."""

import argparse
import json
import multiprocessing
import os
import re
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial

import jax
import torch
from benchmarks import losses, steps
from benchmarks.timing import Case, medians, seconds_per_call, take_turn

# glibc reads these when a process starts, so tuned PyTorch runs in a process of its own.
TUNED_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(2**31 - 1),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_ARENA_MAX": "1",
}
HEADER = "case", "jaxpump ms", "stock ms", "tuned ms", "x stock", "x tuned", "compile s", "tuned is"
ROW = "{:34}{:>11}{:>10}{:>10}{:>9}{:>9}{:>11}  {}"


@cache
def find(name: str) -> Case:
    return next(c for c in (*steps.cases(), *steps.survey(), *losses.cases()) if c.name == name)


def check(name: str) -> None:
    """Check that all ways agree, and compile the tuned candidates."""
    # Past a few shapes of one function, torch.compile would quietly fall back to eager.
    torch.compiler.reset()
    find(name).check()
    for run in find(name).tuned.values():
        run()


def tuned_turn(name: str, candidate: str) -> float:
    return take_turn(find(name).tuned[candidate])


def measure(case: Case, worker: Executor, rounds: int, eager: bool) -> tuple[dict[str, float], str]:
    """The two ratios, and a row of the table."""

    def in_worker(candidate: str) -> float:
        return worker.submit(tuned_turn, case.name, candidate).result()

    worker.submit(check, case.name).result()
    first_call = seconds_per_call(case.ours)
    names = [name for name in case.tuned if not (eager and "compiled" in name)]
    tuned = {name: partial(in_worker, name) for name in names}
    trial = medians(tuned, 1)
    contenders = {
        name: turn for name, turn in tuned.items() if trial[name] < 2 * min(trial.values())
    }
    turns = {"ours": partial(take_turn, case.ours), "stock": partial(take_turn, case.stock)}
    seconds = medians(turns | contenders, rounds)
    best = min(contenders, key=seconds.__getitem__)
    ours = seconds["ours"] / case.repeats
    ratios = {"stock": round(seconds["stock"] / ours, 2), "tuned": round(seconds[best] / ours, 2)}
    times = (f"{1000 * time:.3f}" for time in (ours, seconds["stock"], seconds[best]))
    compiling = f"{first_call - seconds['ours']:.1f}"
    return ratios, ROW.format(case.name, *times, *ratios.values(), compiling, best)


def matmul_peak(size: int = 2048) -> float:
    """GFLOP/s of one large float32 matrix product in JAX."""
    square = jax.numpy.ones((size, size))
    seconds = min(take_turn(lambda: (square @ square).block_until_ready()) for _ in range(3))
    return 2 * size**3 / seconds / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="ratios on stdout, table on stderr")
    parser.add_argument("--only", default="", metavar="PATTERN", help="regex on the case names")
    parser.add_argument("--shapes", action="store_true", help="survey untuned shapes instead")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each way takes")
    parser.add_argument("--eager", action="store_true", help="skip torch.compile, which is slow")
    args = parser.parse_args()
    cases = [*steps.survey()] if args.shapes else [*steps.cases(), *losses.cases()]
    chosen = [case for case in cases if re.search(args.only, case.name)]
    if not chosen:
        parser.error(f"no case matches; choose from {', '.join(case.name for case in cases)}")

    show = partial(print, file=sys.stderr if args.json else sys.stdout, flush=True)
    show(f"A large matrix product runs at {matmul_peak():.0f} GFLOP/s.")
    show(ROW.format(*HEADER))
    os.environ.update(TUNED_MALLOC, TORCH_COMPILE_DISABLE=str(int(args.eager)))
    # Or the compile times would be those of reading a cache.
    jax.config.update("jax_enable_compilation_cache", False)
    results = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        for case in chosen:
            results[case.name], row = measure(case, worker, args.rounds, args.eager)
            show(row)
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
