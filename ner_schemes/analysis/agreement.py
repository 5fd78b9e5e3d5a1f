"""How well annotators agree, as pairwise F1 (Hripcsak and Rothschild, 2005)."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from ner_schemes.align.joining import accepted
from ner_schemes.align.links import omits_empty_items
from ner_schemes.align.same_words import are_same_tokens, have_same_characters
from ner_schemes.analysis.disagreements import Disagreements, SharedItems
from ner_schemes.analysis.peers import peers_of, side_of
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.findings import Findings
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import InputError, Setting, notify, quoted
from ner_schemes.options import DEFAULTS, Options, ScoringKeywords
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.evaluation import line_up_for, match, tallied, written_types
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import scheme_number
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import check_named_types, notice_short_ends

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack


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


class Agreement(Findings):
    """What `agreement` returns."""

    _parts: Sequence[SharedItems]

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
    **options: "Unpack[ScoringKeywords]",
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
    corpora = {name: accepted(corpus) for name, corpus in peers_of(annotations, texts, tokens, documents).items()}
    if any(corpus.has_mentions for corpus in corpora.values()):
        settings = settings.updated(match=settings.match or "words")
    items = _items_by_id(corpora)
    parts = [_shared(corpora, None, settings)] if items is None else _by_annotators(corpora, items, settings)
    counted = _counted_pairs(parts, settings)

    pairs: list[Result] = []
    by_type: dict[str, list[Result]] = {}
    users_of: dict[str, set[str]] = defaultdict(set)
    signatures = set()
    for a, b in combinations(annotations, 2):
        if (order := (a, b) if (a, b) in counted else (b, a)) not in counted:
            notify(f"{a!r} and {b!r} have no item in common, and so no F1.")
            continue
        counts = counted[order]
        if items is not None and counts.sentences < max(len(corpora[a]), len(corpora[b])):
            sizes = f"{counts.sentences:,} items that both have, of {len(corpora[a]):,} and {len(corpora[b]):,}"
            notify(f"{a!r} and {b!r} are compared on the {sizes}.")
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


def _shared(corpora: Mapping[str, Corpus], numbers: Sequence[int] | None, options: Options) -> SharedItems:
    lined_up = line_up_for({side_of(name): corpus for name, corpus in corpora.items()}, options)
    tokens = [corpus.tokens for corpus in lined_up.corpora.values() if corpus.tokens is not None]
    if lined_up.unwidened and not all(are_same_tokens(tokens[0], each) for each in tokens[1:]):
        raise InputError("The annotators have different tokens. Use ", Setting("mode", "span"), ".")
    with located(lined_up.corpora):
        entities = in_scoring_units(selected_entities(lined_up, options), options)
    return SharedItems(tuple(corpora), lined_up, entities, numbers or range(len(entities.offsets) - 1))


def _by_annotators(corpora: Mapping[str, Corpus], items: list[dict[str, int]], options: Options) -> list[SharedItems]:
    """A table for each set of annotators who did the same items."""
    numbers_of = defaultdict(list)
    for number, item in enumerate(items):
        if len(item) > 1:
            numbers_of[tuple(item)].append(number)
    return [
        _shared({name: corpora[name].take([items[each][name] for each in numbers]) for name in names}, numbers, options)
        for names, numbers in numbers_of.items()
    ]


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


def _counted_pairs(parts: Sequence[SharedItems], options: Options) -> dict[tuple[str, str], Counts]:
    by_pair = defaultdict(list)
    for names, lined_up, entities, _ in parts:
        for (one, a), (other, b) in combinations(enumerate(names), 2):
            # Of the selected entities, since `join_adjacent` would leave alone whoever stands as the references.
            two = dataclasses.replace(lined_up, entities=entities).facing(one, other)
            with located(two.corpora):
                paired, pairing, states = match(two.entities, options)
            notice_short_ends(two, paired, pairing)
            by_pair[a, b].append(tallied(lined_up, paired, states, options))
    every = [counts for own in by_pair.values() for counts in own]
    if not every[0].sentences:
        raise InputError(NO_INPUT)
    if len({counts.unit for counts in every if counts.tally.any()}) > 1:
        raise InputError("The pairs would be scored in different units. Give every annotator the same form.")
    check_named_types({name for part in parts for name in written_types(part.lined_up.entities, options)}, options)
    return {pair: add_up(own) for pair, own in by_pair.items()}


def _notice_lone_types(users_of: Mapping[str, set[str]]) -> None:
    lone = defaultdict(list)
    for name, users in sorted(users_of.items()):
        if len(users) == 1:
            lone[min(users)].append(name)
    for user, names in lone.items():
        problem = f"Only {side_of(user)} uses the types {quoted(names)}. If the others name them differently, use "
        notify(problem, Setting("type_map"), ".")


def _f1_of(row: Result) -> Result:
    return {key: row[key] for key in ("f1", "f1_ci") if key in row}


def _summary(pairs: Sequence[Result]) -> Result:
    scores = sorted(pair["f1"] for pair in pairs)  # even the rounding must not follow the annotators' order
    return {"pairs": list(pairs), "mean": float(np.mean(scores)), "sd": float(np.std(scores))}
