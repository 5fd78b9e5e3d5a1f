"""How well annotators agree, as pairwise F1 (Hripcsak and Rothschild, 2005)."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from ner_schemes.align.batches import read_batch
from ner_schemes.align.joining import accepted
from ner_schemes.align.same_words import have_same_characters
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.findings import Findings
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, notify, speaking_of
from ner_schemes.options import DEFAULTS, ScoringKeywords
from ner_schemes.scoring.evaluation import evaluation_of
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import scheme_number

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


def agreement(
    annotations: Mapping[str, Annotations],
    scheme: str = "strict",
    *,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: "Unpack[ScoringKeywords]",
) -> Agreement:
    """Scores every annotator against every other. F1 is the same whichever of two is taken for the reference.

    Args:
        annotations: each annotator's name and annotations. Two corpora with ids are compared on the items they share.
        scheme: the scheme whose F1 is taken.
        texts, tokens, documents, options: as for `score`.

    Returns:
        "pairs", each with "a", "b" and "f1", and the "mean" and population "sd" of those F1s. "per_type" has the same
        for each type, over the pairs in which either annotator used it.

    Raises:
        InputError: as `score` does, naming the annotator.

    >>> agreement({"a": [["B-X", "B-Y"]], "b": [["B-X", "O"]], "c": [["B-X", "B-Y"]]})["per_type"]["Y"]["mean"]
    0.3333333333333333
    """
    settings = DEFAULTS.updated(**options).nested()
    scheme_number(scheme)
    if not isinstance(annotations, Mapping) or len(annotations) < 2:
        raise InputError('annotations must map two or more names to annotations, as in {"a": ..., "b": ...}.')
    if settings.coverage or settings.beta is not None:
        raise InputError("Agreement is in F1. Leave out ", Setting("coverage"), " and ", Setting("beta"), ".")
    corpora = {
        name: _own_work(given, f"annotator {name!r}").with_words(texts, tokens, documents)
        for name, given in annotations.items()
    }
    if any(corpus.has_mentions for corpus in corpora.values()):
        settings = settings.updated(match="words")

    pairs: list[Result] = []
    by_type: dict[str, list[Result]] = {}
    signatures, units = set(), set()
    for a, b in combinations(corpora, 2):
        with speaking_of(f"{b!r} against {a!r}", {REFERENCES: f"annotator {a!r}", PREDICTIONS: f"annotator {b!r}"}):
            expected, predicted = _shared_items(corpora[a], corpora[b])
            counts = evaluation_of(read_batch(predicted, expected), settings).counts
            if settings.mode == "token":  # it counts the references' tokens, which must not depend on who is first
                mirrored = evaluation_of(read_batch(expected, predicted), settings).counts
                if mirrored.tally.sum() != counts.tally.sum():
                    raise InputError("the annotators have different tokens. Use ", Setting("mode", "span"), ".")
        result = counts.unchecked_scores()
        signatures.add(result["signature"])
        units.add(counts.unit)
        stated = {"sentences": counts.sentences} | ({"resample": counts.resampled} if counts.resampled else {})
        pairs.append({"a": a, "b": b, **_f1_of(result[scheme]), **stated})
        for name, row in result["per_type"].items():
            by_type.setdefault(name, []).append({"a": a, "b": b, **_f1_of(row[scheme])})
    if len(units) > 1:
        raise InputError("The pairs would be scored in different units. Give every annotator the same form.")
    per_type = {name: _summary(by_type[name]) for name in sorted(by_type)}
    return Agreement(
        scheme=scheme, **_summary(pairs), per_type=per_type, signature=f"{min(signatures)}|scheme:{scheme}"
    )


def _own_work(given: Any, side: str) -> Corpus:
    """Without the records that the annotator turned down. Agreeing throughout is no sign of a copy here."""
    return accepted(as_corpus(given, side).noting(other_fields=(), rival_fields=()))


def _shared_items(one: Corpus, other: Corpus) -> tuple[Corpus, Corpus]:
    ids = [list(map(str, corpus.ids or ())) for corpus in (one, other)]
    shared = set(ids[0]).intersection(ids[1])
    if not shared or len(shared) == max(map(len, map(set, ids))) or have_same_characters(one, other):
        return one, other
    notify(f"compared on the {len(shared):,} items that both have, of {len(one):,} and {len(other):,}.")
    first, second = (
        corpus.take([index for index, key in enumerate(own) if key in shared]) for corpus, own in zip((one, other), ids)
    )
    return first, second


def _f1_of(row: Result) -> Result:
    return {key: row[key] for key in ("f1", "f1_ci") if key in row}


def _summary(pairs: Sequence[Result]) -> Result:
    scores = [pair["f1"] for pair in pairs]
    return {"pairs": list(pairs), "mean": float(np.mean(scores)), "sd": float(np.std(scores))}
