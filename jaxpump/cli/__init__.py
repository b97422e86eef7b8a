"""The command line. Commands import what they need when they run, to keep `--help` quick."""

import atexit
import gc
import sys

import typer

from jaxpump.cli import export, fit, inspect, predict, pump, sweep
from jaxpump.cli.runtime import use_compile_cache
from jaxpump.errors import JaxpumpError

app = typer.Typer(
    help="Diagnose pump and hydraulic faults at an operating condition that has no labels.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(use_compile_cache)
for command in (
    fit.demo,
    inspect.inspect,
    fit.fit,
    sweep.sweep,
    predict.predict,
    export.export,
    pump.simulate,
    pump.calibrate,
    pump.soft_labels,
):
    app.command()(command)


def main() -> None:
    """Run a command, and show what users can act on as one line."""
    # Imports make many objects and no garbage, and searching them took a tenth of a fit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except JaxpumpError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'The system'}: {error.strerror or error}.")
