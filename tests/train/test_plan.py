import numpy as np
import pytest

import jaxpump
from jaxpump import Config, InputError, methods, models, train

LABELS = np.arange(40) % 2


def tones(seed, phases=1.0):
    """Each class has its own pitch, and starts at any phase unless `phases` is 0."""
    rng = np.random.default_rng(seed)
    angle = np.outer(0.3 + 0.5 * LABELS, np.arange(256)) + phases * rng.uniform(0, 7, (40, 1))
    return (np.sin(angle) + 0.3 * rng.normal(size=angle.shape))[..., None]


SOURCES = [(tones(0), LABELS), (tones(1), LABELS)]


@pytest.fixture(scope="module")
def data():
    return train.make_data(SOURCES, tones(2))


def test_merged_sources_have_one_head_and_as_many_steps_as_others(data):
    dan, mssa = Config.paper("dan"), Config.paper("mssa")
    assert [train.make_plan(each, data).heads.heads for each in (dan, mssa)] == [1, 2]
    assert train.make_hyper(dan, data).steps == train.make_hyper(mssa, data).steps == 20 * 3


def test_the_network_suits_the_windows_as_in_fit(data):
    chosen = train.make_plan(Config.paper(), data).extractor.network
    assert chosen == jaxpump.fit(SOURCES, tones(2), Config.paper(steps=1)).config.network
    assert chosen.normalise
    in_phase = train.make_data([(tones(seed, phases=0), LABELS) for seed in (0, 1)])
    assert train.make_plan(Config.paper(), in_phase).extractor.network == models.DEFAULT_NETWORK


def test_waveforms_stay_waveforms_where_their_spectra_mislead():
    swapped = train.make_data([(tones(0), LABELS), (tones(1), 1 - LABELS)])
    assert train.make_plan(Config(), swapped).extractor.network.normalise


def test_a_config_gives_its_soft_labels(data):
    matrix = [[0.75, 0.25], [0, 1]]
    assert train.make_hyper(Config(soft_labels=matrix), data).soft_labels.tolist() == matrix
    with pytest.raises(InputError, match="Give a matrix of 2 by 2"):
        train.make_hyper(Config(soft_labels="simulate"), data)


@pytest.mark.parametrize("name", ["da-cnn", "dan"])
def test_a_method_as_a_value_gets_its_own_papers_recipe(name):
    assert Config.paper(methods.METHODS[name]).group("traced") == Config.paper(name).group("traced")


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (LABELS, {"method": "dann", "bandwidth": 2}, "bandwidth changes nothing without"),
        (LABELS, {"method": "coral", "gamma": 3}, "gamma changes nothing without"),
        (LABELS, {"soft_k": 3}, "soft_k changes nothing without"),
        (LABELS, {"view": "order"}, "view changes nothing for windows"),
        (["ok"] * 40, {"method": "dann"}, "method changes nothing in a health model"),
    ],
)
def test_a_setting_that_nothing_reads_is_refused(labels, settings, message):
    with pytest.raises(InputError, match=message):
        jaxpump.fit([(tones(0), labels)], **settings)
