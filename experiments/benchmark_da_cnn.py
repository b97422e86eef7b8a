"""Time DA-CNN's full-rate protocol against stock PyTorch, on generated files of the published size.

Each side has a fresh process, in which it reads the files, trains, and predicts the test windows.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np
import pandas as pd
from valve import WINDOW_SECONDS, read_domains
from valve_files import write_archive

from jaxpump import Config, split_windows, train
from jaxpump.train.driver import Driver

Side = Callable[[train.Data, Config], tuple[np.ndarray, int, float]]
"""Gives the classes of `data.validation`, the steps taken, and the seconds to train and predict."""


def ours(data: train.Data, config: Config) -> tuple[np.ndarray, int, float]:
    start = time.perf_counter()
    driver = Driver(train.make_plan(config, data), data, jax.local_devices()[:1])
    [run] = driver.train([train.make_hyper(config, data)])
    predicted = run.outcome.validation_probs.argmax(axis=1)
    return predicted, int(run.state.step), time.perf_counter() - start


def stock(data: train.Data, config: Config) -> tuple[np.ndarray, int, float]:
    # Imported here to keep PyTorch out of the other side's memory.
    import torch
    from benchmarks.twin import STOCK, Trainer, tensor

    hyper = train.make_hyper(config, data)
    params = train.init(train.make_plan(config, data), hyper).params
    torch.manual_seed(config.seed)
    trainer, steps = Trainer(config, data, params, **STOCK), int(hyper.steps)
    start = time.perf_counter()
    for _ in range(steps):
        trainer.step()
    with torch.no_grad():
        batches = tensor(data.validation).mT.contiguous().split(config.batch_size)
        [logits] = trainer.objective.logits(torch.cat([trainer.extractor(x) for x in batches]))
    return logits.argmax(dim=1).numpy(), steps, time.perf_counter() - start


def measure(side: Side, folder: Path, config: Config) -> dict[str, float]:
    start = time.perf_counter()
    split = split_windows(
        *read_domains(folder, "windows"), config, window=WINDOW_SECONDS["windows"]
    )
    [(windows, labels)], (test, truth) = split.sources.values(), split.test
    classes, indices = np.unique(labels, return_inverse=True)
    data = train.make_data([(windows, indices)], split.target, validation=test, balance=False)
    reading = time.perf_counter() - start
    predicted, steps, training = side(data, config)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "steps": steps,
        "read s": reading,
        "train s": training,
        "total s": reading + training,
        "peak GB": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "accuracy %": 100 * np.mean(classes[predicted] == truth),
    }


def in_fresh_process(job: Callable[[], Any]) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(job).result()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="use this folder instead of generating one")
    parser.add_argument("--epochs", type=int, default=Config.paper("da-cnn").epochs)
    args = parser.parse_args(arguments)
    config = Config.paper("da-cnn", epochs=args.epochs)
    with TemporaryDirectory() as scratch, TemporaryDirectory() as cache:
        # The first child compiles its programs, and the second reads them.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        folder = args.data or Path(scratch)
        if args.data is None:
            # A child's peak memory starts from its parent's, so the parent stays small.
            in_fresh_process(partial(write_archive, folder))
        sides = {"jaxpump, cold": ours, "jaxpump, warm": ours, "stock PyTorch": stock}
        found = {n: in_fresh_process(partial(measure, s, folder, config)) for n, s in sides.items()}
    table = pd.DataFrame(found)
    print(table.T.round(2).to_string())
    for name in list(sides)[:2]:
        ratios = table["stock PyTorch"] / table[name]
        print(f"{name}: {ratios['train s']:.2f}x as fast; with reading, {ratios['total s']:.2f}x")


if __name__ == "__main__":
    main()
