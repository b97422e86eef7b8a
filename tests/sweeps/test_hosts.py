"""Other numbers of devices and hosts, each in a process of its own, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys

import pandas as pd
import pytest

from jaxpump import InputError, JaxpumpError
from jaxpump.sweeps.hosts import check_alike, join, own_gpus, together

KILLED_AFTER_ONE_CHUNK = """
import os, signal
from contextlib import nullcontext
from jaxpump import cli

def progress(stage, done, total):
    if stage == "Runs" and done:
        os.kill(os.getpid(), signal.SIGKILL)

cli.sweep.progress_bars = lambda: nullcontext(progress)
cli.main()
"""


def chunk_sizes(folder):
    return [len(json.loads(line)) for line in (folder / "progress.jsonl").open() if line.strip()]


@pytest.mark.slow
def test_killed_on_eight_devices_and_resumed_on_two_hosts(result, command, tmp_path):
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"),
    }
    # With the diverging rate first, sound runs are left for both hosts.
    command = [word.replace("1e-5,1e-2,1e6", "1e6,1e-5,1e-2") for word in command]

    def start(program, *options):
        arguments = [sys.executable, *program, *command, *map(str, options)]
        return subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True)

    with start(["-c", KILLED_AFTER_ONE_CHUNK], "--devices", 8, "--out", tmp_path / "0") as killed:
        assert killed.wait() == -signal.SIGKILL
    assert chunk_sizes(tmp_path / "0") == [8]

    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = ("--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--hosts", 2)
    hosts = [
        start(
            ["-m", "jaxpump"], *cluster, "--host", n, "--devices", 2 - n, "--out", tmp_path / f"{n}"
        )
        for n in range(2)
    ]
    try:
        outputs = [host.communicate(timeout=280)[0] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0]
    assert all("8 ok, 4 diverged" in output for output in outputs)
    assert chunk_sizes(tmp_path / "0") == [8, 3, 1]
    assert not (tmp_path / "1").exists()
    runs, expected = (
        table.drop(columns="setting").set_index(["learning_rate", "gamma", "seed"]).sort_index()
        for table in (pd.read_csv(tmp_path / "0" / "results.csv"), result.runs)
    )
    pd.testing.assert_frame_equal(runs, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("coordinator", "host"), [("127.0.0.1", 0), ("127.0.0.1:70000", 0), ("127.0.0.1:1234", 2)]
)
def test_a_bad_place_is_refused_before_connecting(monkeypatch, coordinator, host):
    monkeypatch.delattr("jax.distributed.initialize")
    with pytest.raises(InputError, match=f"Cannot be host {host} of 2"):
        join(coordinator, 2, host)


def slurm(layout, node, task, **more):
    place = {"SLURM_NODEID": str(node), "SLURM_LOCALID": str(task)}
    return {"SLURM_STEP_TASKS_PER_NODE": layout, "CUDA_VISIBLE_DEVICES": "4,5,6,7"} | place | more


@pytest.mark.parametrize(
    ("environment", "gpus"),
    [
        ({}, None),
        (slurm("4", 0, 2), [2]),
        (slurm("2(x3),1", 2, 1), [1, 3]),
        (slurm("2(x3),1", 3, 0), None),
        (slurm("8", 0, 5), [1]),
        (slurm("4", 0, 2, CUDA_VISIBLE_DEVICES=""), [2]),
        (slurm("4", 0, 2, CUDA_VISIBLE_DEVICES="6"), [0]),
        (slurm("2", 0, 1, SLURM_GPUS_PER_TASK="4"), None),
        (slurm("2", 0, 1, JAX_LOCAL_DEVICE_IDS="3"), None),
    ],
)
def test_slurm_tasks_on_one_node_share_its_gpus(environment, gpus):
    assert own_gpus(environment) == gpus


def test_a_host_joins_with_its_own_gpus(monkeypatch):
    given = {}
    monkeypatch.setattr(os, "environ", slurm("4", 0, 2))
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **options: given.update(options))
    join("127.0.0.1:1234", 4, 2)
    assert given["local_device_ids"] == [2]


@pytest.fixture
def other_host(monkeypatch):
    """Make a second host answer every exchange with the value given; returns what we sent."""

    def answer(theirs):
        sent = []

        def gather(ours):
            sent.append(ours)
            return [ours, theirs]

        monkeypatch.setattr("jaxpump.sweeps.hosts.gather", gather)
        return sent

    return answer


def test_a_failure_on_one_host_reaches_the_others(other_host):
    sent = other_host("no such folder")
    with pytest.raises(JaxpumpError, match="On host 1: no such folder"), together():
        pass
    with pytest.raises(InputError, match="ours"), together():
        raise InputError("ours")
    assert sent == [None, "ours"]


def test_hosts_with_other_data_are_refused(other_host):
    other_host({"data": "1", "settings": "2"})
    with pytest.raises(InputError, match="Host 1 has other data than host 0"):
        check_alike({"data": "0", "settings": "2"})
