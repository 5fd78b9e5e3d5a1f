"""Scoring, from the caller's input to the result. Needs NumPy and SciPy only; the Hub loads it with the metric."""
