"""Merges the annotations of several annotators or systems by majority vote."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.corpora import corpora_with_same_items, known_texts
from ner_schemes.align.missing_items import omits_empty_items
from ner_schemes.align.text_comparison import are_same_tokens, characters_of, has_other_breaks
from ner_schemes.analysis.annotator_groups import AnnotatorGroup, check_annotators, read_annotations
from ner_schemes.analysis.entity_rows import entity_texts, number_entities
from ner_schemes.arrays import Array, encode, new_vocabulary, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import UNNAMED_CORPUS, Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_dicts import span_dicts
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import CHARACTER, DEFAULTS, SCORE_OPTIONS, TOKEN, WORD, ScoringKeywords

_OPTIONS_ABOUT_SCORES = ("mode", "min_overlap", "beta", "coverage", "confidence_level", "resample", "flat")


@document_arguments(tuple(name for name in SCORE_OPTIONS if name not in _OPTIONS_ABOUT_SCORES))
def vote(
    annotations: Mapping[str, Annotations],
    min_votes: int | None = None,
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Corpus:
    """Merge several annotations of the same items, keeping the entities that enough annotators or systems gave.

    Votes are on whole entities, and entities that overlap are all kept. If the voters spell an item or a text-only
    entity differently, the result has the spelling that most of them share.

    Args:
        annotations: A dict from each voter's name to its annotations, with one entry for each item: a list of tags,
            label ids, spans or text-only entities. They may also be a `Corpus`.
        min_votes: How many voters must give an entity. The default is more than half of them.

    Returns:
        A corpus of spans, or of text-only entities if any voter gave those. Each entity's "score" is the mean of the
        voters' scores, with 0 from a voter who did not give it and 1 from a voter who gave it with no score. The
        corpus keeps the ids, texts, tokens and documents, and the other fields on which all voters agree. Its
        attribute `failures` has each voter's counts `unanswered`, `unparsed`, `not_in_text` and `discarded`.

    Raises:
        InputError: If the input is invalid or ambiguous, `min_votes` is more than the number of voters, or some
            tokens are marked to be ignored. The message names the voter.

    Examples:
        >>> vote({"a": [["B-X", "B-Y"]], "b": [["B-X", "O"]], "c": [["B-X", "B-X"]]})[0]
        [{'start': 0, 'end': 1, 'label': 'X', 'score': 1.0}]

    See Also:
        `convert` writes the result to a file, and `agreement` measures how well the voters agree. On a vote,
        `errors(..., sort="score")` first lists the places where the references are most likely wrong.
    """
    settings = DEFAULTS.updated(**options).updated(mode="span")
    voters = read_annotations(annotations, texts, tokens, documents, settings)
    votes_needed = len(voters) // 2 + 1 if min_votes is None else whole_number("min_votes", min_votes, low=1)
    if votes_needed > len(voters):
        raise InputError(f"There are only {len(voters)} voters. Use at most ", Setting("min_votes", len(voters)), ".")
    group = AnnotatorGroup(voters, settings)
    alignment, entities = group.alignment, group.entities
    failures = check_annotators([group], settings)
    _check_no_token_is_ignored(alignment)
    if alignment.spans is not None:
        for _ in group.pair_annotators():  # pairing warns if a voter's spans seem to have inclusive end offsets
            pass

    numbers = number_entities(alignment, entities)  # identical entities of different voters share a number
    scores = np.nan_to_num(alignment.scores_of(entities, np.arange(len(numbers))), nan=1)  # no score counts as 1
    is_kept = np.bincount(numbers) >= votes_needed
    rows = _choose_rows(alignment, entities, numbers)[is_kept]
    mean_scores = np.bincount(numbers, scores)[is_kept] / len(voters)
    merged = _make_corpus(alignment, entities, rows, mean_scores).replaced(failures=failures)
    if all(map(omits_empty_items, voters.values())):  # then the result, too, lacks the items that have no entities
        return merged.replaced(origin=Origin("the vote", "vote", id_field="id", unlisted_status=Status.ANNOTATED))
    return merged


def _check_no_token_is_ignored(alignment: Alignment) -> None:
    """Raise an error if a voter has ignored tokens, such as tokens with the label -100.

    The alignment drops ignored tokens, so the offsets in the result would no longer fit the items.
    """
    for label, corpus in alignment.corpora.items():
        per_token = corpus.tags or corpus.is_annotated
        if alignment.unit != TOKEN or per_token is None:
            continue
        if len(per_token.values) > alignment.entities.item_bounds[-1]:
            kept_lengths = np.diff(alignment.entities.item_bounds)
            has_same_items = len(kept_lengths) == len(per_token.lengths)
            first_item = int((per_token.lengths > kept_lengths).argmax()) if has_same_items else None
            raise InputError(
                'some tokens are marked to be ignored (by the label -100, the tag "-" or a missing annotation in '
                "spaCy), which a vote cannot express. Tag or remove these tokens.",
                place=corpus.place(label, first_item),
            )


def _choose_rows(alignment: Alignment, entities: EntityTable, numbers: Array) -> Array:
    """Choose one voter's row to represent each distinct entity. `numbers` says which entity each row is.

    For an entity with no position, the chosen row has the spelling that most voters used.
    """
    votes_for_spelling = np.zeros(len(numbers), np.int64)
    unplaced = np.flatnonzero(~entities.is_placed())
    spellings = encode(entity_texts(alignment, entities, unplaced), new_vocabulary())
    entity_and_spelling = numbers[unplaced] * len(numbers) + spellings
    _, spelling, votes = np.unique(entity_and_spelling, return_inverse=True, return_counts=True)
    votes_for_spelling[unplaced] = votes[spelling]
    most_votes_first = (-votes_for_spelling).argsort(kind="stable")
    _, first_of_entity = np.unique(numbers[most_votes_first], return_index=True)
    return most_votes_first.take(first_of_entity)


def _make_corpus(alignment: Alignment, entities: EntityTable, rows: Array, scores: Array) -> Corpus:
    """Make the result of the vote: a corpus with the voters' items, and a span for each of the winning `rows`."""
    corpora = corpora_with_same_items(alignment.corpora)
    texts, tokens = _choose_texts_and_tokens(alignment, corpora)
    spans = span_dicts(entities, rows, _bounds_in_texts(alignment, entities, rows, texts))
    unplaced = np.flatnonzero(~entities.is_placed()[rows])
    # An entity with no position is either text-only, or a span whose text was not found in its item.
    is_text_only = (entities.start[rows] < entities.item_bounds[-1]).tolist()
    for index, text in zip(unplaced.tolist(), entity_texts(alignment, entities, rows[unplaced])):
        position_keys = {"text": text} if is_text_only[index] else {"start": 0, "end": 0, "text": text, "found": False}
        spans[index] = {**position_keys, "label": spans[index]["label"]}
    for span, score in zip(spans, scores.tolist()):
        span["score"] = score

    spans_in_items = np.bincount(entities.sentences(rows), minlength=len(entities.item_bounds) - 1)
    # These offsets are the library's own, so `ends` and `span_keys` must not be applied to them again.
    table = dataclasses.replace(read_spans(unflatten(spans, spans_in_items), UNNAMED_CORPUS), options=None)
    ids = next((corpus.ids for corpus in corpora if corpus.ids is not None), None)
    unit = None if alignment.unit == WORD else alignment.unit
    return Corpus(table, texts, tokens, ids, corpora[0].documents, _shared_fields(corpora), unit)


def _bounds_in_texts(
    alignment: Alignment, entities: EntityTable, rows: Array, texts: Sequence[str] | None
) -> tuple[Array, Array]:
    """Return the start and the end of each fragment of the rows, within its item.

    The offsets move if the item's chosen text differs only in white space from the text that they were aligned on.
    """
    fragment_counts, start, end = entities.pieces(rows)
    items = entities.sentences(rows).repeat(fragment_counts)
    start, end = start - entities.item_bounds[items], end - entities.item_bounds[items]
    if alignment.unit != CHARACTER or texts is alignment.sentences:
        return start, end
    for item, (old, new) in enumerate(zip(alignment.sentences or (), texts or ())):
        if old != new and characters_of(old) == characters_of(new):
            moved = slice(*items.searchsorted([item, item + 1]))
            old_spaces, new_spaces = TextLine([old]).spaces, TextLine([new]).spaces
            start[moved], end[moved] = new_spaces.bounds(old_spaces.rank(start[moved]), old_spaces.rank(end[moved]))
    return start, end


def _choose_texts_and_tokens(alignment: Alignment, corpora: Sequence[Corpus]) -> tuple[Sequence[str] | None, Any]:
    """Choose the text and the tokens of each item by majority. In a tie, the first voter's version wins."""
    texts: Any = corpora[0].texts
    tokens: Any = corpora[0].tokens
    if alignment.unit == CHARACTER:
        texts = alignment.sentences
    elif alignment.unit == TOKEN:
        tokens = alignment.sentences
    else:
        texts = known_texts(alignment.corpora)
    voted_tokens = _vote_on_items(tokens, [corpus.tokens for corpus in corpora])
    voted_texts = _vote_on_items(texts, [corpus.texts for corpus in corpora])
    if alignment.unit == TOKEN and tokens is not None and not _have_same_lengths(tokens, voted_tokens):
        voted_tokens = tokens  # the offsets count the original tokens, so the number of tokens must not change
    if voted_texts is texts and voted_tokens is tokens:
        return texts, tokens
    # Texts and tokens that no longer spell the same characters cannot both be kept. The offsets need only one of them.
    has_both = voted_texts and voted_tokens
    if has_both and list(map(characters_of, voted_texts)) != list(map(characters_of, voted_tokens)):
        return (None, voted_tokens) if alignment.unit == TOKEN else (voted_texts, None)
    return voted_texts, voted_tokens


def _have_same_lengths(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return one is other or list(map(len, one)) == list(map(len, other))


def _vote_on_items(default: Any, versions: Sequence[Any]) -> Any:
    """Return the most common version of each item's text or tokens, or `default` itself if that wins everywhere.

    Args:
        default: The texts or the tokens that the entities were aligned on, or None. They win a tie.
        versions: Each voter's texts or tokens, or None. A voter with other sentence breaks has no vote.
    """
    known = [version for version in versions if version is not None]
    different = [] if default is None else [version for version in known if not _are_equal(default, version)]
    if len(different) < 2:  # `default` has one vote and wins a tie, so it takes two different voters to beat it
        return default
    voting = [version for version in known if not has_other_breaks(default, version)]
    as_key = tuple if isinstance(default, CodedRows) else str
    winners = []
    for default_item, *items in zip(*(map(as_key, version) for version in (default, *voting))):
        votes = Counter(items)
        winners.append(max([default_item, *votes], key=votes.__getitem__))
    return winners


def _are_equal(one: Sequence[Any], other: Sequence[Any]) -> bool:
    if isinstance(one, CodedRows) and isinstance(other, CodedRows):
        return np.array_equal(one.lengths, other.lengths) and are_same_tokens(one, other)
    return one == other


def _shared_fields(corpora: Sequence[Corpus]) -> dict[str, Any] | None:
    """Return the items' extra fields on which all voters agree, such as a domain but not an annotator's name.

    Voters who have no extra fields are ignored.
    """
    fields = [{name: list(each.meta.column(name)) for name in each.meta.names} for each in corpora if each.meta]
    if not fields:
        return None
    shared = {name: values for name, values in fields[0].items() if all(each.get(name) == values for each in fields)}
    return shared or None
