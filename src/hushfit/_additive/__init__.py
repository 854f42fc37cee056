"""Additive models: knots, a roughness prior, and the private choice of curves and interactions."""
