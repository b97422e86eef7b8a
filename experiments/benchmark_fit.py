"""Time the whole `fit` command, start to exit with a warm cache, against a stock PyTorch script."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import medians, seconds_per_call

FIT = "--pattern {label}_{rpm}.mat --rate 51200 --target rpm=600 --view order --force"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder hit_spectraquest")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with TemporaryDirectory() as out:
        commands = {
            "jaxpump": ["-m", "jaxpump", "fit", args.data, *FIT.split(), "--out", out],
            "stock": [Path(__file__).parent / "benchmarks/stock_fit.py", args.data, out],
        }
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        turns = {
            name: partial(seconds_per_call, partial(run, [sys.executable, *arguments]))
            for name, arguments in commands.items()
        }
        medians(turns, 1)  # Warms the caches.
        ours, stock = medians(turns, args.rounds).values()
    print(f"jaxpump {ours:.1f} s, stock PyTorch {stock:.1f} s: {stock / ours:.2f}x as fast")


if __name__ == "__main__":
    main()
