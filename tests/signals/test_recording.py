import numpy as np
import pytest

from jaxpump.errors import InputError
from jaxpump.signals import Channel, Recording


def test_columns_become_channels():
    recording = Recording.from_array(np.arange(12).reshape(6, 2), 3, label="worn")
    assert (recording.duration, recording.label) == (2, "worn")
    assert recording.channels[1].samples.tolist() == [1, 3, 5, 7, 9, 11]


@pytest.mark.parametrize(("shape", "rate"), [((), 1), (0, 1), ((2, 2, 2), 1), (9, 0), (9, np.nan)])
def test_impossible_arrays(shape, rate):
    with pytest.raises(InputError, match="positive rate"):
        Recording.from_array(np.zeros(shape), rate)


def test_a_cut_takes_the_same_seconds_of_every_channel():
    fast, slow = Channel("p", np.arange(100), 10), Channel("speed", np.arange(20), 2)
    part = Recording("a", (fast,), tach=slow).cut(2, 9).cut(1, 3)
    assert (part.offset, part.duration) == (3, 2)
    assert part.channels[0].samples[5:99:5].tolist() == [35, 40, 45]
    assert part.tach.samples[:].tolist() == [6, 7, 8, 9]
