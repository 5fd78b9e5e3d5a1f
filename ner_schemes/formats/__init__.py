"""Readers for the files that corpora and predictions come in."""
