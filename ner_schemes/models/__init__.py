"""Runs NER models over data: transformers models and pipelines, spaCy pipelines and plain functions."""
