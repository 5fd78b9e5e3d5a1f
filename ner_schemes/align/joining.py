"""The first step: finds which items of the sides belong together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.same_words import have_same_characters
from ner_schemes.corpus.corpus import OWN_SIDE, Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, notify, quoted

# Any number of corpora, each under the name that messages give it. The first gives the order and the sentence breaks.
# It is the standard for the others if its name is REFERENCES; otherwise all have equal standing.
Corpora = Mapping[str, Corpus]


class Sides(NamedTuple):
    """The two corpora of an evaluation."""

    references: Corpus
    predictions: Corpus

    @property
    def sides(self) -> dict[str, Any]:
        """As keywords, for `score(**files.sides)`."""
        return {REFERENCES: self.references, PREDICTIONS: self.predictions}

    @property
    def texts(self) -> Sequence[str] | None:
        return known_texts(self.sides)

    @property
    def tokens(self) -> CodedRows | None:
        return known_tokens(self.sides)

    def _repr_html_(self) -> str:
        return self.references._repr_html_() + self.predictions._repr_html_()


def known_texts(corpora: Corpora) -> Sequence[str] | None:
    return next((each.texts for each in item_for_item(corpora) if each.texts is not None), None)


def known_tokens(corpora: Corpora) -> CodedRows | None:
    return next((each.tokens for each in item_for_item(corpora) if each.tokens is not None), None)


def item_for_item(corpora: Corpora) -> list[Corpus]:
    """The first side and those that have as many items, which may therefore speak for it."""
    listed = list(corpora.values())
    return [each for each in listed if len(each) == len(listed[0])]


def join(corpora: Corpora) -> dict[str, Corpus]:
    """Puts every side in the first one's order, and leaves out the items that an annotator turned down."""
    (name, first), *others = corpora.items()
    joined = {name: first} | {side: _in_order_of(name, first, side, corpus) for side, corpus in others}
    for side in joined:
        if side == REFERENCES or name != REFERENCES or _has_no_annotation_there(joined[side], joined[name]):
            joined = _without_set_aside(joined, side)
    return joined


def with_documents(corpora: dict[str, Corpus]) -> dict[str, Corpus]:
    """Where the first side marks no documents, the first that does speaks for all."""
    name, first = next(iter(corpora.items()))
    marked = next((each for each in item_for_item(corpora) if each.documents is not None), first)
    return corpora if marked is first else corpora | {name: first.replaced(documents=marked.documents)}


def accepted(corpus: Corpus) -> Corpus:
    """Without the items that its annotator turned down."""
    return _without_set_aside({OWN_SIDE: corpus}, OWN_SIDE)[OWN_SIDE]


def _has_no_annotation_there(predictions: Corpus, references: Corpus) -> bool:
    return bool(predictions.origin and predictions.origin.sets_aside_both) and len(predictions) == len(references)


def _without_set_aside(corpora: dict[str, Corpus], side: str) -> dict[str, Corpus]:
    own = corpora[side]
    if own.origin is None or own.is_set_aside is None or not own.is_set_aside.any():
        return corpora
    why = "have no annotation" if own.origin.sets_aside_both else "the annotator turned down"
    notify(f"{own.origin.name}: left out {own.is_set_aside.sum():,} records that {why}.")
    kept = (~own.is_set_aside).nonzero()[0]
    return {name: each.take(kept) if len(each) == len(own) else each for name, each in corpora.items()}


def _in_order_of(name: str, first: Corpus, side: str, corpus: Corpus) -> Corpus:
    if first.ids is None or corpus.ids is None or first.ids == corpus.ids:
        return corpus
    expected, given = (list(map(str, each.ids or ())) for each in (first, corpus))
    if expected == given:
        return corpus
    index_of = {key: index for index, key in enumerate(given)}
    optional = (
        set() if first.is_set_aside is None else {expected[index] for index in np.flatnonzero(first.is_set_aside)}
    )
    known = set(expected)
    if len(index_of) == len(given) and len(known) == len(expected) and known - optional <= index_of.keys() <= known:
        return corpus.take([index_of.get(key, 0) for key in expected])
    # Each tool numbers the records its own way, so ids may differ where the words prove the order.
    if have_same_characters(first, corpus):
        return corpus
    for own_side, own, ids, others, other in (
        (name, first, expected, index_of.keys() | optional, corpus.place(side)),
        (side, corpus, given, known, first.place(name)),
    ):
        uses = Counter(ids)
        for index, key in enumerate(ids):
            if uses[key] > 1 or key not in others:
                fault = "occurs more than once" if uses[key] > 1 else f"is not in {other}"
                raise InputError(
                    f"the id {quoted(key)} {fault}. Records are joined by id, so give both sides one record for each; "
                    "without ids on one side they are joined by position.",
                    place=own.place(own_side, index),
                )
    raise AssertionError("ids that cannot be joined are repeated or missing")
