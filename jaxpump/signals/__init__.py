"""From recordings to windows: shaft angle, resampling and input views, in NumPy and SciPy."""

from jaxpump.signals.recipe import Recipe, candidate_views, make_recipe
from jaxpump.signals.recording import Channel, Recording
from jaxpump.signals.shaft import ShaftTrack, shaft_track
from jaxpump.signals.views import VIEWS
from jaxpump.signals.windows import Cutter, Windows, mean_revolution

__all__ = [
    "VIEWS",
    "Channel",
    "Cutter",
    "Recipe",
    "Recording",
    "ShaftTrack",
    "Windows",
    "candidate_views",
    "make_recipe",
    "mean_revolution",
    "shaft_track",
]
