"""`jaxpump fit` and `jaxpump demo`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jaxpump.cli import options as o
from jaxpump.cli.runtime import make_config, progress_bars

if TYPE_CHECKING:
    from jaxpump.data import ReadOptions
    from jaxpump.data.domains import Domains
    from jaxpump.train import Config

Out = Annotated[Path, Option(metavar="RUN", help="Folder for the checkpoint, report and metrics.")]
_SNAPSHOTS = ".unfinished"


def fit(
    data: o.DataPath,
    out: Out,
    target: o.Target = None,
    source: o.Source = None,
    where: o.Where = None,
    domain: o.Domain = None,
    pattern: o.Pattern = None,
    rate: o.Rate = None,
    rpm: o.Rpm = None,
    signal: o.Signal = None,
    tach: o.Tach = None,
    pulses_per_rev: o.PulsesPerRev = 1,
    unit: o.Unit = None,
    label: o.Label = None,
    method: o.Method = "mssa",
    recipe: o.RecipeName = "default",
    view: o.View = None,
    window: o.Window = None,
    scale: o.Scale = None,
    soft_labels: o.SoftLabels = None,
    pump: o.PumpFile = None,
    steps: o.Steps = None,
    seed: o.Seed = 0,
    settings: o.Settings = None,
    force: o.Force = False,
) -> None:
    """Learn the faults at the labelled conditions, and diagnose the target."""
    from jaxpump.data import ReadOptions, read_dataset
    from jaxpump.data.domains import make_domains
    from jaxpump.store.run_folder import check_free

    check_free(out, force=force)
    windows = {"view": view, "window": window, "scale": scale}
    config = make_config(
        method,
        recipe,
        settings,
        **windows,
        soft_labels=soft_labels,
        pump=pump,
        steps=steps,
        seed=seed,
    )
    reading = ReadOptions(pattern, rate, rpm, o.names(signal), tach, pulses_per_rev, unit, label)
    recordings = read_dataset(data, reading)
    domains = make_domains(
        recordings, target=target, sources=source or (), where=where, domain=o.names(domain)
    )
    _fit_and_save(domains, config, reading, out, force)


def demo(out: Out = Path("demo"), force: o.Force = False) -> None:
    """Simulate a pump at three speeds, and diagnose the one without labels."""
    from jaxpump.data.domains import make_domains
    from jaxpump.pump import rig_recordings
    from jaxpump.store.run_folder import check_free
    from jaxpump.train import Config

    check_free(out, force=force)
    domains = make_domains(rig_recordings(pressures=[10], revolutions=100), target="rpm=1000")
    _fit_and_save(domains, Config(soft_labels="simulate"), None, out, force)


def _fit_and_save(
    domains: "Domains", config: "Config", reading: "ReadOptions | None", out: Path, force: bool
) -> None:
    from jaxpump.store.run_folder import REPORT
    from jaxpump.workflows.fit import fit as fit_model

    with progress_bars() as progress:
        model = fit_model(
            *domains, config, reading=reading, snapshots=out / _SNAPSHOTS, progress=progress
        )
    model.save(out, force=force)
    shutil.rmtree(out / _SNAPSHOTS, ignore_errors=True)
    print(f"{model!r}\n{'Report':<11} {out / REPORT}")
