"""Measures inter-annotator agreement as the F1 between every two annotators (Hripcsak and Rothschild, 2005)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from typing_extensions import NotRequired, TypedDict, Unpack

from ner_schemes.align.missing_items import drop_rejected_items
from ner_schemes.analysis.annotator_groups import (
    AnnotatorGroup,
    check_annotators,
    find_partly_shared_items,
    group_by_annotators,
    label_of,
    read_annotations,
)
from ner_schemes.analysis.disagreements import DisagreementFinder, Disagreements
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import InputError, Setting, pluralize, quoted, warn
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, Options, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.evaluation import tally_states
from ner_schemes.scoring.failures import FailureCounts
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import scheme_number

_CountsOfPairs = dict[tuple[str, str], Counts]  # the first annotator of a pair is counted as the references


class AnnotatorPair(TypedDict):
    """Holds the agreement of the annotators `a` and `b`. Under `per_type`, it lacks the last two keys."""

    a: str
    b: str
    f1: float
    f1_ci: NotRequired[list[float]]
    sentences: NotRequired[int]
    resample: NotRequired[str]


class TypeAgreement(TypedDict):
    """Holds the agreement on one entity type."""

    pairs: list[AnnotatorPair]
    mean: float
    sd: float


class Agreement(ResultDict):
    """Holds what `agreement` returns: a dict of F1 scores, with the `disagreements` in an attribute.

    `agreement` describes the keys. JSON saves the scores, but not the disagreements.
    """

    _groups: Sequence[AnnotatorGroup] | None = None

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
        @overload
        def __getitem__(self, key: Literal["annotators"]) -> dict[str, FailureCounts]: ...

    @cached_property
    def disagreements(self) -> Disagreements:
        """A row for each entity that some annotators of an item gave and others did not, whatever the scheme.

        Raises:
            InputError: If this result was loaded from JSON.
        """
        return self._find_disagreements().list_all()

    def disagreements_in_pieces(self, rows_at_once: int = 10_000) -> Iterator[Disagreements]:
        """Make the `disagreements` piece by piece, so that a long list never has to be in memory at once.

        Args:
            rows_at_once: About how many rows a piece has. The rows of one item are always in the same piece.

        Returns:
            An iterator of one or more lists. The `note` of each list describes all the pieces together.
        """
        return self._find_disagreements().list_in_pieces(rows_at_once)

    def _find_disagreements(self) -> DisagreementFinder:
        if self._groups is None:
            raise InputError(
                "This result was loaded from JSON, which holds the scores but not the disagreements. Call `agreement` "
                "again, and save its disagreements with "
                'format_report(result.disagreements, format="json").'
            )
        return DisagreementFinder(self._groups, dict(self.get("annotators", {})))


@document_arguments(tuple(name for name in SCORE_OPTIONS if name not in ("beta", "coverage", "flat")))
def agreement(
    annotations: Mapping[str, Annotations],
    scheme: str = "strict",
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Agreement:
    """Measure inter-annotator agreement, as the F1 between every two annotators.

    No annotator is the reference, so their order changes no score. If the corpora have ids, annotators may have done
    different items, and every two annotators are compared on the items that both did.

    Args:
        annotations: A dict from each annotator's name to their annotations, with one entry for each item: a list of
            tags, label ids, spans or text-only entities. They may also be a `Corpus`.
        scheme: The scheme whose F1 is measured: "strict", "exact", "partial" or "ent_type".

    Returns:
        A dict with these keys. Its attribute `disagreements` lists the entities on which the annotators differ.

        - `pairs`: For every two annotators `a` and `b`, their `f1` and the number of items that they share
          (`sentences`). With `confidence_level`, each pair also has `f1_ci` and `resample`.
        - `mean`, `sd`: The mean and the population standard deviation of the pairs' F1.
        - `per_type`: The `pairs`, `mean` and `sd` for each entity type, over the pairs in which it was used.
        - `annotators`: For each annotator, the counts of failed predictions that apply: `unanswered`, `unparsed`,
          `not_in_text` and `discarded`.
        - `scheme`, `signature`: The settings.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown. The message names the annotator.

    Examples:
        >>> result = agreement({"ann": [["B-X", "B-Y"]], "bo": [["B-X", "B-X"]]}, texts=["Ada Oslo"])
        >>> result["mean"], [(row.text, row.type, row.given_by) for row in result.disagreements]
        (0.5, [('Oslo', 'X', ('bo',)), ('Oslo', 'Y', ('ann',))])

    See Also:
        `vote` merges the annotations by majority.
    """
    settings = DEFAULTS.updated(**options).nested()
    scheme_number(scheme)  # raises an error for an unknown scheme
    if settings.coverage or settings.beta is not None:
        raise InputError("Agreement is measured in F1. Leave out ", Setting("coverage"), " and ", Setting("beta"), ".")
    annotator_corpora = read_annotations(annotations, texts, tokens, documents, settings)
    corpora = {name: drop_rejected_items(corpus) for name, corpus in annotator_corpora.items()}
    if any(corpus.has_text_only_entities for corpus in corpora.values()):
        # Every group must then compare entities by their text, even a group in which all entities have offsets.
        settings = settings.updated(match=settings.match or "words")
    partly_shared_items = find_partly_shared_items(corpora)
    groups = (
        [AnnotatorGroup(corpora, settings)]
        if partly_shared_items is None
        else group_by_annotators(corpora, partly_shared_items, settings)
    )
    counts_of_pairs = _count_pairs(groups, settings)
    failures = check_annotators(groups, settings)
    if partly_shared_items is not None:
        _warn_about_unshared_items(counts_of_pairs, {name: len(corpora[name]) for name in annotations})
    scores, signature = _score_pairs(counts_of_pairs, list(annotations), scheme)
    result = Agreement(
        scheme=scheme,
        **scores,
        annotators={name: failures[name] for name in annotations},
        signature=f"{signature}|scheme:{scheme}",
    )
    result._groups = groups
    return result


def _count_pairs(groups: Sequence[AnnotatorGroup], options: Options) -> _CountsOfPairs:
    """Return the counts of every two annotators, added up over all the groups that contain both annotators."""
    counts_by_group = defaultdict(list)
    for group in groups:
        for names, entities, states in group.pair_annotators():
            counts_by_group[names].append(tally_states(group.alignment, entities, states, options))
    all_counts = [part for parts in counts_by_group.values() for part in parts]
    if not all_counts[0].sentences:
        raise InputError(NO_INPUT)
    if len({part.unit for part in all_counts if part.tally.any()}) > 1:
        raise InputError(
            "The annotations are in different units, such as tokens for some annotators and characters for others. "
            "Give all annotations in the same form, for example all as tags."
        )
    return {names: add_up(parts) for names, parts in counts_by_group.items()}


def _warn_about_unshared_items(counts_of_pairs: _CountsOfPairs, item_counts: Mapping[str, int]) -> None:
    """Warn of every two annotators who did not do the same items."""
    for a, b in combinations(item_counts, 2):
        counts = counts_of_pairs.get((a, b), counts_of_pairs.get((b, a)))
        if counts is None:
            warn(f"The annotators {a!r} and {b!r} have no item in common, so they have no F1.")
        elif counts.sentences < max(item_counts[a], item_counts[b]):
            warn(
                f"The annotators {a!r} and {b!r} are compared on the {pluralize(counts.sentences, 'item')} that both "
                f"have. In total, {a!r} did {item_counts[a]:,} and {b!r} did {item_counts[b]:,}."
            )


def _score_pairs(counts_of_pairs: _CountsOfPairs, names: Sequence[str], scheme: str) -> tuple[Result, str]:
    """Compute the F1 of every two annotators, in the order of `names`.

    Return the result's keys "pairs", "mean", "sd" and "per_type", and the signature.
    """
    pairs: list[Result] = []
    pairs_of_type = defaultdict(list)
    users_of_type: dict[str, set[str]] = defaultdict(set)
    for a, b in combinations(names, 2):
        first, second = (a, b) if (a, b) in counts_of_pairs else (b, a)
        if (counts := counts_of_pairs.get((first, second))) is None:
            continue
        result = counts.unchecked_scores()
        pairs.append({"a": a, "b": b, **_f1_with_interval(result[scheme]), "sentences": counts.sentences})
        if counts.resampled:
            pairs[-1]["resample"] = counts.resampled
        for entity_type, rows in result["per_type"].items():
            row = rows[scheme]
            pairs_of_type[entity_type].append({"a": a, "b": b, **_f1_with_interval(row)})
            # The first annotator was counted as the references, and the second as the predictions.
            uses = {first: row["possible"], second: row["actual"]}
            users_of_type[entity_type].update(name for name, count in uses.items() if count)
    _warn_about_types_of_one_annotator(users_of_type)
    per_type = {entity_type: _summarize(pairs_of_type[entity_type]) for entity_type in sorted(pairs_of_type)}
    # `min` chooses a signature that does not depend on the order of the annotators.
    signature = min(counts.signature for counts in counts_of_pairs.values())
    return {**_summarize(pairs), "per_type": per_type}, signature


def _warn_about_types_of_one_annotator(users_of_type: Mapping[str, set[str]]) -> None:
    """Warn of entity types that only one annotator uses.

    Types that differ only in letter case are skipped, because `check_annotators` has already warned of them.
    """
    spellings = Counter(map(str.casefold, users_of_type))
    types_of_user = defaultdict(list)
    for entity_type, users in sorted(users_of_type.items()):
        if len(users) == 1 and spellings[entity_type.casefold()] == 1:
            (only_user,) = users
            types_of_user[only_user].append(entity_type)
    for user, types in types_of_user.items():
        problem = f"Only {label_of(user)} uses the types {quoted(types)}. If the others name them differently, use "
        warn(problem, Setting("type_map"), ".")


def _f1_with_interval(row: Result) -> Result:
    return {key: row[key] for key in ("f1", "f1_ci") if key in row}


def _summarize(pairs: Sequence[Result]) -> Result:
    """Return the annotator pairs with the mean and the standard deviation of their F1."""
    scores = sorted(pair["f1"] for pair in pairs)  # sorted, so that not even rounding depends on the annotators' order
    return {"pairs": list(pairs), "mean": float(np.mean(scores)), "sd": float(np.std(scores))}
