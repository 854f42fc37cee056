"""Mechanisms. Each fixes its sampling, its noise and its charge together."""
