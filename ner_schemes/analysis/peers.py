"""Annotations of equal standing, and who among them gave each entity."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.wording import Identity, identities
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import InputError
from ner_schemes.options import Options
from ner_schemes.scoring.selection import in_scoring_units, selected_entities


class Ballot(NamedTuple):
    entities: EntityTable
    rows: dict[Identity, list[int]]  # in reading order; for each distinct entity, a row of each side that gave it


def side_of(name: object) -> str:
    """What messages call an annotator."""
    return f"annotator {name!r}"


def peers_of(
    annotations: Mapping[str, Annotations], texts: Texts | None, tokens: Tokens | None, documents: Keys | None
) -> dict[str, Corpus]:
    """In an order of their own, so that the caller's changes nothing. The first lends its words and its items."""
    if not isinstance(annotations, Mapping) or len(annotations) < 2:
        raise InputError('annotations must map two or more names to annotations, as in {"a": ..., "b": ...}.')
    corpora = {
        name: as_corpus(given, side_of(name)).with_words(texts, tokens, documents)
        for name, given in annotations.items()
    }

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return corpora[name].tokens is None, not corpora[name].has_words, -len(corpora[name]), str(name)

    return {name: corpora[name] for name in sorted(corpora, key=rank)}


def ballot_of(lined_up: LinedUp, options: Options) -> Ballot:
    entities = in_scoring_units(selected_entities(lined_up, options), options)
    rows = defaultdict(list)
    for side in range(len(entities.sides)):
        own = entities.rows_of(side)
        for row, identity in zip(own.tolist(), identities(lined_up, entities, own)):
            rows[identity].append(row)
    return Ballot(entities, dict(sorted(rows.items())))
