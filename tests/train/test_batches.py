import jax
import numpy as np
import pytest

from jaxpump import train


def source(labels):
    return np.asarray(labels, float)[:, None, None], labels


@pytest.mark.parametrize(("balance", "counts"), [(True, [5, 5]), (False, [9, 1])])
def test_class_shares_in_a_batch(balance, counts):
    data = train.make_data([source([0] * 90 + [1] * 10)], balance=balance)
    batch = train.draw_batch(jax.random.key(0), data, 10)
    assert np.bincount(batch.labels[0]).tolist() == counts
    np.testing.assert_array_equal(batch.sources[..., 0, 0], batch.labels)
    assert batch.target is None


def test_a_source_borrows_the_class_it_lacks():
    data = train.make_data([source([0, 1, 2] * 4), source([0, 1] * 4)], np.full((5, 1, 1), 9))
    batch = train.draw_batch(jax.random.key(0), data, 6)
    assert np.bincount(batch.labels[1]).tolist() == [2, 2, 2]
    assert (batch.target == 9).all() and batch.target.shape == (6, 1, 1)
