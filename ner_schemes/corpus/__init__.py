"""Defines a corpus, which holds the references or one system's predictions, and the tags and spans in it."""
