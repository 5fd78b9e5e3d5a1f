"""Pairs the entities of aligned corpora, counts the outcomes and computes the scores."""
