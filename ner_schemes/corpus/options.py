"""Moved to ner_schemes.options."""

from ner_schemes.options import *  # noqa: F403
from ner_schemes.options import Options

ReadingOptions = Options
