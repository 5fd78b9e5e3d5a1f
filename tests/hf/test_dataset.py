"""The dataset builder and the converters."""

from types import SimpleNamespace

import datasets
import pytest
from support import ROOT, counts, tags

from ner_schemes import Corpus, read_file, score
from ner_schemes_metric import DatasetWithEntities, Entity, create_dataset, spans_from_mentions, spans_from_tags

ENTITIES = [Entity("FAC", "A building\nor a bridge"), Entity("LOC", "A place, such as Łódź")]
SENTENCES = ["in  New York", "no one", "Kyoto", "to Lima"]
TAGS = tags("O B-LOC I-LOC", "O O", "B-LOC", "O B-LOC")


def bounds(spans):
    return [(span["start"], span["end"]) for span in spans]


def test_tags_and_spans_give_the_same_rows():
    dataset = create_dataset(TAGS, SENTENCES)
    assert isinstance(dataset, datasets.Dataset)
    span = {"start": 4, "end": 12, "label": "LOC"}
    assert dataset[0] == {"tokens": ["in", "New", "York"], "ner_tags": TAGS[0], "text": SENTENCES[0], "spans": [span]}
    assert create_dataset(dataset["spans"], dataset["text"]).to_list() == dataset.to_list()
    assert create_dataset(TAGS[:1], [["in", "New York", "City"]])[0]["spans"] == [span | {"start": 3, "end": 16}]
    assert dataset.entities == [Entity("LOC", "")]


def test_a_span_that_cuts_a_word_splits_it():
    row = create_dataset([[(10, 14, "LOC"), (4, 9, "LOC")]], ["the Paris-Lyon. line"])[0]
    assert list(zip(row["tokens"], row["ner_tags"])) == [
        ("the", "O"), ("Paris", "B-LOC"), ("-", "O"), ("Lyon", "B-LOC"), (".", "O"), ("line", "O")
    ]  # fmt: skip


def test_entities_in_any_shape():
    given = [SimpleNamespace(name="A", description="a"), {"name": "B", "description": "b"}, "LOC"]
    assert create_dataset(TAGS, SENTENCES, given).entities == [("A", "a"), ("B", "b"), ("LOC", "")]


def test_class_labels_do_not_depend_on_the_rows():
    dataset = create_dataset(TAGS[2:], SENTENCES[2:], ENTITIES, class_labels=True)
    assert dataset.features["ner_tags"].feature.names == ["O", "B-FAC", "I-FAC", "B-LOC", "I-LOC"]
    assert dataset["ner_tags"] == [[3], [0, 3]]


def test_entities_survive(tmp_path):
    dataset = create_dataset(TAGS, SENTENCES, ENTITIES)
    changed = dataset.map(lambda row: {"n": len(row["tokens"])}).filter(lambda row: row["n"] > 1).select([2, 0])
    assert changed.entities == changed.train_test_split(0.5)["test"].entities == ENTITIES
    changed.save_to_disk(tmp_path / "saved")
    for other in (
        datasets.load_from_disk(tmp_path / "saved"),
        datasets.concatenate_datasets([dataset, create_dataset(TAGS, SENTENCES)]),
    ):
        read = DatasetWithEntities.from_dataset(other)
        assert (read.entities, read.to_list(), type(other)) == (ENTITIES, other.to_list(), datasets.Dataset)
    assert DatasetWithEntities.from_dataset(datasets.Dataset.from_dict({"ner_tags": TAGS})).entities == [("LOC", "")]


def test_a_dataset_in_format_1_opens():
    dataset = DatasetWithEntities.from_dataset(datasets.load_from_disk(ROOT / "tests/stored/dataset-1"))
    assert (dataset.entities, dataset["ner_tags"], dataset["text"]) == (ENTITIES, TAGS, SENTENCES)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (["O"], "sentence 1: the sentence has 1 tag for 2 tokens"),
        (["O", "B-PER"], "sentence 1: the type 'PER' is not in entities"),
        ([(0, 6, "LOC"), (3, 6, "FAC")], "sentence 1: the spans .* overlap"),
        ([(3, 9, "LOC")], "sentence 1, position 0: .* ends past the text"),
        ([(2, 3, "LOC")], "sentence 1: .* lies on no word"),
    ],
)
def test_bad_annotations(second, message):
    with pytest.raises(ValueError, match=message):
        create_dataset([["O"] if isinstance(second[0], str) else [], second], ["hm", "no one"], ENTITIES)


def test_spans_from_tags():
    assert spans_from_tags(TAGS[0]) == [{"start": 1, "end": 3, "label": "LOC"}]
    assert list(map(bounds, spans_from_tags(TAGS, SENTENCES))) == [[(4, 12)], [], [(0, 5)], [(3, 7)]]
    assert bounds(spans_from_tags([0, 1, 0], "(Lima)", ["(", "Lima", ")"], id2label=["O", "B-LOC"])) == [(1, 5)]
    with pytest.raises(ValueError, match="3 tags for 1 token"):
        spans_from_tags(TAGS[0], "Lima")
    with pytest.raises(ValueError, match="'Lime' does not come next"):
        spans_from_tags(["B-LOC"], "Lima", ["Lime"])


def test_spans_from_mentions():
    text = "New York, Yorkshire, York and York"
    spans = spans_from_mentions(
        text, [("York", "LOC"), {"text": "New York", "type": "LOC"}, ("York", "LOC"), ("Leeds", "LOC")]
    )
    assert bounds(spans[:3]) == [(21, 25), (0, 8), (30, 34)]
    references = [[(0, 8, "LOC"), (21, 25, "LOC"), (30, 34, "LOC")]]
    assert counts(score(predictions=[spans], references=references)["partial"]) == (3, 0, 0, 0, 1)
    assert bounds(spans_from_mentions("我在北京工作", [("北京", "LOC")])) == [(2, 4)]


def test_splits_in_one_tag_format_get_the_same_label_ids():
    splits = [[["I-X", "I-X"]], [["E-X", "I-X"]]]
    datasets = [create_dataset(gt, ["a b"], ["X"], class_labels=True, tag_format="IOE1") for gt in splits]
    assert [each.features["ner_tags"].feature.names for each in datasets] == [["O", "I-X", "E-X"]] * 2


def test_entities_survive_added_columns_and_rows():
    dataset = create_dataset([["B-X"]], ["a"], {"X": "Any"})
    assert dataset.add_item(dataset[0]).add_column("n", [1, 2]).entities == [Entity("X", "Any")]


def test_a_corpus_brings_its_words_and_its_unit(write):
    by_token = Corpus([[(1, 3, "LOC")]], tokens=tags("in New York"))
    for sentences in (None, by_token.tokens):
        assert create_dataset(by_token, sentences)["ner_tags"] == tags("O B-LOC I-LOC")
    records = [
        {"text": "The end", "answer": "reject"},
        {"text": "Bob left", "spans": [[0, 3, "PER"]], "answer": "accept"},
    ]
    dataset = create_dataset(read_file(write("a.jsonl", records)))
    assert (dataset["text"], dataset["ner_tags"]) == (["Bob left"], tags("B-PER O"))


ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


@pytest.mark.parametrize("options", [{}, {"tag_format": "BILOU"}, {"tag_format": "IO"}, {"suffix": True}])
def test_a_dataset_from_spans_names_every_label_of_its_entities(metric, options):
    dataset = metric.create_dataset([[ADA]], ["Ada left"], ["PER", "LOC"], class_labels=True, **options)
    assert dataset.features["ner_tags"].feature.names == ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    assert list(dataset["ner_tags"]) == [[1, 0]]
