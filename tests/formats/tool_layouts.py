"""Writers of other tools' files, for the round trip. Those that are not JSON or plain text use the tool itself."""

import io
import json
import tempfile
from pathlib import Path

import pytest
from support import read_leniently

LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def tool_layouts(layout, spans_in):
    def regions(sentence, row):
        text = " ".join(sentence)
        return [
            {"start": units(text[:start]), "end": units(text[:end]), "text": text[start:end], "labels": [name]}
            for start, end, name in spans_in(sentence, row)
        ]

    def units(text):
        return len(text.encode("utf-16-le")) // 2

    def label_studio(words, *sides):
        return json.dumps(
            [
                {"id": number, "data": {"text": " ".join(sentence)}, "predictions": []}
                | {
                    key: [{"result": [{"type": "labels", "value": each} for each in regions(sentence, row)]}]
                    for key, row in zip(["annotations", "predictions"], rows)
                }
                for number, (sentence, *rows) in enumerate(zip(words, *sides))
            ]
        )

    def one_side(record, suffix=".json", dump=json.dumps, **rest):
        def write(words, tags):
            return dump([record(*pair) for pair in zip(words, tags)])

        return layout(write, suffix, holds_both=False, **rest)

    def json_min(sentence, row):
        return {"text": " ".join(sentence), "annotator": 1, "annotation_id": 1, "label": regions(sentence, row)}

    def gliner(sentence, row):
        return {"tokenized_text": sentence, "ner": [[start, end - 1, name] for start, end, name in read_leniently(row)]}

    def presidio(sentence, row):
        text, keys = " ".join(sentence), ("start_position", "end_position", "entity_type", "entity_value")
        spans = [dict(zip(keys, (*span, text[span[0] : span[1]]))) for span in spans_in(sentence, row)]
        return {"full_text": text, "spans": spans}

    def training_tuple(sentence, row):
        return " ".join(sentence), {"entities": spans_in(sentence, row)}

    def pubtator(words, tags):
        lines = []
        for number, (sentence, row) in enumerate(zip(words, tags)):
            text = " ".join(sentence)
            lines += [f"{number}|t|{sentence[0]}", f"{number}|a|{' '.join(sentence[1:])}"]
            lines += [f"{number}\t{a}\t{b}\t{text[a:b]}\t{name}\tD1" for a, b, name in spans_in(sentence, row)]
            lines += [f"{number}\tCID\tD1\tD2", ""]
        return "\n".join(lines)

    def doc_bin(words, tags):
        spacy = pytest.importorskip("spacy")
        vocab = spacy.vocab.Vocab()
        docs = [spacy.tokens.Doc(vocab, sentence, ents=list(row)) for sentence, row in zip(words, tags)]
        return spacy.tokens.DocBin(docs=docs).to_bytes()

    def dataset(words, sides):
        import datasets

        keys = ["references", "predictions"] if sides[1:] else ["ner_tags"]
        ids = {key: [list(map(LABELS.index, row)) for row in side] for key, side in zip(keys, sides)}
        features = dict.fromkeys(keys, datasets.List(datasets.ClassLabel(names=LABELS)))
        features["tokens"] = datasets.List(datasets.Value("string"))
        return datasets.Dataset.from_dict(ids | {"tokens": words}, datasets.Features(features))

    def parquet(words, *sides):
        dataset(words, sides).to_parquet(file := io.BytesIO())
        return file.getvalue()

    def saved(words, *sides):
        with tempfile.TemporaryDirectory() as folder:
            dataset(words, sides).save_to_disk(folder, num_shards=min(3, len(words)))
            return {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    return {
        "Label Studio": layout(label_studio, ".json", cannot_hold="🙂"),  # both units may fit its words
        "Label Studio, JSON-MIN": one_side(json_min, cannot_hold="🙂"),
        "GLiNER": one_side(gliner),
        "Presidio": one_side(presidio),
        "training tuples": one_side(training_tuple),
        "training tuples, printed": one_side(training_tuple, ".txt", repr),
        "training tuples, tags": one_side(lambda words, row: (" ".join(words), {"words": words, "entities": row})),
        "PubTator": layout(pubtator, holds_both=False),
        "DocBin": layout(doc_bin, ".spacy", holds_both=False),
        "Parquet": layout(parquet, ".parquet"),
        "save_to_disk": layout(saved, ""),
    }
