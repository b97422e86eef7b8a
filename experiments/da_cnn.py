"""The DA-CNN paper's study on the UCI hydraulic rig, on whole cycles at any rate."""

import argparse
from pathlib import Path

import da_cnn_report as report
import pandas as pd
from study import compare_configs, make_parser, paper, write_tables
from valve import WINDOW_SECONDS, Lstm, centroid_classes, read_domains, svm_classes

import jaxpump
from jaxpump.datasets import rig_folder

LAMBDAS = (0.1, 0.3, 0.5, 0.7, 1.0)
NETWORKS: dict[str, dict] = {
    "Plain CNN": {"method": "source-only"},
    "Single kernel": {"method": "sk-mmd"},
    "DA-CNN": {},
    "LSTM": {"method": "source-only", "extractor": Lstm()},
}


def study(args: argparse.Namespace) -> dict[str, pd.DataFrame]:
    """The tables by title. The figures go to `args.out`."""
    domains = read_domains(args.data or rig_folder("uci_hydraulic"), "cycles")
    base = paper(args)("da-cnn", window=WINDOW_SECONDS["cycles"])
    configs = {name: base.changed(**changes) for name, changes in NETWORKS.items()}
    out, split = args.out, jaxpump.split_windows(*domains, base)
    runs = compare_configs(configs, *domains, seeds=args.seeds, metric="accuracy", out=out / "runs")
    baselines = {"SVM": svm_classes(split), "Nearest centroid": centroid_classes(split)}
    report.draw_inputs(split, out / "inputs.png")
    grid = {"trade_off": LAMBDAS}
    lambdas = jaxpump.sweep(*domains, configs["DA-CNN"], grid=grid, out=out / "lambdas")
    models = {name: jaxpump.fit(*domains, configs[name]) for name in report.DRAWN}
    report.draw_training(models, out / "training.png")
    return {
        "Windows in each part": report.size_table(split),
        "Target windows, %": report.score_table(runs, baselines, split),
        "Seed 0": report.model_table(models),
        "The paper's choice of lambda, seed 0": report.lambda_table(lambdas.runs),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = make_parser(__doc__, "results/da_cnn")
    parser.add_argument("--data", type=Path, help="folder with PS2.txt, FS1.txt and profile.txt")
    args = parser.parse_args(arguments)
    write_tables(args.out / "tables.md", study(args))


if __name__ == "__main__":
    main()
