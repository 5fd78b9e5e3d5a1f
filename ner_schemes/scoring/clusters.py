"""The clusters of entities that statistics take to be independent: documents where there are several, or sentences."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from operator import is_not
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, new_vocabulary, offsets_of
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import DOCUMENT as DOCUMENT
from ner_schemes.options import SENTENCE as SENTENCE


@dataclasses.dataclass(eq=False)
class SentenceCounts:
    """Each entity's sentence, type and state, and each sentence's document."""

    sentence: Array
    type: Array
    state: Array
    documents: Sequence[Any]  # None for a sentence that is in none

    @classmethod
    def joined(cls, parts: Sequence["SentenceCounts"]) -> "SentenceCounts":
        starts = offsets_of(np.array([len(part.documents) for part in parts]))
        return cls(
            np.concatenate([part.sentence + start for part, start in zip(parts, starts)]),
            np.concatenate([part.type for part in parts]),
            np.concatenate([part.state for part in parts]),
            flatten(part.documents for part in parts),
        )

    @property
    def has_documents(self) -> bool:
        return any(map(is_not, self.documents, repeat(None)))

    def document_names(self) -> list[str | None]:
        """As they travel between processes: equal for the sentences of one document, and None for those in none."""
        return [None if _is_blank(name) else _spelled(name) for name in self.documents]

    def resampled(self, asked: str | None) -> str:
        """What a cluster is."""
        count = self._numbered_documents[1]
        if asked == DOCUMENT and not count:
            advice = " needs each sentence's document. Give ", Setting("documents"), ", or a file that marks them."
            raise InputError(Setting("resample", DOCUMENT), *advice)
        return asked or (DOCUMENT if count > 1 else SENTENCE)

    def clusters(self, asked: str | None) -> Array:
        """Each entity's cluster, as a number below the number of sentences."""
        return self._numbered_documents[0][self.sentence] if self.resampled(asked) == DOCUMENT else self.sentence

    @cached_property
    def _numbered_documents(self) -> tuple[Array, int]:
        """A number for each sentence's document, and how many have a name. A sentence in none stands by itself."""
        if not self.has_documents:
            return np.arange(len(self.documents)), 0
        keys = [index if name is None else name for index, name in enumerate(self.document_names())]
        vocabulary = new_vocabulary()
        return encode(keys, vocabulary).astype(np.int64), sum(isinstance(key, str) for key in vocabulary)


def _spelled(name: object) -> str:
    return f"{name} in {name.scope}" if hasattr(name, "scope") else str(name)


def _is_blank(name: Any) -> bool:
    return name is None or (isinstance(name, float) and bool(np.isnan(name)))
