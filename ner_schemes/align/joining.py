"""The first step: finds which items of the sides belong together, by ids, a field that holds them, or position."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from string import digits
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.text_comparison import CorpusPair, have_same_characters, pairs_of, rows_of_other_characters
from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import OWN_SIDE, Corpus, corpus_of, located
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.text_line import texts_and_tokens
from ner_schemes.formats.answers.read_answers import without_marks
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted, warn
from ner_schemes.options import OUTSIDE, Options

_NULL = ""
_WHOLE_FLOAT = re.compile(r"\d+\.0|")  # or null
_ROW_NUMBER = re.compile(r"\d{1,18}")
# Any number of corpora, each under the name that messages give it. The first gives the order and the sentence breaks.
# It is the standard for the others if its name is REFERENCES; otherwise all have equal standing.
Corpora = Mapping[str, Corpus]
POSITION = "position"


class Key(NamedTuple):
    """A column of one side that may name its items."""

    name: str
    values: list[str]
    is_id: bool  # as opposed to some other field


class Link(NamedTuple):
    """A key of the first side, and one of the other side that has its values."""

    expected: Key
    given: Key

    def order(self) -> list[int]:
        """For each of the first side's items, the other's index, or -1."""
        index_of = {value: index for index, value in enumerate(self.given.values)}
        return [index_of.get(value, -1) for value in self.expected.values]

    def unknown(self) -> list[int]:
        """The other side's items that the first lacks."""
        known = set(self.expected.values)
        return [index for index, value in enumerate(self.given.values) if value not in known]


def link_of(pair: CorpusPair) -> Link | None:
    """None where the items go by position. Raises an InputError where the data speaks against every way."""
    links = [_with_null_records_named(link, pair.corpus) for link in _links(pair)]
    sound = [link for link in links if _is_sound(link, pair)]
    if sound and all(link.expected.values == link.given.values for link in sound):
        if len(set(sound[0].given.values)) < len(pair.corpus):  # ids that are repeated leave the order to position
            _check_position(pair)
        return sound[0]
    # Each tool numbers the records its own way, so ids count for nothing where the words prove the order.
    if links and not any(link.given.is_id and link.expected.is_id for link in sound) and _are_in_order(pair):
        # They cannot tell items with the same words apart.
        orders = ((link, link.order()) for link in sound)
        return next((link for link, order in orders if -1 not in order and _are_in_order(pair, order)), None)
    if sound:
        return _only(sound, pair)
    if links:
        raise _misfit(links[0], pair)
    _check_position(pair)
    return None


def stand_in_one_order(pair: CorpusPair) -> bool:
    """Whether the words of the first side's items are also those of the other's. Ask before giving them to both."""
    link = link_of(pair)
    return link is None or link.expected.values == link.given.values


def omits_empty_items(corpus: Corpus) -> bool:
    return corpus.unlisted_status is Status.ANNOTATED


def _omits_set_aside(corpus: Corpus) -> bool:
    return corpus.unlisted_status is Status.SKIPPED


def _links(pair: CorpusPair) -> Iterator[Link]:
    """Ids against ids, ids against a field that only the other side has, and else fields of one name."""
    first, corpus = pair.first, pair.corpus
    # Files in one order share their ids, which are a large part of their memory.
    expected = _ids(first)
    given = _ids(corpus, expected.values if expected and corpus.ids is first.ids else None)
    own_names, names = _field_names(first), _field_names(corpus)
    is_named = any(each.origin and each.origin.is_id_named for each in (first, corpus))
    if expected and given:
        if given.name in own_names and not is_named:  # the first side has that key too, but took its ids from another
            yield Link(_field(first, given.name), given)
            return
        yield Link(expected, given)
        if is_named:
            return
    candidates = [
        *(Link(expected, _field(corpus, name)) for name in names if expected and name not in own_names),
        *(Link(_field(first, name), given) for name in own_names if given and name not in names),
    ]
    if not (expected and given and (expected.values == given.values or set(given.values) <= set(expected.values))):
        candidates += [Link(_field(first, name), _field(corpus, name)) for name in names if name in own_names]
    yield from (link for link in candidates if _holds_ids(_with_null_records_named(link, corpus), pair))


def _ids(corpus: Corpus, known: list[str] | None = None) -> Key | None:
    name = corpus.origin.id_field if corpus.origin else ""
    return None if corpus.ids is None else Key(name or "id", known or spelled(corpus.ids), True)


def _field_names(corpus: Corpus) -> Sequence[str]:
    own = corpus.origin.id_field if corpus.origin else ""
    return [name for name in corpus.meta.keys if name != own] if corpus.meta else ()


def _field(corpus: Corpus, name: str) -> Key:
    assert corpus.meta is not None
    return Key(name, spelled(corpus.meta.column(name)), False)


def spelled(values: Sequence[Any]) -> list[str]:
    """pandas writes 7.0 for 7."""
    if any(issubclass(kind, float) for kind in set(map(type, values))):
        values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    written = [_NULL if value is None else str(value) for value in values]
    return [value[:-2] for value in written] if all(map(_WHOLE_FLOAT.fullmatch, written)) else written


def _with_null_records_named(link: Link, corpus: Corpus) -> Link:
    """A record that is null has no id, and stands for one of those that are lacking. All predict nothing alike."""
    given = link.given.values
    if corpus.is_unanswered is None or not corpus.is_unanswered[np.array(given, object) == _NULL].all():
        return link
    present = set(given)
    lacking = [value for value in link.expected.values if value not in present]
    if len(lacking) < given.count(_NULL) or len(present) == 1 or present.difference(link.expected.values, [_NULL]):
        return link
    spare = iter(lacking)
    return link._replace(given=link.given._replace(values=[value or next(spare) for value in given]))


def _holds_ids(link: Link, pair: CorpusPair) -> bool:
    """Counts and flags are numbers too, so numbers must fit throughout. One shared name among ids is telling."""
    if _is_sound(link, pair):
        return link.expected.is_id or link.given.is_id or len(pair.corpus) > 1
    shared = set(link.expected.values).intersection(link.given.values)
    return (link.expected.is_id or link.given.is_id) and not all(map(str.isdecimal, shared))


def _is_sound(link: Link, pair: CorpusPair) -> bool:
    """Whether each of the other side's items has one place. It may lack some of the first side's."""
    if link.expected.is_id and link.given.is_id and link.expected.values == link.given.values:
        return True
    expected, given = set(link.expected.values), set(link.given.values)
    if len(expected) < len(pair.first) or len(given) < len(pair.corpus):
        return False
    if _omits_set_aside(pair.first) and expected < given:
        # Its ids are those of a tool's tasks, which other numbers may contain by chance. Words would show that.
        return pair.corpus.has_words or link.given.name == link.expected.name
    return given <= expected or (omits_empty_items(pair.first) and not given.isdisjoint(expected))


def _are_in_order(pair: CorpusPair, order: list[int] | None = None) -> bool:
    return have_same_characters(pair.first, pair.corpus if order is None else pair.corpus.take(order))


def _only(links: Sequence[Link], pair: CorpusPair) -> Link:
    order = links[0].order()
    rival = next((link for link in links if link.order() != order), None)
    if rival is None:
        return links[0]
    if order == list(range(len(order))) and _are_in_order(pair):
        return links[0]
    one, other = (Setting("id_column", (link.expected.name, link.given.name)) for link in (links[0], rival))
    problem = "the records can be joined in two orders. Name the keys of the ids, with "
    raise InputError(problem, one, " or ", other, ".", place=pair.corpus.place(pair.side))


def _misfit(link: Link, pair: CorpusPair) -> InputError:
    advice = "Records are joined by id, so give both sides one record for each."
    for side, corpus, key in ((pair.first_side, pair.first, link.expected), (pair.side, pair.corpus, link.given)):
        uses = Counter(key.values)
        for index in (index for index, value in enumerate(key.values) if uses[value] > 1):
            problem = f"the id {quoted(key.values[index])} occurs more than once. {advice}"
            return InputError(problem, place=corpus.place(side, index))
    index = link.unknown()[0]
    if not (omits_empty_items(pair.first) or omits_empty_items(pair.corpus) or _omits_set_aside(pair.first)):
        advice += " Without ids on one side they are joined by position."
    if _omits_set_aside(pair.first):
        advice = (
            f"That export has the ids of tasks, and lacks those that were skipped. Call the key {link.expected.name}"
        )
        advice += " if it holds such ids, or use the full JSON export."
    return InputError(
        f"the id {quoted(link.given.values[index])} is not in {pair.first.place(pair.first_side)}. {advice}",
        place=pair.corpus.place(pair.side, index),
    )


def _check_position(pair: CorpusPair) -> None:
    first, corpus = pair.first, pair.corpus
    for side, own in (pair[:2], pair[2:]):
        if omits_empty_items(own):
            problem = "a row for each entity is joined by id, but no key of the other side has these ids. Add one."
            raise InputError(problem, place=own.place(side))
    _check_copies(pair)
    # Sides with words are held to those. Lists in memory are in the order that their maker chose.
    if corpus.origin is None or corpus.origin.joined_by or (first.has_words and corpus.has_words):
        return
    documents = [spelled(each.documents or ()) for each in (first, corpus)]
    if documents[0] != documents[1] and Counter(documents[0]) == Counter(documents[1]):
        problem = f"the documents stand in another order than in {first.place(pair.first_side)}. Sort both sides "
        raise InputError(problem, "alike, or give each record an id that no other has.", place=corpus.place(pair.side))
    keys = _keys(corpus)
    theirs = _keys(first) if keys else []
    keys = [key for key in keys if all(key.values != own.values for own in theirs)]
    for link in (Link(expected, given) for expected in theirs for given in keys):
        if _gives_another_order(link):
            advice = "Join the sides by them with "
        elif _gives_another_order(Link(*map(_without_leading_zeros, link))):
            advice = "Give them the same leading zeros and join the sides by them with "
        else:
            continue
        raise InputError(
            f"{quoted(link.given.name)} has the values of {quoted(link.expected.name)} in "
            f"{first.place(pair.first_side)}, in another order. {advice}",
            Setting("id_column", (link.expected.name, link.given.name)),
            ", or remove that key.",
            place=corpus.place(pair.side),
        )
    for key in keys:
        if _are_rows_out_of_order(key.values):
            raise InputError(
                f"{quoted(key.name)} numbers the records in another order than they stand in, and "
                f"{first.place(pair.first_side)} has no such key. Sort the records by it, or give both sides that key.",
                place=corpus.place(pair.side),
            )


def _check_copies(pair: CorpusPair) -> None:
    """An answer with marks has words of its own: its copy of the text."""
    answers = [answer or "" for answer, _ in pair.corpus.answers or ()]
    if not any("</" in answer for answer in answers) or not (texts := pair.first.plain_texts):
        return
    copies = list(map(without_marks, answers))
    unlike = [row for row, (text, copy) in enumerate(zip(texts, copies)) if text != copy]
    marked = [copy if "</" in answer else "" for answer, copy in zip(answers, copies)]
    with located({pair.side: pair.corpus}):
        pair.check_order(texts, marked, rows_of_other_characters(texts, copies, unlike))


def _without_leading_zeros(key: Key) -> Key:
    return key._replace(values=[value.lstrip("0") or value[:1] for value in key.values])


def _keys(corpus: Corpus) -> list[Key]:
    """Those whose values mostly differ, as ids do even where a job failed or was repeated."""
    keys = filter(None, [_ids(corpus), *(_field(corpus, name) for name in _field_names(corpus))])
    return [key for key in keys if len(set(key.values)) > len(corpus) / 2]


def _gives_another_order(link: Link) -> bool:
    """Small numbers may be counts that are shared by chance, so those must fit throughout."""
    expected, given = link.expected.values, link.given.values
    shared = set(expected).intersection(given) - {_NULL}
    may_be_counts = all(value.isdecimal() and len(value) < 3 for value in shared)
    if len(shared) <= 0.75 * len(given) or (may_be_counts and len(shared) < len(given)):
        return False
    return any(own != theirs for own, theirs in zip(given, expected) if own in shared)


def _are_rows_out_of_order(values: list[str]) -> bool:
    """Such as 2, 0, 1 or request-2, request-0, request-1. A few numbers from higher up may be counts."""
    named = list(filter(None, values))
    stem = named[0].rstrip(digits) if named else ""
    if not named or not all(_ROW_NUMBER.fullmatch(value.removeprefix(stem)) for value in named):
        return False
    numbers = [int(value.removeprefix(stem)) for value in named]
    is_run = len(set(numbers)) == len(numbers) and max(numbers) - min(numbers) < len(values)
    return is_run and (min(numbers) <= 1 or len(numbers) > 4) and numbers != sorted(numbers)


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
        pair = CorpusPair(name, first, side, corpora[side])
        joined[side] = pair.corpus.with_origin(joined_by=POSITION) if link is None else _in_order(pair, link, options)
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
    return len(predictions) == len(references) and Status.SKIPPED in np.asarray(predictions.status)


def _without_set_aside(corpora: dict[str, Corpus], side: str) -> dict[str, Corpus]:
    own = corpora[side]
    if own.origin is None or own.status is None or not (own.status >= Status.REJECTED).any():
        return corpora
    why = "have no annotation" if Status.SKIPPED in own.status else "the annotator turned down"
    warn(f"{own.origin.name}: left out {(own.status >= Status.REJECTED).sum():,} records that {why}.")
    kept = (~(own.status >= Status.REJECTED)).nonzero()[0]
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


def _in_order(pair: CorpusPair, link: Link, options: Options) -> Corpus:
    """With the first side's ids or else the values that joined them, so that the two can be joined again."""
    first, key = pair.first, link.given.name
    corpus = _arranged(pair, link, options).with_origin(joined_by=f"the key {key}")
    if corpus.origin:  # a key that holds the ids is known not to hold the predictions
        corpus = corpus.with_origin(other_fields=tuple(name for name in corpus.origin.other_fields if name != key))
    if first.ids is None:
        return corpus.replaced(ids=tuple(link.expected.values)).with_origin(id_field=key)
    return corpus.replaced(ids=first.ids).with_origin(id_field=first.origin.id_field if first.origin else "")


def _arranged(pair: CorpusPair, link: Link, options: Options) -> Corpus:
    first, corpus = pair.first, pair.corpus
    if link.expected.values == link.given.values:
        return corpus
    order = np.array(link.order(), np.int64)
    if _omits_set_aside(first) and (skipped := link.unknown()):
        warn(f"{corpus.place(pair.side)}: left out {len(skipped):,} records that the other side skipped.")
    is_absent = order < 0 if first.status is None else (order < 0) & (first.status < Status.REJECTED)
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
    return arranged.with_status(Status.UNANSWERED, is_absent)


def _with_failures_filled(pair: CorpusPair, options: Options) -> Corpus:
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
    own = {name: getattr(corpus, name) for name in ("status", "files", "lines", "ids", "meta", "records")}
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
        status=None if new.status is None else np.zeros(len(new), np.uint8),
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
