"""Solvers whose mechanism runs inside the core: perturbation, exponential sampling and PNSGD."""
