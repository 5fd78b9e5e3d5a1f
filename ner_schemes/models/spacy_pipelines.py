"""Reads the predicted spans from the documents that a spaCy pipeline has processed."""

from collections.abc import Iterable, Sequence
from typing import Any

from ner_schemes.messages import InputError, quoted, warn

_ADVICE = "pass a function that returns the start_char, end_char and label_ of each span in that group."


def read_spacy_predictions(docs: Iterable[Any]) -> list[list[dict[str, Any]]]:
    """Return each document's entities. If the pipeline sets no entities, return the spans of its only span group."""
    sets_entities = False
    entities, groups = [], []
    for doc in docs:
        sets_entities |= len(doc) > 0 and doc.has_annotation("ENT_IOB")
        entities.append(_as_dicts(doc.ents))
        groups.append({name: _as_dicts(group, group.attrs.get("scores")) for name, group in doc.spans.items()})
    group_names = sorted({name for groups_of_doc in groups for name, spans in groups_of_doc.items() if spans})
    spans_of_group = {name: [groups_of_doc.get(name, []) for groups_of_doc in groups] for name in group_names}
    if sets_entities or not group_names:
        if ignored := [name for name in group_names if spans_of_group[name] != entities]:
            warn(f"The pipeline's span groups {quoted(ignored)} are left out. To score a group, {_ADVICE}")
        return entities
    if len(group_names) > 1:
        problem = f"The pipeline sets no entities, but has several span groups: {quoted(group_names)}."
        raise InputError(f"{problem} To choose a group, {_ADVICE}")
    return spans_of_group[group_names[0]]


def _as_dicts(spans: Sequence[Any], scores: Sequence[float] | None = None) -> list[dict[str, Any]]:
    """Turn spaCy's spans into dicts with character offsets. Without usable scores, every span gets the score 1."""
    # If another component has added spans to a span categorizer's group, the scores no longer match the spans.
    if scores is None or len(scores) != len(spans):
        scores = [1.0] * len(spans)
    return [
        {"start": span.start_char, "end": span.end_char, "label": span.label_, "score": float(score)}
        for span, score in zip(spans, scores)
    ]
