"""Within ten minutes on a GPU: run the core's tests and the batched benchmarks, and print tables.

The tables are Markdown for docs/speed.md. It needs pytest, and JAX and PyTorch built for CUDA.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
CORE_TESTS = ["tests/losses", "tests/models", "tests/methods", "tests/train"]
SECONDS = 570
DESCRIBE = """
import jax, torch
print(f"{jax.local_devices()[0].device_kind}, jax {jax.__version__}, PyTorch {torch.__version__}")
"""
STEP_TITLES = ["Step of one run", "jaxpump, us", "Stock, us", "Tuned, us", "x stock", "x tuned"]
STEP_ROW = re.compile(r"^(runs_\w+)" + r" +([\d.]+)" * 5, re.MULTILINE)
SWEEP_TITLES = ["Sweep", "Seconds", "Runs an hour", "Note"]
SWEEP_ROW = re.compile(r"^(.+?) +([\d.]+) s +(\d+) runs/h +(.*)", re.MULTILINE)


def run(arguments: list[str], seconds: float, log: Path) -> tuple[str, bool]:
    """What Python prints within `seconds`, and whether it ended well."""
    print(f"Writing {log}, for at most {seconds:.0f} s", file=sys.stderr, flush=True)
    # Several processes share the GPU, so none may take most of its memory.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with log.open("w") as file:
        output = {"stdout": file, "stderr": subprocess.STDOUT}
        command = [sys.executable, "-u", *arguments]
        child = subprocess.Popen(command, cwd=ROOT, env=environment, process_group=0, **output)
        try:
            child.wait(seconds)
        except subprocess.TimeoutExpired:
            print(f"\nStopped after {seconds:.0f} s.", file=file)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
    return log.read_text(), child.wait() == 0


def markdown(titles: list[str], rows: list[tuple[str, ...]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/accelerator"), help="the logs")
    parser.add_argument("--trial", action="store_true", help="tiny, to try the command on a CPU")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + SECONDS
    machine, found = run(["-c", DESCRIBE], 60, args.out / "machine.log")
    if not found:
        sys.exit(f"{machine}Install JAX and PyTorch, both built for CUDA.")
    machine = machine.splitlines()[-1]
    if machine.startswith("cpu") and not args.trial:
        sys.exit("JAX finds no accelerator. Install its build for CUDA, or give --trial.")

    tests = ["-m", "pytest", "-q", "-m", "not slow", *CORE_TESTS]
    steps = ["experiments/benchmark.py", "--rounds", "3"]
    sweeps = ["experiments/benchmark_sweep.py", "--only", "sweep", "real", "batched"]
    if args.trial:
        tests += ["-n0", "-k", "test_spec"]
        steps += ["--runs", "2", "--eager", "--only", "default_float32"]
        sweeps += ["--trial"]
    parts = {"tests": tests, "sweeps": sweeps, "steps": steps}
    printed, failed = {}, []
    for done, (name, arguments) in enumerate(parts.items()):
        # Time that a part leaves over goes to the later ones.
        seconds = (deadline - time.monotonic()) / (len(parts) - done)
        printed[name], ended_well = run(arguments, seconds, args.out / f"{name}.log")
        if not ended_well:
            failed.append(str(args.out / f"{name}.log"))

    trial = " A trial: the figures mean nothing." if args.trial else ""
    print(f"{machine}.{trial} The core's tests: {printed['tests'].strip().splitlines()[-1]}\n")
    print(markdown(STEP_TITLES, STEP_ROW.findall(printed["steps"])), end="\n\n")
    print(markdown(SWEEP_TITLES, SWEEP_ROW.findall(printed["sweeps"])))
    if failed:
        sys.exit(f"A part failed or ran out of time. See {', '.join(failed)}.")


if __name__ == "__main__":
    main()
