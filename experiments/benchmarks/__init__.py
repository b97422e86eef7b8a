"""Benchmark cases, their PyTorch twins and the timing method."""
