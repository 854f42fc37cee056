"""Solvers that post-process noisy gradients."""
