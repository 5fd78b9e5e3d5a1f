"""Moved to ner_schemes.options."""

from ner_schemes.options import *  # noqa: F403
