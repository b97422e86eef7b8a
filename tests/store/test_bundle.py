import subprocess
import sys

import numpy as np
import pytest

from jaxpump import InputError
from jaxpump.store import bundle
from jaxpump.store.bundle import load_bundle, save_bundle

ARRAYS = {"layer": {"kernel": np.random.default_rng(0).normal(size=(40, 50))}}

# Dies at the rename that would publish the new save, when all of it is on disk.
KILLED_SAVE = """
import os, sys
from pathlib import Path
import numpy as np
from jaxpump.store.bundle import save_bundle

def die(event, args):
    if event == "os.rename" and Path(args[1]).name == "2":
        os._exit(9)

sys.addaudithook(die)
save_bundle(Path(sys.argv[1]), {"other": np.ones(3)}, {"run": "new"})
"""


@pytest.fixture
def folder(tmp_path):
    save_bundle(tmp_path / "saved", ARRAYS, {"run": "old"})
    return tmp_path / "saved"


def test_a_kill_during_a_save_leaves_the_old_one_whole(folder):
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, folder]).returncode == 9
    arrays, facts = load_bundle(folder)
    np.testing.assert_array_equal(arrays["layer"]["kernel"], ARRAYS["layer"]["kernel"])
    assert facts == {"run": "old"}
    save_bundle(folder, ARRAYS, {"run": "newer"})
    assert load_bundle(folder)[1] == {"run": "newer"}
    assert [path.name for path in folder.iterdir()] == ["2"]


@pytest.mark.parametrize("damage", ["cut", "flipped", "deleted", "edited"])
def test_damage_is_a_clear_error(folder, damage):
    files = [path for path in folder.rglob("*") if path.is_file()]
    largest = max(files, key=lambda path: path.stat().st_size)
    content = largest.read_bytes()
    if damage == "cut":
        largest.write_bytes(content[:100])
    elif damage == "flipped":
        largest.write_bytes(content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
    elif damage == "deleted":
        largest.unlink()
    else:
        header = folder / "1/header/metadata"
        header.write_text(header.read_text().replace("old", "odd"))
    with pytest.raises(InputError, match="saved is damaged"):
        load_bundle(folder)


def test_a_later_format_asks_for_an_upgrade(folder, monkeypatch):
    monkeypatch.setattr(bundle, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade jaxpump"):
        load_bundle(folder)
