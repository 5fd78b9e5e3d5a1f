"""A module for each format, and the table that lists them. They know `corpus` and nothing of scoring."""
