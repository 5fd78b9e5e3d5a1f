"""Reads tables with a row for each token: CoNLL, CSV, TSV, CoNLL-U and Excel workbooks.

The header and the first lines fix the layout, and every later line must fit it. These modules are the steps:

1. `separators.py` finds the separator, and `lines.py` delivers the lines in blocks.
2. `layout.py` and `header.py` learn from the first lines how many columns there are and where the tags are.
3. `table.py` splits all lines by that layout, which gives a `Table` with a row for each token.
4. `roles.py` chooses the columns of tokens, tags, sentences and documents.
5. `sentences.py` groups the rows into sentences and builds the corpora.

`table_formats.py` runs these steps. A table with a sentence or an entity in each row goes to `row_records.py` instead.
"""
