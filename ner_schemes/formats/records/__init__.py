"""Reads data that has a record for each item: JSON, JSON Lines, Parquet, Datasets, DataFrames and some CSV files.

Each format first makes a `RecordTable` (table.py). layouts.py sends a particular tool's records to that tool's reader.
All other records go to to_corpus.py, which reads the keys that keys.py chooses.
"""
