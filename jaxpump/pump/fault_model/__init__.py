"""Diagnosis from simulation. Only `learn` needs JAX."""
