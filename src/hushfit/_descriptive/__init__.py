"""Descriptive tables: `hushfit.describe` and its result."""
