"""Merges several columns of tags, called layers, into one annotation with nested entities."""

import numpy as np

from ner_schemes.arrays import merge_codes
from ner_schemes.corpus.corpus import Corpus, locate_errors
from ner_schemes.corpus.decoding import decode_corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.messages import InputError
from ner_schemes.options import TOKEN, Options


def spans_of_layers(corpus: Corpus, corpus_name: str, options: Options) -> tuple[Corpus, tuple[str, ...]]:
    """Decode the layers of a corpus and merge their entities. An entity that several layers hold counts once.

    Returns:
        The corpus with the merged entities as token spans, and the types of the entities that were dropped because
        they are invalid in `tag_format`.
    """
    assert corpus.layers is not None
    layers, lines = corpus.layers
    parts = []
    dropped_types: tuple[str, ...] = ()
    with locate_errors({corpus_name: corpus.replaced(element_lines=lines)}):
        for layer_number, tags in enumerate(layers, 1):
            spans, decoded = decode_corpus(tags, corpus_name, options)
            if decoded.batch.size != len(tags.values):
                raise InputError(
                    f'layer {layer_number} of the nested tags has "-" or -100 in this sentence, but a token cannot be '
                    "ignored in a layer. Write O instead.",
                    side=corpus_name,
                    sentence=int((decoded.batch.lengths != tags.lengths).argmax()),
                )
            parts.append(spans)
            dropped_types += decoded.invalid_types[0]
    sentence = np.concatenate([part.sentence_of_pieces() for part in parts])
    start = np.concatenate([part.start for part in parts])
    end = np.concatenate([part.end for part in parts])
    codes, types = merge_codes([(part.type, part.types) for part in parts])
    # This sorts the entities by position, with longer ones first, and removes the duplicates.
    _, kept = np.unique(np.stack([sentence, start, -end, codes], axis=1), axis=0, return_index=True)
    lengths = np.bincount(sentence[kept], minlength=len(lines))
    spans = SpanTable(lengths, start[kept], end[kept], codes[kept].astype(np.int64), types)
    # Errors about an entity will point to the line of its first token.
    first_lines = CodedRows(lines.values[lines.item_bounds[sentence[kept]] + spans.start], lengths)
    return corpus.replaced(annotations=spans, unit=TOKEN, element_lines=first_lines), dropped_types
