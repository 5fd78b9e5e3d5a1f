"""The first step: finds which items of the sides belong together."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.links import Link, link_of, omits_empty_items, spelled
from ner_schemes.align.same_words import Pair, pairs_of
from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import OWN_SIDE, Corpus, corpus_of
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import texts_and_tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, notify, quoted
from ner_schemes.options import OUTSIDE, Options

# Any number of corpora, each under the name that messages give it. The first gives the order and the sentence breaks.
# It is the standard for the others if its name is REFERENCES; otherwise all have equal standing.
Corpora = Mapping[str, Corpus]
POSITION = "position"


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


def join(corpora: Corpora, options: Options) -> dict[str, Corpus]:
    """Puts every side in the first one's order, and leaves out the items that an annotator turned down."""
    name, first = next(iter(corpora.items()))
    links = {pair.side: link_of(pair) for pair in pairs_of(corpora)}
    if omits_empty_items(first):
        first, links = _with_omitted_items(name, corpora, links, options)
    joined = {name: first}
    for side, link in links.items():
        pair = Pair(name, first, side, corpora[side])
        joined[side] = pair.corpus.noting(joined_by=POSITION) if link is None else _in_order(pair, link, options)
        joined[side] = _with_failures_filled(pair._replace(corpus=joined[side]), options)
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


def _with_omitted_items(
    name: str, corpora: Corpora, links: Mapping[str, Link | None], options: Options
) -> tuple[Corpus, dict[str, Link | None]]:
    """A first side with a row for each entity gains an empty item for each id that only other sides have."""
    first = corpora[name]
    ids = spelled(first.ids or ())
    for side, link in links.items():
        if link is not None and (unknown := Link(link.expected._replace(values=ids), link.given).unknown()):
            order = np.append(np.arange(len(first)), np.full(len(unknown), -1))
            words = corpora[side].take([0] * len(first) + unknown)
            ids += [link.given.values[index] for index in unknown]
            first = _with_empty_items(name, first, order, words, options).replaced(ids=tuple(ids))
    return first, {
        side: link and link._replace(expected=link.expected._replace(values=ids)) for side, link in links.items()
    }


def _in_order(pair: Pair, link: Link, options: Options) -> Corpus:
    """With the first side's ids or else the values that joined them, so that the two can be joined again."""
    first, key = pair.first, link.given.name
    corpus = _arranged(pair, link, options).noting(joined_by=f"the key {key}")
    if corpus.origin:  # a key that holds the ids is known not to hold the predictions
        corpus = corpus.noting(other_fields=tuple(name for name in corpus.origin.other_fields if name != key))
    if first.ids is None:
        return corpus.replaced(ids=tuple(link.expected.values)).noting(id_field=key)
    return corpus.replaced(ids=first.ids).noting(id_field=first.origin.id_field if first.origin else "")


def _arranged(pair: Pair, link: Link, options: Options) -> Corpus:
    first, corpus = pair.first, pair.corpus
    if link.expected.values == link.given.values:
        return corpus
    order = np.array(link.order(), np.int64)
    if first.origin and first.origin.omits_set_aside and (skipped := link.unknown()):
        notify(f"{corpus.place(pair.side)}: left out {len(skipped):,} records that the other side skipped.")
    is_absent = order < 0 if first.is_set_aside is None else (order < 0) & ~first.is_set_aside
    if not is_absent.any():  # any that it lacks are about to be left out
        return corpus.take(order.clip(0))
    arranged = _with_empty_items(pair.side, corpus, order, first, options)
    if omits_empty_items(corpus):
        return arranged
    index, lacking = int(is_absent.argmax()), corpus.place(pair.side)
    if options.missing != "empty":
        problem = f"the id {quoted(link.expected.values[index])} is not in {lacking}. Add its record or, to take "
        advice = "those that are absent to predict nothing, use ", Setting("missing", "empty"), "."
        raise InputError(problem, *advice, place=first.place(pair.first_side, index))
    had_failed = arranged.is_unanswered
    return arranged.replaced(is_unanswered=is_absent if had_failed is None else is_absent | had_failed)


def _with_failures_filled(pair: Pair, options: Options) -> Corpus:
    """A record that failed may lack the words and tags that the others have. It takes the first side's words."""
    corpus, has_failed = pair.corpus, pair.corpus.is_unanswered
    if has_failed is None or corpus.answers is not None or len(corpus) != len(pair.first):
        return corpus
    columns = [each for each in (corpus.texts, corpus.tokens, corpus.tags) if each is not None]
    blank = [index for index in has_failed.nonzero()[0].tolist() if not all(column[index] for column in columns)]
    if not blank:
        return corpus
    order = np.arange(len(corpus))
    order[blank] = -1
    filled = _with_empty_items(pair.side, corpus, order, pair.first, options)
    own = {name: getattr(corpus, name) for name in ("is_unanswered", "files", "lines", "ids", "meta", "records")}
    return filled.replaced(**own)


def _with_empty_items(side: str, corpus: Corpus, order: Array, other: Corpus, options: Options) -> Corpus:
    """The items in the given order, where -1 is one with no entities and with the words that `other` has there."""
    if not corpus:
        return corpus_of(Items(corpus.origin), [[]] * len(order), side)
    is_new = order < 0
    new, words = corpus.take(np.zeros(is_new.sum(), np.int64)), other.take(is_new.nonzero()[0])
    if not other.has_words:
        corpus, new = (each.replaced(texts=None, tokens=None) for each in (corpus, new))
    texts, tokens = texts_and_tokens(words) if other.has_words else (None, words.tags)
    if corpus.tags is None:
        annotations: CodedRows | SpanTable = new.annotations.where(np.zeros(new.annotations.lengths.sum(), bool))
    else:
        annotations = _outside_tags(side, corpus.tags, (new.tokens and tokens) or words.tags or tokens, options)
    new = new.replaced(
        annotations=annotations,
        texts=new.texts and texts,
        tokens=new.tokens and tokens,
        documents=new.documents and (words.documents or (None,) * len(new)),
        meta=new.meta and Fields.of_columns({}, len(new)),
        files=new.files and (corpus.place(side),) * len(new),
        lines=None if new.lines is None else new.lines * 0,
        answers=new.answers and ((None, ""),) * len(new),
        unread_answers=new.unread_answers and (None,) * len(new),
        is_unanswered=None if new.is_unanswered is None else np.zeros(len(new), bool),
        is_set_aside=None if new.is_set_aside is None else np.zeros(len(new), bool),
    )
    if corpus.layers is not None:
        raise InputError("layers cannot be made up for the sentences that are absent. Add those.", side=side)
    both = Corpus.concat([each.without_records().replaced(is_annotated=None) for each in (corpus, new)])
    return both.take(np.where(is_new, len(corpus) + is_new.cumsum() - 1, order))


def _outside_tags(side: str, tags: CodedRows, rows: CodedRows | None, options: Options) -> CodedRows:
    """As many as the rows have values, in the form of the given tags."""
    names = (tags.strings or options.id2label or ()) if tags.holds_ids else (OUTSIDE,)
    if rows is None or OUTSIDE not in names:
        problem = "records that are absent cannot be made up without their tokens and the tag O. Add those records."
        raise InputError(problem, side=side)
    size, strings = len(rows.values), tags.strings if tags.holds_ids else (OUTSIDE,)
    scores = None if tags.scores is None else np.ones(size)
    values = np.full(size, names.index(OUTSIDE))
    return dataclasses.replace(tags, values=values, lengths=rows.lengths, strings=strings, scores=scores)
