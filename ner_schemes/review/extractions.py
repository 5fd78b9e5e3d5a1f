"""Entity predictions as rows with features, the form that sampling, audits and the estimator share."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.analysis.wording import Sentence, joined, words_of_entities
from ner_schemes.arrays import offsets_of
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.corpus.options import TOKEN, WORD
from ner_schemes.corpus.span_fields import POSITION_AND_TYPE_KEYS, WORDS_KEYS
from ner_schemes.corpus.tagging import facing_nothing
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.scoring.evaluation import evaluation_of
from ner_schemes.scoring.options import DEFAULTS, ScoringKeywords
from ner_schemes.scoring.schemes import credit_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Row = dict[str, Any]

_CONTEXT = {True: 60, False: 400}  # tokens or characters shown on each side of an extraction
_NOT_FEATURES = frozenset({*POSITION_AND_TYPE_KEYS, *WORDS_KEYS, "word", "id", "features"})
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
    **options: "Unpack[ScoringKeywords]",
) -> list[Row]:
    """A row for each predicted entity, and one with a blank `extraction_id` for each sentence that has none.

    Args:
        predictions, texts, tokens, options: as for `score`.
        references: with them, each row's `judgement` says whether `scheme` counts it as correct.
        ids, groups: a value for each sentence.

    Returns:
        Rows for `sample`, `calibrate` and `Estimator.filter`. A span's other keys, such as `score`, become columns.

    Raises:
        InputError: as `score` does.
    """
    settings = DEFAULTS.updated(**options).nested()
    if settings.mode != "span":
        raise InputError("Extractions are whole entities. Leave out ", Setting("mode", "token"), ".")
    predicted = as_corpus(predictions, PREDICTIONS)
    given_order = [{"index": index} for index in range(len(predicted))] if predicted.origin or predicted.ids else None
    predicted = predicted.replaced(
        meta=given_order, as_spans=predicted.as_spans and predicted.as_spans.replaced(meta=given_order)
    )
    try:
        if references is None:
            settings = settings.updated(unit=settings.unit_of(PREDICTIONS))
            predicted = predicted.with_words(texts, tokens)
            evaluation = evaluation_of(facing_nothing(predicted.as_spans or predicted), settings)
        else:
            evaluation = evaluation_of(read_batch(predicted, references, texts, tokens), settings, needs_spans=True)
    except InputError as error:
        raise error.moved(side=PREDICTIONS if references is None and error.side == REFERENCES else error.side) from None
    lined_up, entities, total = evaluation.lined_up, evaluation.entities, evaluation.counts.sentences
    words, counts_tokens = lined_up.sentences, lined_up.unit == TOKEN
    # Joining may have put the predictions in another order, which their ids and groups must follow.
    joined_order = lined_up.sides and len(lined_up.sides.predictions) == total and lined_up.sides.predictions.meta
    order, size = ([each["index"] for each in joined_order], len(predicted)) if joined_order else (range(total), total)
    sentence_ids, group_of = (
        [own[index] for index in order]
        for own in (_for_each_sentence("ids", ids, size), _for_each_sentence("groups", groups, size))
    )

    rows = np.arange(entities.references, len(entities.start))
    rows = rows[entities.sentences(rows).argsort(kind="stable")]
    triples = list(zip(*(each.tolist() for each in entities.bounds(rows)), entities.type_names(rows)))
    is_correct, is_placed = (
        (credit_of(evaluation.states[rows], scheme) == 1).tolist(),
        entities.is_placed()[rows].tolist(),
    )
    offsets = offsets_of(np.bincount(entities.sentences(rows), minlength=total)).tolist()
    own_words = words_of_entities(lined_up, entities, rows)
    sources: list[Any] = [None] * len(rows)
    if lined_up.spans is not None and entities.input_row is not None:
        sources = lined_up.spans[1].spans(entities.input_row[rows] - len(lined_up.spans[0].type))

    lengths = np.diff(entities.offsets)
    table: list[Row] = []
    for sentence, units in enumerate([""] * total if words is None else words):
        own = range(offsets[sentence], offsets[sentence + 1])
        # Ids that follow from the content cannot collide when sheets from different files are read together.
        key = f"s{sentence + 1}_{_digest((sentence_ids[sentence], units))}"
        shared: Row = {"sentence_id": key if ids is None else str(sentence_ids[sentence]), "_sentence": sentence}
        if groups is not None:
            shared["group"] = group_of[sentence]
        if not own:
            table.append({"extraction_id": "", **shared, "sentence": joined(units[: 2 * _CONTEXT[counts_tokens]])})
        repeats: Counter[str] = Counter()
        for index in own:
            start, end, entity_type = triples[index]
            place = f"{start}_{end}"
            if lined_up.unit == WORD:  # a mention's bounds only number its words among all the others
                start, end, place = 0, len(own_words[index] or ""), _digest(own_words[index])
            name = f"{key}_{place}_{entity_type}"
            repeats[name] += 1
            row = {
                "extraction_id": name if repeats[name] == 1 else f"{name}_{repeats[name]}",
                **shared,
                "sentence": _marked(units, start, end, _CONTEXT[counts_tokens])
                if is_placed[index]
                else joined(units[: 2 * _CONTEXT[counts_tokens]]),
                "extraction": own_words[index] or "",
                "type": entity_type,
                "span_length": end - start,
                "extractions_in_sentence": len(own),
                "_span": sources[index] or triples[index],
            }
            if lined_up.decoded is not None or words is not None:
                row["sentence_length"] = int(lengths[sentence]) if words is None else len(units)
                row["length_unit"] = "tokens" if counts_tokens else "characters"
            if references is not None:
                row["judgement"] = is_correct[index]
            table.append(
                row | {column: value for column, value in _own_features(sources[index]).items() if column not in row}
            )
    return table


def _digest(content: Any) -> str:
    return hashlib.blake2b(ascii(content).encode(), digest_size=3).hexdigest()


def _for_each_sentence(name: str, values: Any, sentences: int) -> list[Any]:
    listed = [None] * sentences if values is None else list(values)
    if isinstance(values, str) or len(listed) != sentences:
        raise InputError(f"{name} must be a list with one item for each of the {sentences} sentences.")
    return listed


def _marked(units: Sentence, start: int, end: int, context: int) -> str:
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
