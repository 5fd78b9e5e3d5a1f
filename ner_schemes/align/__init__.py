"""Aligns the predictions with the references, so that their entities can be compared.

`alignment.py` runs three steps, and is the place to start reading:

1. Joining (`joining.py`) finds out which items belong together.
2. Resolving (`resolving.py`) finds out whether each corpus's offsets count tokens or characters.
3. Placing (`placing.py`) puts all entities into one table, with positions that mean the same in every corpus.
"""
