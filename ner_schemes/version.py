"""The version, kept in code because a metric loaded from the Hub has no package metadata."""

VERSION = "0.3.0"
