import numpy as np

from jaxpump.losses import sigmoid_ramp


def test_ramp_follows_its_definition():
    p = np.linspace(0, 1, 11)
    np.testing.assert_allclose(sigmoid_ramp(p), 2 / (1 + np.exp(-10 * p)) - 1, atol=1e-6)
    np.testing.assert_allclose(sigmoid_ramp(p, gamma=3), 2 / (1 + np.exp(-3 * p)) - 1, atol=1e-6)
