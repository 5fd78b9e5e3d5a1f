"""Annotations of equal standing, and who among them gave each entity."""

from collections import defaultdict
from collections.abc import Mapping

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.wording import Identity, identities
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import InputError


def side_of(name: object) -> str:
    """What messages call an annotator."""
    return f"annotator {name!r}"


def peers_of(
    annotations: Mapping[str, Annotations], texts: Texts | None, tokens: Tokens | None, documents: Keys | None
) -> dict[str, Corpus]:
    """In an order of their own, so that the caller's changes nothing. The first lends its words and its items."""
    if not isinstance(annotations, Mapping) or len(annotations) < 2:
        raise InputError('annotations must map two or more names to annotations, as in {"a": ..., "b": ...}.')
    corpora = {name: as_corpus(given, side_of(name)) for name, given in annotations.items()}
    if any(given is not None for given in (texts, tokens, documents)):
        if len({tuple(map(str, corpus.ids)) for corpus in corpora.values() if corpus.ids is not None}) > 1:
            raise InputError(
                "The annotators' ids differ or are in different orders, so it is open whose items the texts, tokens "
                "or documents describe. Give them in each annotator's Corpus."
            )
        corpora = {name: corpus.with_words(texts, tokens, documents) for name, corpus in corpora.items()}

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return corpora[name].tokens is None, not corpora[name].has_words, -len(corpora[name]), str(name)

    return {name: corpora[name] for name in sorted(corpora, key=rank)}


def ballot_of(lined_up: LinedUp, entities: EntityTable) -> dict[Identity, list[int]]:
    """In reading order: for each distinct entity, a row of each side that gave it."""
    rows = defaultdict(list)
    for side in range(len(entities.sides)):
        own = entities.rows_of(side)
        for row, identity in zip(own.tolist(), identities(lined_up, entities, own)):
            rows[identity].append(row)
    return dict(sorted(rows.items()))
