"""Several columns of tags that together are one nested annotation."""

import numpy as np

from ner_schemes.arrays import merge_codes
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.decoding import decode_side
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.messages import InputError
from ner_schemes.options import TOKEN, Options


def spans_of_layers(corpus: Corpus, side: str, options: Options) -> tuple[Corpus, tuple[str, ...]]:
    """The corpus with the entities of its layers, and the type of each that `tag_format` dropped."""
    assert corpus.layers is not None
    layers, lines = corpus.layers
    parts = []
    ill_formed: tuple[str, ...] = ()
    with located({side: corpus.replaced(part_lines=lines)}):
        for tags in layers:
            spans, decoded = decode_side(tags, side, options)
            if decoded.batch.size != len(tags.values):
                raise InputError("layers cannot leave a token unannotated, as - and -100 do. Write O.", side=side)
            parts.append(spans)
            ill_formed += decoded.ill_formed[0]
    sentence = np.concatenate([part.sentence_of_pieces() for part in parts])
    start, end = np.concatenate([part.start for part in parts]), np.concatenate([part.end for part in parts])
    codes, types = merge_codes([(part.type, part.types) for part in parts])
    # In the order of the text, and once however many layers hold it.
    _, kept = np.unique(np.stack([sentence, start, -end, codes], axis=1), axis=0, return_index=True)
    lengths = np.bincount(sentence[kept], minlength=len(lines))
    spans = SpanTable(lengths, start[kept], end[kept], codes[kept].astype(np.int64), types)
    first_lines = CodedRows(lines.values[lines.offsets[sentence[kept]] + spans.start], lengths)
    return corpus.replaced(annotations=spans, unit=TOKEN, part_lines=first_lines), ill_formed
