"""Joins corpora, which is the first step of alignment. Afterwards, items with the same index belong together.

`id_matching.py` decides what the corpora are joined by, and `missing_items.py` handles the items that a corpus lacks.
"""

from ner_schemes.align.corpora import (
    Corpora,
    CorpusPair,
    corpora_with_same_items,
    pair_with_first,
)
from ner_schemes.align.id_matching import IdMatch, find_id_match
from ner_schemes.align.missing_items import (
    add_unlisted_items,
    drop_excluded_items,
    fill_failed_items,
    omits_empty_items,
    reorder_items,
)
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.options import POSITION, Options


def join(corpora: Corpora, options: Options) -> dict[str, Corpus]:
    """Put every corpus into the order of the first, and leave out the items that an annotator rejected or skipped.

    Joining the result again changes nothing, so `score` can take what `read_files` returns.
    """
    pairs = pair_with_first(corpora)
    if options.join_by is not None:  # Store the option in the corpora, so that later checks can see it.
        pairs = [pair._replace(second=pair.second.replaced(join_by=options.join_by)) for pair in pairs]
    matches = [find_id_match(pair) for pair in pairs]
    first_name, first = next(iter(corpora.items()))
    if omits_empty_items(first):
        first, matches = add_unlisted_items(first, pairs, matches, options)

    joined = {first_name: first}
    for (_, _, name, corpus), match in zip(pairs, matches):
        if match is None:
            in_order = corpus.with_origin(joined_by=POSITION)
        else:
            in_order = _join_by_ids(CorpusPair(first_name, first, name, corpus), match, options)
        joined[name] = fill_failed_items(CorpusPair(first_name, first, name, in_order), options)
    return drop_excluded_items(joined)


def share_documents(corpora: dict[str, Corpus]) -> dict[str, Corpus]:
    """Give the first corpus the documents of another corpus, if it has none of its own."""
    first_name, first = next(iter(corpora.items()))
    source = next((corpus for corpus in corpora_with_same_items(corpora) if corpus.documents is not None), first)
    return corpora if source is first else corpora | {first_name: first.replaced(documents=source.documents)}


def _join_by_ids(pair: CorpusPair, match: IdMatch, options: Options) -> Corpus:
    """Return the second corpus in the order of the first.

    The result takes the ids of the first corpus, so that joining the two corpora again changes nothing.
    """
    first, key = pair.first, match.second.name
    corpus = reorder_items(pair, match, options)
    if first.ids is None:
        corpus = corpus.replaced(ids=tuple(match.first.values))
        id_field = key
    else:
        corpus = corpus.replaced(ids=first.ids)
        id_field = first.origin.id_field if first.origin else ""
    if corpus.origin is None:
        return corpus
    # A key that holds the ids cannot hold the predictions.
    other_fields = tuple(name for name in corpus.origin.other_fields if name != key)
    return corpus.with_origin(joined_by=f"the key {key}", id_field=id_field, other_fields=other_fields)
