"""Entity predictions as rows with features, the form that sampling, audits and the estimator share."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ner_schemes.analysis.texts import Texts, Units, joined
from ner_schemes.arrays import flatten, offsets_of
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.containers import unwrap
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.spans import TYPE_KEYS
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.scoring.evaluation import score_batch
from ner_schemes.scoring.options import DEFAULTS
from ner_schemes.scoring.schemes import credit_of

Row = dict[str, Any]

_CONTEXT = {True: 60, False: 400}  # tokens or characters shown on each side of an extraction
_NOT_FEATURES = frozenset({"start", "end", "word", "text", "id", "token_start", "token_end", "features", *TYPE_KEYS})
_RESERVED = frozenset({"judgement", "rater", "group"})


def extractions(
    *,
    predictions: Any,
    references: Any = None,
    texts: Any = None,
    tokens: Any = None,
    ids: Any = None,
    groups: Any = None,
    scheme: str = "strict",
    **options: Any,
) -> list[Row]:
    """A row for each predicted entity, and one with a blank `extraction_id` for each sentence that has none.

    `ids` and `groups` give a value for each sentence. A span's other keys, such as `score`, become columns. With
    `references`, each row's `judgement` says whether the scheme counts it as correct.
    """
    settings = DEFAULTS.updated(**options).nested()
    if settings.mode != "span":
        raise ValueError('Extractions are whole entities. Leave out mode="token".')
    predicted = unwrap(predictions, PREDICTIONS)
    try:
        # Without references the predictions face themselves, which reads them and checks them as usual.
        batch = read_batch(predicted, predicted if references is None else references)
        scored = score_batch(batch, settings)
    except InputError as error:
        raise error.on(PREDICTIONS if references is None and error.side == REFERENCES else error.side) from None
    scored.counts.scores()  # for its checks on the type names
    words, entities = Texts(batch, texts, tokens), scored.entities
    sentence_ids, group_of = (
        _for_each_sentence(*named, len(batch.lengths)) for named in (("ids", ids), ("groups", groups))
    )

    rows = np.arange(entities.references, len(entities.start))
    sentences, triples = entities.sentences(rows), entities.triples(rows)
    is_correct = (credit_of(scored.states[rows], scheme) == 1).tolist()
    offsets = offsets_of(np.bincount(sentences, minlength=len(batch.lengths))).tolist()
    sources: list[Any] = [None] * len(rows)
    if not isinstance(batch, LabelBatch) and entities.input_row is not None and isinstance(predicted, list):
        spans = flatten(predicted)
        sources = [spans[index] for index in (entities.input_row[rows] - len(batch.reference_types)).tolist()]

    table: list[Row] = []
    for sentence in range(len(batch.lengths)):
        units, own = words.units(sentence), range(offsets[sentence], offsets[sentence + 1])
        # Ids that follow from the content cannot collide when sheets from different files are read together.
        digest = hashlib.blake2b(ascii((sentence_ids[sentence], units)).encode(), digest_size=3).hexdigest()
        key = f"s{sentence + 1}_{digest}"
        shared: Row = {"sentence_id": key if ids is None else str(sentence_ids[sentence]), "_sentence": sentence}
        if groups is not None:
            shared["group"] = group_of[sentence]
        if not own:
            table.append(
                {"extraction_id": "", **shared, "sentence": joined(units[: 2 * _CONTEXT[words.counts_tokens]])}
            )
        repeats: Counter[str] = Counter()
        for index in own:
            start, end, entity_type = triples[index]
            name = f"{key}_{start}_{end}_{entity_type}"
            repeats[name] += 1
            row = {
                "extraction_id": name if repeats[name] == 1 else f"{name}_{repeats[name]}",
                **shared,
                "sentence": _marked(units, start, end, _CONTEXT[words.counts_tokens]),
                "extraction": joined(units[start:end]),
                "type": entity_type,
                "span_length": end - start,
                "extractions_in_sentence": len(own),
                "_span": sources[index] or triples[index],
            }
            if isinstance(batch, LabelBatch) or words.is_known:
                row["sentence_length"] = len(units) if words.is_known else int(batch.lengths[sentence])
                row["length_unit"] = "tokens" if words.counts_tokens else "characters"
            if references is not None:
                row["judgement"] = is_correct[index]
            table.append(
                row | {column: value for column, value in _own_features(sources[index]).items() if column not in row}
            )
    return table


def _for_each_sentence(name: str, values: Any, sentences: int) -> list[Any]:
    listed = [None] * sentences if values is None else list(values)
    if isinstance(values, str) or len(listed) != sentences:
        raise ValueError(f"{name} must be a list with one item for each of the {sentences} sentences.")
    return listed


def _marked(units: Units, start: int, end: int, context: int) -> str:
    if not units:
        return ""
    first, gap = max(0, start - context), "" if isinstance(units, str) else " "
    parts = [joined(units[first:start]), f"[[{joined(units[start:end])}]]", joined(units[end : end + context])]
    return "…" * (first > 0) + gap.join(filter(None, parts)) + "…" * (end + context < len(units))


def _own_features(span: Any) -> Row:
    if not isinstance(span, Mapping):
        return {}
    nested = span.get("features")
    features = {**span, **(nested if isinstance(nested, Mapping) else {})}
    return {key: value for key, value in features.items() if key not in _NOT_FEATURES and key not in _RESERVED}
