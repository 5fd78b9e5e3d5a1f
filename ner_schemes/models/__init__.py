"""Runs a model over data."""
