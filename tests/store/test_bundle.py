import subprocess
import sys
import tempfile

import chex
import numpy as np
import orbax.checkpoint as ocp
import pytest

from jaxpump import InputError
from jaxpump.store import bundle
from jaxpump.store.bundle import load_bundle, remove_bundle, save_bundle

ARRAYS = {"layer": {"kernel": np.random.default_rng(0).normal(size=(40, 50))}}

TREE = {
    "members": [{"a/b.c": np.arange(3), "none": None}, {"empty": np.ones((0, 2), np.float32)}],
    "flag": np.bool_(True),
    "nothing": {},
}


@pytest.fixture
def folder(tmp_path):
    save_bundle(tmp_path / "saved", ARRAYS, {"run": "old"})
    return tmp_path / "saved"


@pytest.mark.parametrize("name", ["Pump [A]", "a*b?", "100% {x} #1", "泵 试验", "back\\slash"])
def test_any_folder_name_holds_a_bundle_that_does_not_name_it(tmp_path, name, caplog):
    for run in ("old", "new"):
        save_bundle(tmp_path / name, TREE, {"run": run})
    arrays, facts = load_bundle(tmp_path / name)
    chex.assert_trees_all_equal(arrays, TREE, strict=True)
    assert facts == {"run": "new", "format_version": 3}
    assert list(tmp_path.glob("*/*")) == [tmp_path / name / "2"]
    content = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert tempfile.gettempdir().encode() not in content and not caplog.records


def test_orbax_reads_a_bundle_and_we_read_it_without_orbax(folder):
    restored = ocp.CheckpointManager(folder).restore(1)
    chex.assert_trees_all_equal(restored, ARRAYS)
    program = (
        "import sys, pathlib; from jaxpump.store import bundle, run_folder; "
        "bundle.load_bundle(run_folder.find_checkpoint(pathlib.Path(sys.argv[1]))); "
        "sys.exit(bool({'jax', 'orbax', 'tensorstore'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program, folder], check=True)


def test_only_our_own_files_are_replaced_or_removed(folder):
    mine = {folder / "2024" / "w.bin", folder / "2" / "w.bin", folder / "1" / "notes.txt"}
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert load_bundle(folder)[1]["run"] == "old"
    save_bundle(folder, ARRAYS, {"run": "new"})
    assert load_bundle(folder)[1]["run"] == "new"
    remove_bundle(folder)
    assert {path for path in folder.rglob("*") if path.is_file()} == mine


def test_a_save_that_does_not_read_back_replaces_nothing(folder, monkeypatch):
    monkeypatch.setattr("shutil.copyfile", lambda _, copy: copy.write_bytes(b""))
    with pytest.raises(OSError, match="does not read back"):
        save_bundle(folder, ARRAYS, {"run": "new"})
    assert load_bundle(folder)[1]["run"] == "old"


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
        header = folder / "1/jaxpump.json"
        header.write_text(header.read_text().replace("old", "odd"))
    with pytest.raises(InputError, match="saved is damaged"):
        load_bundle(folder)
    save_bundle(folder, ARRAYS, {"run": "new"})
    assert [path.name for path in folder.iterdir()] == ["2"]


def test_a_later_format_asks_for_an_upgrade(folder, monkeypatch):
    monkeypatch.setattr(bundle, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade jaxpump"):
        load_bundle(folder)
