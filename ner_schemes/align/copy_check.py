"""Refuses predictions that seem to be a copy of the references.

Predictions are often saved beside a copy of the references. Reading that copy by accident would give a perfect score.
"""

from ner_schemes.align.corpora import Corpora, CorpusPair, pair_with_first
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.formats.advice import suggest_values
from ner_schemes.messages import PREDICTIONS, InputError, quoted


def refuse_copied_references(corpora: Corpora, entities: EntityTable) -> None:
    """Raise an error if some predictions equal the references, and another field of their file may be the real ones."""
    for number, pair in enumerate(pair_with_first(corpora), start=1):
        origin = pair.second.origin
        if origin is None or pair.second.annotations is pair.first.annotations:
            continue
        fields = origin.list_possible_predictions(pair.first.origin)
        if not fields or not entities.have_same_entities(0, number):  # Corpus 0 is the references.
            continue
        # A field that is always empty may hold the predictions of a model that found nothing. But if the spans that
        # were read look like a tool's output, such a field is more likely a key that the tool leaves unused.
        if _is_output_of_a_tool(pair):
            fields = [name for name in fields if not _is_always_empty(pair.second, name)]
        if fields:
            suggested = [fields[0], *(name for name in fields[1:] if name in origin.conflicting_fields)]
            raise InputError(
                f"{quoted(origin.field)} only repeats the references, so the predictions may be in {quoted(fields)}. "
                "Use ",
                *suggest_values(PREDICTIONS, suggested),
                " or, if the predictions are perfect, ",
                *suggest_values(PREDICTIONS, [origin.field]),
                ".",
                side=pair.second_name,
            )


def _is_output_of_a_tool(pair: CorpusPair) -> bool:
    """Tell whether the predicted spans have a model's scores or a known tool's keys, which the references lack."""
    predicted, expected = pair.second.annotations, pair.first.annotations
    if not isinstance(predicted, SpanTable) or predicted.written is None:
        return False
    has_tool_keys = bool(predicted.units)  # Only the keys of a known tool say what the offsets count.
    expected_keys = expected.written.keys if isinstance(expected, SpanTable) and expected.written else frozenset()
    has_keys_that_references_lack = not predicted.written.keys <= expected_keys
    return (has_tool_keys or predicted.scores is not None) and has_keys_that_references_lack


def _is_always_empty(corpus: Corpus, key: str) -> bool:
    if corpus.meta is None or key not in corpus.meta.names:
        return False
    return all(value in (None, [], {}) for value in corpus.meta.column(key))
