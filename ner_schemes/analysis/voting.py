"""One annotation from several."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.align.joining import item_for_item, known_texts
from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.peers import ballot_of, peers_of, side_of
from ner_schemes.analysis.wording import words_of_entities
from ner_schemes.arrays import Array, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.corpus import OWN_SIDE, Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import CHARACTER, DEFAULTS, TOKEN, WORD, ScoringKeywords
from ner_schemes.scoring.evaluation import line_up_for, written_types
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import check_named_types

if TYPE_CHECKING:
    from typing_extensions import Unpack


def vote(
    annotations: Mapping[str, Annotations],
    min_votes: int | None = None,
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: "Unpack[ScoringKeywords]",
) -> Corpus:
    """Keeps the entities that enough annotators or systems gave, whether or not they overlap.

    Args:
        annotations: each voter's name and annotations of the same items.
        min_votes: how many must give an entity. By default, more than half.
        texts, tokens, documents, options: as for `score`. Votes are on whole entities, whatever the `mode`.

    Returns:
        A corpus of spans, or of mentions if any voter gave those, for `score`, `errors` or `convert`. Each has as its
        "score" the mean of the voters' own: 0 from one who lacks it, and 1 from one who gives it no score.

    Raises:
        InputError: as `score` does, naming the voter, and for tokens that are marked to be ignored.

    >>> vote({"a": [["B-X", "B-Y"]], "b": [["B-X", "O"]], "c": [["B-X", "B-X"]]})[0]
    [{'start': 0, 'end': 1, 'label': 'X', 'score': 1.0}]
    """
    settings = DEFAULTS.updated(**options).updated(mode="span")
    voters = peers_of(annotations, texts, tokens, documents)
    needed = len(voters) // 2 + 1 if min_votes is None else whole_number("min_votes", min_votes, low=1)
    if needed > len(voters):
        raise InputError(f"There are only {len(voters)} voters. Use at most ", Setting("min_votes", len(voters)), ".")
    lined_up = line_up_for({side_of(name): corpus for name, corpus in voters.items()}, settings)
    check_named_types(written_types(lined_up.entities, settings), settings)
    _check_no_token_is_ignored(lined_up)

    entities = in_scoring_units(selected_entities(lined_up, settings), settings)
    kept = [rows for rows in ballot_of(lined_up, entities).values() if len(rows) >= needed]
    scores = np.nan_to_num(lined_up.scores_of(entities, np.arange(len(entities.start))), nan=1).tolist()
    firsts = np.array([rows[0] for rows in kept], np.int64)
    spans = [
        span | {"score": sum(scores[row] for row in rows) / len(voters)}
        for span, rows in zip(_as_spans(lined_up, entities, firsts), kept)
    ]
    lengths = np.bincount(entities.sentences(firsts), minlength=len(entities.offsets) - 1)
    return _on_the_voters_items(lined_up, unflatten(spans, lengths))


def _check_no_token_is_ignored(lined_up: LinedUp) -> None:
    """The line leaves such tokens out, so its positions would not be the items' own."""
    for side, corpus in lined_up.corpora.items():
        rows = corpus.tags or corpus.is_annotated
        if lined_up.unit == TOKEN and rows is not None and len(rows.values) > lined_up.entities.offsets[-1]:
            problem = "some tokens are marked to be ignored, which a vote cannot say. Tag or remove them."
            raise InputError(problem, place=corpus.place(side))


def _as_spans(lined_up: LinedUp, entities: EntityTable, rows: Array) -> list[dict[str, Any]]:
    counts, start, end = entities.pieces(rows)
    shift = entities.offsets[entities.sentences(rows)].repeat(counts)
    pieces = unflatten(np.array([start - shift, end - shift]).T.tolist(), counts)
    places: list[dict[str, Any]] = [
        {"start": own[0][0], "end": own[0][1]} if len(own) == 1 else {"fragments": own} for own in pieces
    ]
    unplaced = np.flatnonzero(~entities.is_placed()[rows])
    for index, words in zip(unplaced.tolist(), words_of_entities(lined_up, entities, rows[unplaced])):
        is_mention = entities.start[rows[index]] < entities.offsets[-1]
        places[index] = {"text": words} if is_mention else {"start": 0, "end": 0, "text": words, "found": False}
    return [place | {"label": name} for place, name in zip(places, entities.type_names(rows))]


def _on_the_voters_items(lined_up: LinedUp, spans: Sequence[list[dict[str, Any]]]) -> Corpus:
    corpora = item_for_item(lined_up.corpora)
    first = corpora[0]
    unit, texts, tokens = lined_up.unit, first.texts, first.tokens
    if unit == CHARACTER:
        texts = lined_up.sentences
    elif unit == TOKEN:
        tokens = lined_up.sentences  # type: ignore[assignment]
    else:
        texts = known_texts(lined_up.corpora)
    ids = next((each.ids for each in corpora if each.ids is not None), None)
    # These offsets are the library's own, which `ends` and `span_keys` must not read again.
    table = dataclasses.replace(read_spans(spans, OWN_SIDE), options=None)
    return Corpus(table, texts, tokens, ids, first.documents, _shared_fields(corpora), None if unit == WORD else unit)


def _shared_fields(corpora: Sequence[Corpus]) -> dict[str, Any] | None:
    """Those that all voters with fields have alike. The others, such as an annotator's name, are not the vote's."""
    fields = [{name: list(each.meta.column(name)) for name in each.meta.names} for each in corpora if each.meta]
    if not fields:
        return None
    return {name: own for name, own in fields[0].items() if all(each.get(name) == own for each in fields)} or None
