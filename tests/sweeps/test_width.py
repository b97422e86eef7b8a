from types import SimpleNamespace

import numpy as np

from jaxpump.sweeps.trainer import bytes_per_run, choose_width
from jaxpump.train import Config, make_data, make_hyper, make_plan


def test_the_width_follows_the_memory():
    windows, labels = np.zeros((40, 720, 1)), np.arange(40) % 2
    config, data = Config.paper(), make_data([(windows, labels)] * 2, windows)
    run = make_plan(config, data), make_hyper(config, data), data
    each = bytes_per_run(*run)
    first_activations = 48 * 720 * 16 * 4
    assert first_activations < each < 100 * first_activations

    def width(platform, room_for, runs):
        stats = {"bytes_limit": 2 * (room_for + 0.5) * each}
        return choose_width(*run, SimpleNamespace(platform=platform, memory_stats=stats.copy), runs)

    assert width("cpu", 40, 64) == 1
    assert [width("gpu", room, 64) for room in (0, 30, 40, 1000)] == [1, 22, 32, 64]
    assert [width("gpu", 10_000, runs) for runs in (1024, 8192)] == [1024, 4096]
    silent = SimpleNamespace(platform="gpu", memory_stats=lambda: None)
    assert 1 < choose_width(*run, silent, 8192) <= 4e9 / each
