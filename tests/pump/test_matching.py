import numpy as np
import pytest

from jaxpump.pump import ripple_similarity, template_matching


def tone(order, points, phase=0.0):
    return np.sin(order * (2 * np.pi * np.arange(points) / points + phase))


def test_similarity_ignores_level_gain_phase_and_length():
    mixed = 7 + 3 * tone(9, 720, 0.123) + 4 * tone(2, 720)
    assert ripple_similarity(mixed, tone(9, 3600)) == pytest.approx(3 / 5, abs=1e-3)
    assert ripple_similarity(np.full(720, 0.1), tone(9, 720)) == 0


def test_template_matching_picks_the_likest_class():
    revolutions = [tone(order, 720, 1.0) + 0.5 * tone(5, 720) for order in (9, 1, 2)]
    templates = [tone(order, 360) for order in (1, 2, 9)]
    assert template_matching(revolutions, templates).tolist() == [2, 0, 1]
