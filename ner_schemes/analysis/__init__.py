"""Analyses what lies behind the scores: errors, slices, thresholds, annotators, and comparisons between systems."""
