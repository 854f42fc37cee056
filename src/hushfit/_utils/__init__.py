"""Helpers that know nothing of privacy or of tables."""
