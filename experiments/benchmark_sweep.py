"""Time a sweep of 64 paper-sized runs against PyTorch, on a CPU or a GPU."""

import argparse
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import jax
import numpy as np
from benchmarks.timing import seconds_per_call
from joblib import cpu_count

import jaxpump
from jaxpump.datasets import rig_folder
from jaxpump.signals import Cutter, make_window_spec

GRID = {"learning_rate": [5e-4, 2e-3, 5e-3, 1e-2], "trade_off": [0.01, 0.05, 0.2, 1.0]}
SEEDS, RUNS = 4, 64
WINDOWS_PER_CLASS = 81
CORES = cpu_count()
CONFIG = jaxpump.Config.paper(network=jaxpump.models.PAPER_NETWORK)


def simulated_task() -> tuple[list, np.ndarray, tuple]:
    """Two sources, the target and its test set, each of 324 revolutions as in the MSSA paper."""
    recordings = jaxpump.pump.rig_recordings(pressures=[10], revolutions=2 * WINDOWS_PER_CLASS + 8)
    sources, target = jaxpump.make_domains(recordings, target="rpm=1000")
    spec = make_window_spec(recordings, "angle")

    def windows(domain: list, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
        parts = [Cutter(r, spec).windows().values[first:][:WINDOWS_PER_CLASS] for r in domain]
        return np.concatenate(parts), np.repeat([r.label for r in domain], WINDOWS_PER_CLASS)

    return [*map(windows, sources.values())], windows(target)[0], windows(target, WINDOWS_PER_CLASS)


def in_fresh_processes(count: int, environment: dict[str, str], function, *arguments) -> list:
    before = dict(os.environ)
    os.environ.update(environment)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        results = [pool.submit(function, *arguments) for _ in range(count)]
    os.environ.clear()
    os.environ.update(before)
    return [result.result() for result in results]


def jaxpump_sweep(task: tuple, options: dict) -> tuple[float, float, object]:
    """Seconds, peak megabytes and the ranking."""
    sweep, (sources, target, test) = jaxpump.sweep, task
    start = time.perf_counter()
    result = sweep(sources, target, CONFIG, grid=GRID, held_out=test, **options)
    seconds = time.perf_counter() - start
    assert not result.ranking["failed"].any(), "A run that stops early would flatter the timing"
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, result.ranking


def cold_sweep(task: tuple, **options) -> tuple[float, float, object]:
    environment = {"JAX_NUM_CPU_DEVICES": str(CORES), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    return in_fresh_processes(1, environment, jaxpump_sweep, task, options)[0]


def real_sweep(runs: int, length: dict) -> list[float]:
    """Seconds for `runs` runs of the default network on SpectraQuest: first, and again."""
    reading = jaxpump.ReadOptions(pattern="{label}_{rpm}.mat", rate=51200)
    recordings = jaxpump.read_dataset(rig_folder("hit_spectraquest"), reading)
    domains = jaxpump.make_domains(recordings, target="rpm=600")
    options = {"grid": GRID, "seeds": max(runs * SEEDS // RUNS, 1), "rehearse": False} | length
    return [
        seconds_per_call(lambda: jaxpump.sweep(*domains, view="order", **options)) for _ in range(2)
    ]


def torch_task(task: tuple, length: dict) -> tuple:
    """The data, the steps, the first weights, and the windows that score a run."""
    from benchmarks.torch_network import tensor

    sources, target, test = task
    kept = np.arange(len(target)) % WINDOWS_PER_CLASS < np.ceil(0.8 * WINDOWS_PER_CLASS)
    training = [(x[kept], np.unique(y, return_inverse=True)[1][kept]) for x, y in sources]
    data = jaxpump.train.make_data(training, target, balance=False)
    config = CONFIG.changed(**length)
    plan, hyper = jaxpump.train.make_plan(config, data), jaxpump.train.make_hyper(config, data)
    scored = tensor(np.concatenate([*(x for x, _ in sources), target, test[0]])).mT
    return data, int(hyper.steps), jaxpump.train.init(plan, hyper).params, scored


def batched_torch_sweep(task: tuple, length: dict, runs: int, compiled: bool) -> tuple:
    """Seconds for all runs as one network; and how many of them went to compiling."""
    from benchmark import start_process
    from benchmarks.batched_twin import BatchedTrainer

    start_process()
    data, steps, params, scored = torch_task(task, length)
    start = time.perf_counter()
    trainer = BatchedTrainer(CONFIG, data, params, runs, compiled=compiled)
    warm_up = seconds_per_call(lambda: trainer.advance(1))
    trainer.advance(steps - 1)
    for batch in scored.split(64):
        trainer.predict(batch).argmax(-1).cpu()
    return time.perf_counter() - start, warm_up


def torch_runs(task: tuple, kind: str, runs: int, everyone) -> list[float]:
    """Seconds of each run on one core: training, and predicting the windows that score it."""
    import torch
    from benchmarks import twin

    torch.set_num_threads(1)
    data, steps, params, scored = torch_task(task, {})
    options = twin.TUNED.get(kind, twin.STOCK)
    everyone.wait()
    seconds = []
    for seed in range(runs):
        start = time.perf_counter()
        trainer = twin.Trainer(replace(CONFIG, seed=seed), data, params, **options)
        for _ in range(steps):
            trainer.step()
        with torch.no_grad():
            for batch in scored.split(64):
                trainer.objective.logits(trainer.extractor.forward(batch)).softmax(-1)
        seconds.append(time.perf_counter() - start)
    return seconds


def torch_sweep(task: tuple, kind: str, runs: int) -> tuple[float, float]:
    """Seconds for all 64 runs, projected from `runs` on each core; and how many are warm-up."""
    from benchmark import TUNED_MALLOC

    with multiprocessing.get_context("spawn").Manager() as manager:
        environment = {} if kind == "stock" else TUNED_MALLOC
        arguments = (task, kind, runs, manager.Barrier(CORES))
        seconds = np.array(in_fresh_processes(CORES, environment, torch_runs, *arguments))
    later = np.median(seconds[:, 1:])
    warm_up = max(seconds[:, 0].mean() - later, 0)
    return warm_up + later * RUNS / CORES, warm_up


def show(name: str, runs: int, seconds: float, note: str) -> None:
    print(f"{name:38}{seconds:7.1f} s{3600 * runs / seconds:9.0f} runs/h  {note}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    on_cpu, on_gpu = ["sweep", "halving", "torch", "memory"], ["sweep", "batched", "real"]
    parser.add_argument("--only", nargs="+", choices=sorted({*on_cpu, *on_gpu}))
    parser.add_argument("--real-runs", type=int, default=1024, help="runs on SpectraQuest, in real")
    parser.add_argument("--torch", nargs="+", metavar="KIND", help="stock, or keys of twin.TUNED")
    parser.add_argument("--torch-runs", type=int, default=4, help="runs timed on each core")
    parser.add_argument("--trial", action="store_true", help="tiny sweep, batched and real parts")
    args = parser.parse_args()
    # JAX would otherwise take most of a GPU's memory in this process, and leave none to the others.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    has_gpu = jax.default_backend() == "gpu"
    parts = args.only or (on_gpu if has_gpu else on_cpu)
    seeds, length = (1, {"steps": 2}) if args.trial else (SEEDS, {})
    runs, task = RUNS * seeds // SEEDS, simulated_task()
    device = jax.local_devices()[0].device_kind if has_gpu else f"{CORES} cores"
    print(f"{runs} runs on {device}, on simulated recordings", flush=True)
    for name in (part for part in ("sweep", "halving") if part in parts):
        seconds, _, ranking = cold_sweep(task, seeds=seeds, halving=name == "halving", **length)
        best = ranking.iloc[0][[*GRID, "score", "oracle_accuracy"]]
        show(f"jaxpump {name}", runs, seconds, ", ".join(f"{k} {v:.3g}" for k, v in best.items()))
    if "real" in parts:
        cores, count = {"JAX_NUM_CPU_DEVICES": str(CORES)}, runs if args.trial else args.real_runs
        [(first, warm)] = in_fresh_processes(1, cores, real_sweep, count, length)
        show(f"jaxpump, {count} runs on SpectraQuest", count, warm, f"{first:.1f} s at first")
    if "batched" in parts:
        arguments = task, length, runs, not args.trial
        [(seconds, warm_up)] = in_fresh_processes(1, {}, batched_torch_sweep, *arguments)
        show("PyTorch batched", runs, seconds, f"of which {warm_up:.1f} s to warm up or compile")
    if "torch" in parts:
        from benchmarks.twin import TUNED

        for kind in args.torch or ["stock", *TUNED]:
            seconds, warm_up = torch_sweep(task, kind, args.torch_runs)
            note = f"of which {warm_up:.1f} s to warm up or compile"
            show(f"PyTorch {kind}", RUNS, seconds, note)
    if "memory" in parts:
        for factor in (1, 10):
            megabytes = cold_sweep(task, seeds=factor * SEEDS, steps=5)[1]
            print(f"Peak memory at {factor * RUNS} runs of 5 steps: {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
