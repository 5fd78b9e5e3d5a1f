"""Reads files into corpora. There is a module for each format, and read_file.py lists them all."""
