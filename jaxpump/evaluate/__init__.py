"""Scores, with labels and without."""
