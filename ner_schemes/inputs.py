"""Names for the types of what the public functions take. Each has an item for each sentence."""

from collections.abc import Iterable

# A Corpus, or any list, array, tensor or column of tags, label ids, spans or another tool's objects.
Annotations = Iterable[object]
Texts = Iterable[str]
Tokens = Iterable[Iterable[str]]
Keys = Iterable[object]  # ids, or the names of documents, groups or slices
