"""Keep a long fit's progress on disk, so that a killed one goes on where it stopped."""

import time
from pathlib import Path

import jax

from jaxpump.errors import InputError
from jaxpump.fitting.prepare import Prepared
from jaxpump.new_files import writing_in
from jaxpump.store.bundle import digest, load_bundle, save_bundle
from jaxpump.train import Config, StepInfo
from jaxpump.train.driver import Snapshot
from jaxpump.train.facts import config_facts
from jaxpump.train.operations import operations

TRAINING_VERSION = 3
"""Raise it in any release whose runs or scores differ for the same data and settings.

A stopped fit or sweep goes on only under the version that began it. Release 0.1.0 had version 1.
"""
SECONDS_BETWEEN_SAVES = 30.0


class Resumer:
    """Saves snapshots of one run in `folder`.

    A snapshot that is damaged, or of other data, settings or code, is ignored and replaced.
    """

    def __init__(self, folder: Path, prepared: Prepared, config: Config):
        self._folder, self._saved = folder, time.monotonic()
        hyper, data = prepared.hyper(config), prepared.data
        code = operations(prepared.plan(config), hyper, data) if config.has_own_code else ""
        facts = [TRAINING_VERSION, config_facts(config), code]
        self._fingerprint = digest(jax.tree.leaves((data, hyper)), facts)

    def restore(self, start: Snapshot) -> Snapshot:
        """The last snapshot of this run, or else `start`."""
        try:
            arrays, facts = load_bundle(self._folder)
        except InputError:
            return start
        if facts.get("fingerprint") != self._fingerprint:
            return start
        states = jax.tree.unflatten(jax.tree.structure(start.states), arrays["states"])
        return Snapshot(states, StepInfo(**arrays["history"]))

    def keep(self, snapshot: Snapshot) -> None:
        """Save `snapshot` if it is time to."""
        if snapshot.history is None or time.monotonic() - self._saved < SECONDS_BETWEEN_SAVES:
            return
        arrays = {"states": jax.tree.leaves(snapshot.states), "history": snapshot.history._asdict()}
        with writing_in(self._folder):
            save_bundle(self._folder, arrays, {"fingerprint": self._fingerprint})
        self._saved = time.monotonic()
