"""Estimates precision without references, and learns which predictions to trust.

An extraction is one predicted entity, or any other output that a person can judge as good or bad. A rater is a person
who judges extractions. Everything here works on rows, with one row for each extraction.
"""
