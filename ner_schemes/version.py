"""Holds the version. It is kept in code because a metric that is loaded from the Hub has no package metadata."""

VERSION = "0.4.0"
