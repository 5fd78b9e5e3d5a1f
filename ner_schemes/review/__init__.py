"""Precision without references, and which predictions to trust. Everything here works on rows, one an extraction."""
