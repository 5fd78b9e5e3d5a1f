"""Annotations of equal standing: how well they agree, where they differ, and their vote.

All three are views of one table of the annotators' entities. Agreement is pairwise F1 (Hripcsak and Rothschild, 2005).
"""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations, groupby
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.joining import accepted, item_for_item, known_texts, omits_empty_items, stand_in_one_order
from ner_schemes.align.text_comparison import CorpusPair, are_same_tokens, have_same_characters
from ner_schemes.analysis.entity_rows import Identity, Sentence, described, identities, score_column, words_of_entities
from ner_schemes.arrays import Array, new_vocabulary, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import OWN_SIDE, Corpus, as_corpus, located
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.word_splitting import Finder
from ner_schemes.messages import InputError, Setting, quoted, warn
from ner_schemes.options import CHARACTER, DEFAULTS, TOKEN, WORD, Options, ScoringKeywords
from ner_schemes.result_types import Listing, ResultDict
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.evaluation import align_for_scoring, match, tallied, written_types
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import scheme_number
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import check_named_types, notice_short_ends

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack


class _SharedItems:
    """The entities, as they are scored, of the items that the same annotators did."""

    def __init__(self, corpora: Mapping[str, Corpus], options: Options, numbers: Sequence[int] | None = None) -> None:
        """`numbers` has each item's among those of all annotators, if these are only some."""
        self.names = tuple(corpora)
        self.alignment = alignment = align_for_scoring({_side_of(name): own for name, own in corpora.items()}, options)
        tokens = [corpus.tokens for corpus in alignment.corpora.values() if corpus.tokens is not None]
        if alignment.unwidened and not all(are_same_tokens(tokens[0], each) for each in tokens[1:]):
            raise InputError("The annotators have different tokens. Use ", Setting("mode", "span"), ".")
        with located(alignment.corpora):
            self.entities = in_scoring_units(selected_entities(alignment, options), options)
        self.numbers = numbers or range(len(self.entities.offsets) - 1)

    def ballot(self) -> dict[Identity, list[int]]:
        """In reading order: for each distinct entity, a row of each annotator who gave it."""
        rows = defaultdict(list)
        for own in map(self.entities.rows_of, range(len(self.names))):
            for row, identity in zip(own.tolist(), identities(self.alignment, self.entities, own)):
                rows[identity].append(row)
        return dict(sorted(rows.items()))


class Disagreement(NamedTuple):
    """An entity that some annotators of its item gave, and others did not."""

    sentence: int
    group: int  # the same for rows that overlap, directly or through others
    type: str
    start: int | None
    end: int | None
    text: str | None
    given_by: tuple[str, ...]
    not_given_by: tuple[str, ...]
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None  # the mean of those that were given


class Disagreements(Listing[Disagreement]):
    """In reading order, with the rows that overlap together."""

    def __init__(self, parts: Sequence[_SharedItems]) -> None:
        self.annotators = sorted({name for part in parts for name in part.names}, key=str)
        self.entities = 0  # how many distinct ones were given, disputed or not
        self._parts = parts
        rows = sorted((row for part in parts for row in self._rows_of(part)), key=lambda row: (row.sentence, row.group))
        groups = new_vocabulary()
        numbered = (row._replace(group=groups[row.sentence, row.group]) for row in rows)
        note = f"{len(rows):,} disagreements among {self.entities:,} entities."
        super().__init__("Disagreements", Disagreement, numbered, note)

    def __repr__(self) -> str:
        return f"<{self.note.removesuffix('.')}>"

    def words(self, sentence: int) -> Sentence:
        """The text or the tokens of a row's sentence, whichever its offsets count. Empty where they are not known."""
        part = next(part for part in self._parts if sentence in part.numbers)
        return "" if part.alignment.sentences is None else part.alignment.sentences[part.numbers.index(sentence)]

    def _rows_of(self, part: _SharedItems) -> list[Disagreement]:
        names, alignment, entities, given = part.names, part.alignment, part.entities, part.ballot()
        self.entities += len(given)
        disputed = {entity: rows for entity, rows in given.items() if len(rows) < len(names)}
        sides, in_order = entities.side_numbers().tolist(), sorted(names, key=str)
        scores = score_column(alignment, entities, np.arange(len(sides)))
        givers = [{names[sides[row]] for row in rows} for rows in disputed.values()]
        known = [[score for row in rows if (score := scores[row]) is not None] for rows in disputed.values()]
        return described(
            Disagreement,
            alignment,
            entities,
            np.array([rows[0] for rows in disputed.values()], np.int64),
            sentence=[part.numbers[entity.sentence] for entity in disputed],
            group=[group for _, own in groupby(disputed, lambda each: each.sentence) for group in _groups(list(own))],
            given_by=[tuple(name for name in in_order if name in own) for own in givers],
            not_given_by=[tuple(name for name in in_order if name not in own) for own in givers],
            score=[fmean(own) if own else None for own in known],
        )


def _groups(entities: Sequence[Identity]) -> list[int]:
    """For a sentence's sorted entities: a number that overlapping ones share. Mentions overlap if one holds another."""
    holders = {entity.words: {entity.words} for entity in entities if entity.words}
    finder = Finder(holders)
    for outer in holders:
        for inner in finder.find(outer):
            if holders[inner] is not holders[outer]:
                merged = holders[inner] | holders[outer]
                holders.update(dict.fromkeys(merged, merged))
    names: list[object] = []
    opening, reach = 0, 0
    for entity in entities:
        if entity.start >= reach:
            opening += 1
        reach = max(reach, entity.end)
        names.append(min(holders[entity.words]) if entity.words else opening)
    return list(map(new_vocabulary().__getitem__, names))


class AnnotatorPair(TypedDict):
    """The last two keys are only in the pairs over all types."""

    a: str
    b: str
    f1: float
    f1_ci: "NotRequired[list[float]]"
    sentences: "NotRequired[int]"
    resample: "NotRequired[str]"


class TypeAgreement(TypedDict):
    pairs: list[AnnotatorPair]
    mean: float
    sd: float


class Agreement(ResultDict):
    """What `agreement` returns."""

    _parts: Sequence[_SharedItems]

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["pairs"]) -> list[AnnotatorPair]: ...
        @overload
        def __getitem__(self, key: Literal["mean", "sd"]) -> float: ...
        @overload
        def __getitem__(self, key: Literal["per_type"]) -> dict[str, TypeAgreement]: ...
        @overload
        def __getitem__(self, key: Literal["scheme", "signature"]) -> str: ...

    @cached_property
    def disagreements(self) -> Disagreements:
        """A row for each entity that some annotators of an item gave and others did not, whatever the scheme."""
        return Disagreements(self._parts)


def agreement(
    annotations: Mapping[str, Annotations],
    scheme: str = "strict",
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Agreement:
    """Scores every annotator against every other. None is the reference, so their order changes no figure.

    Args:
        annotations: each annotator's name and annotations. Two corpora with ids are compared on the items they share.
        scheme: the scheme whose F1 is taken.
        texts, tokens, documents, options: as for `score`.

    Returns:
        "pairs", each with "a", "b" and "f1", and the "mean" and population "sd" of those F1s. "per_type" has the same
        for each type, over the pairs in which either annotator used it. Its `disagreements` list where they differ.

    Raises:
        InputError: as `score` does, naming the annotator.

    >>> agreement({"a": [["B-X", "B-Y"]], "b": [["B-X", "O"]], "c": [["B-X", "B-Y"]]})["per_type"]["Y"]["mean"]
    0.3333333333333333
    """
    settings = DEFAULTS.updated(**options).nested()
    scheme_number(scheme)
    if settings.coverage or settings.beta is not None:
        raise InputError("Agreement is in F1. Leave out ", Setting("coverage"), " and ", Setting("beta"), ".")
    corpora = {name: accepted(corpus) for name, corpus in _peers_of(annotations, texts, tokens, documents).items()}
    if any(corpus.has_mentions for corpus in corpora.values()):
        settings = settings.updated(match=settings.match or "words")
    items = _items_by_id(corpora)
    parts = [_SharedItems(corpora, settings)] if items is None else _by_annotators(corpora, items, settings)
    counted = _counted_pairs(parts, settings)

    pairs: list[Result] = []
    by_type: dict[str, list[Result]] = {}
    users_of: dict[str, set[str]] = defaultdict(set)
    signatures = set()
    for a, b in combinations(annotations, 2):
        if (order := (a, b) if (a, b) in counted else (b, a)) not in counted:
            warn(f"{a!r} and {b!r} have no item in common, and so no F1.")
            continue
        counts = counted[order]
        if items is not None and counts.sentences < max(len(corpora[a]), len(corpora[b])):
            sizes = f"{counts.sentences:,} items that both have, of {len(corpora[a]):,} and {len(corpora[b]):,}"
            warn(f"{a!r} and {b!r} are compared on the {sizes}.")
        result = counts.unchecked_scores()
        signatures.add(result["signature"])
        stated = {"sentences": counts.sentences} | ({"resample": counts.resampled} if counts.resampled else {})
        pairs.append({"a": a, "b": b, **_f1_of(result[scheme]), **stated})
        for name, row in result["per_type"].items():
            by_type.setdefault(name, []).append({"a": a, "b": b, **_f1_of(row[scheme])})
            users_of[name].update(own for own, count in zip(order, ("possible", "actual")) if row[scheme][count])
    _notice_lone_types(users_of)
    per_type = {name: _summary(by_type[name]) for name in sorted(by_type)}
    found = Agreement(
        scheme=scheme, **_summary(pairs), per_type=per_type, signature=f"{min(signatures)}|scheme:{scheme}"
    )
    found._parts = parts
    return found


def vote(
    annotations: Mapping[str, Annotations],
    min_votes: int | None = None,
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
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
    voters = _peers_of(annotations, texts, tokens, documents)
    needed = len(voters) // 2 + 1 if min_votes is None else whole_number("min_votes", min_votes, low=1)
    if needed > len(voters):
        raise InputError(f"There are only {len(voters)} voters. Use at most ", Setting("min_votes", len(voters)), ".")
    shared = _SharedItems(voters, settings)
    alignment, entities = shared.alignment, shared.entities
    check_named_types(written_types(alignment.entities, settings), settings)
    _check_no_token_is_ignored(alignment)

    kept = [rows for rows in shared.ballot().values() if len(rows) >= needed]
    scores = np.nan_to_num(alignment.scores_of(entities, np.arange(len(entities.start))), nan=1).tolist()
    firsts = np.array([rows[0] for rows in kept], np.int64)
    spans = [
        span | {"score": sum(scores[row] for row in rows) / len(voters)}
        for span, rows in zip(_as_spans(alignment, entities, firsts), kept)
    ]
    lengths = np.bincount(entities.sentences(firsts), minlength=len(entities.offsets) - 1)
    return _on_the_voters_items(alignment, unflatten(spans, lengths))


def _side_of(name: object) -> str:
    """What messages call an annotator."""
    return f"annotator {name!r}"


def _peers_of(
    annotations: Mapping[str, Annotations], texts: Texts | None, tokens: Tokens | None, documents: Keys | None
) -> dict[str, Corpus]:
    """In an order of their own, so that the caller's changes nothing. The first lends its words and its items."""
    if not isinstance(annotations, Mapping) or len(annotations) < 2:
        raise InputError('annotations must map two or more names to annotations, as in {"a": ..., "b": ...}.')
    corpora = {name: as_corpus(given, _side_of(name)) for name, given in annotations.items()}
    if any(given is not None for given in (texts, tokens, documents)):
        if not all(stand_in_one_order(CorpusPair(*one, *other)) for one, other in combinations(corpora.items(), 2)):
            raise InputError(
                "The annotators' ids differ or are in different orders, so it is open whose items the texts, tokens "
                "or documents describe. Give them in each annotator's Corpus."
            )
        corpora = {name: corpus.with_words(texts, tokens, documents) for name, corpus in corpora.items()}

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return corpora[name].tokens is None, not corpora[name].has_words, -len(corpora[name]), str(name)

    return {name: corpora[name] for name in sorted(corpora, key=rank)}


def _by_annotators(corpora: Mapping[str, Corpus], items: list[dict[str, int]], options: Options) -> list[_SharedItems]:
    """A table for each set of annotators who did the same items."""
    numbers_of = defaultdict(list)
    for number, item in enumerate(items):
        if len(item) > 1:
            numbers_of[tuple(item)].append(number)
    parts = []
    for names, numbers in numbers_of.items():
        own = {name: corpora[name].take([items[number][name] for number in numbers]) for name in names}
        parts.append(_SharedItems(own, options, numbers))
    return parts


def _items_by_id(corpora: Mapping[str, Corpus]) -> list[dict[str, int]] | None:
    """Who has each item, and where. None unless the ids show that some annotators did only some of the items."""
    if any(map(omits_empty_items, corpora.values())):  # an item that such a file lacks was done, and had no entities
        return None
    items: dict[str, dict[str, int]] = defaultdict(dict)
    for name, corpus in corpora.items():
        for index, key in enumerate(corpus.ids or ()):
            items[str(key)][name] = index
    first, *others = corpora.values()
    has_id_each = sum(map(len, items.values())) == sum(map(len, corpora.values()))
    sharing = {name for item in items.values() if len(item) > 1 for name in item}
    if not has_id_each or len(sharing) < len(corpora) or all(len(each) == len(items) for each in corpora.values()):
        return None
    # Each tool numbers the records its own way, so ids may differ where the words prove the order.
    return None if all(have_same_characters(first, other) for other in others) else list(items.values())


def _counted_pairs(parts: Sequence[_SharedItems], options: Options) -> dict[tuple[str, str], Counts]:
    by_pair = defaultdict(list)
    for part in parts:
        for (one, a), (other, b) in combinations(enumerate(part.names), 2):
            # Of the selected entities, since `join_adjacent` would leave alone whoever stands as the references.
            two = dataclasses.replace(part.alignment, entities=part.entities).select_two(one, other)
            with located(two.corpora):
                paired, pairing, states = match(two.entities, options)
            notice_short_ends(two, paired, pairing)
            by_pair[a, b].append(tallied(part.alignment, paired, states, options))
    every = [counts for own in by_pair.values() for counts in own]
    if not every[0].sentences:
        raise InputError(NO_INPUT)
    if len({counts.unit for counts in every if counts.tally.any()}) > 1:
        raise InputError("The pairs would be scored in different units. Give every annotator the same form.")
    check_named_types({name for part in parts for name in written_types(part.alignment.entities, options)}, options)
    return {pair: add_up(own) for pair, own in by_pair.items()}


def _notice_lone_types(users_of: Mapping[str, set[str]]) -> None:
    lone = defaultdict(list)
    for name, users in sorted(users_of.items()):
        if len(users) == 1:
            lone[min(users)].append(name)
    for user, names in lone.items():
        problem = f"Only {_side_of(user)} uses the types {quoted(names)}. If the others name them differently, use "
        warn(problem, Setting("type_map"), ".")


def _f1_of(row: Result) -> Result:
    return {key: row[key] for key in ("f1", "f1_ci") if key in row}


def _summary(pairs: Sequence[Result]) -> Result:
    scores = sorted(pair["f1"] for pair in pairs)  # even the rounding must not follow the annotators' order
    return {"pairs": list(pairs), "mean": float(np.mean(scores)), "sd": float(np.std(scores))}


def _check_no_token_is_ignored(alignment: Alignment) -> None:
    """The line leaves such tokens out, so its positions would not be the items' own."""
    for side, corpus in alignment.corpora.items():
        rows = corpus.tags or corpus.is_annotated
        if alignment.unit == TOKEN and rows is not None and len(rows.values) > alignment.entities.offsets[-1]:
            problem = "some tokens are marked to be ignored, which a vote cannot say. Tag or remove them."
            raise InputError(problem, place=corpus.place(side))


def _as_spans(alignment: Alignment, entities: EntityTable, rows: Array) -> list[dict[str, Any]]:
    counts, start, end = entities.pieces(rows)
    shift = entities.offsets[entities.sentences(rows)].repeat(counts)
    pieces = unflatten(np.array([start - shift, end - shift]).T.tolist(), counts)
    places: list[dict[str, Any]] = [
        {"start": own[0][0], "end": own[0][1]} if len(own) == 1 else {"fragments": own} for own in pieces
    ]
    unplaced = np.flatnonzero(~entities.is_placed()[rows])
    for index, words in zip(unplaced.tolist(), words_of_entities(alignment, entities, rows[unplaced])):
        is_mention = entities.start[rows[index]] < entities.offsets[-1]
        places[index] = {"text": words} if is_mention else {"start": 0, "end": 0, "text": words, "found": False}
    return [place | {"label": name} for place, name in zip(places, entities.type_names(rows))]


def _on_the_voters_items(alignment: Alignment, spans: Sequence[list[dict[str, Any]]]) -> Corpus:
    corpora = item_for_item(alignment.corpora)
    first = corpora[0]
    unit, texts, tokens = alignment.unit, first.texts, first.tokens
    if unit == CHARACTER:
        texts = alignment.sentences
    elif unit == TOKEN:
        tokens = alignment.sentences  # type: ignore[assignment]
    else:
        texts = known_texts(alignment.corpora)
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
