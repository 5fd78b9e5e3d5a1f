"""Scoring real spaCy and transformers pipelines, and plain functions."""

import datasets
import evaluate
import pytest
from support import counts, tags

from ner_schemes import score
from ner_schemes_metric import Entity, create_dataset, evaluate_model, spans_from_mentions

YORK = create_dataset(
    tags("B-LOC I-LOC I-LOC O O"), ["New New York is beautiful"], [Entity("FAC", "A building"), "LOC"]
)


@pytest.fixture
def york_finder(tiny_model):
    """A real BERT, set by hand to tag the word york wherever it stands."""
    import torch
    import transformers

    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights.fill_("LayerNorm.weight" in name)
        model.bert.embeddings.word_embeddings.weight[tokenizer.vocab["york"], 0] = 1
        model.classifier.weight[1, 0], model.classifier.bias[0] = 1, 0.5
    return model, tokenizer


def test_spacy(load):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "York"}])
    assert evaluate_model(nlp, YORK)["overall_f1_macro"] == 0
    assert evaluate_model(nlp, YORK, mode="token")["overall_f1_macro"] == 0.5
    assert load(mode="token").evaluate_model(nlp, YORK)["overall_f1_macro"] == 0.5


@pytest.mark.parametrize(
    ("spans", "as_said", "widened"),
    [
        ([(1, 10, "LOC")], (0, 1, 0, 0, 0), (1, 0, 0, 0, 0)),
        ([(0, 13, "LOC")], (1, 0, 0, 0, 0), (1, 0, 0, 0, 0)),
        ([(8, 10, "LOC"), (10, 12, "LOC")], (0, 1, 0, 0, 1), (0, 1, 0, 0, 0)),
        ([(0, 12, "LOC")] * 2, (1, 0, 0, 0, 1), (1, 0, 0, 0, 1)),
        (spans_from_mentions(YORK[0]["text"], [("Leeds", "LOC"), ("Hull", "LOC")]), (0, 0, 0, 1, 2), (0, 0, 0, 1, 2)),
    ],
    ids=["part of a word", "trailing space", "pieces of a word", "a repeat", "not in the text"],
)
def test_functions(spans, as_said, widened):
    plain, expanded = (evaluate_model(lambda text: spans, YORK, alignment_mode=mode) for mode in ("strict", "expand"))
    assert (counts(plain["strict"]), counts(expanded["strict"])) == (as_said, widened)
    assert plain == score(predictions=[spans], references=YORK["spans"], texts=YORK["text"])
    assert "alignment_mode:expand" in expanded["signature"]


def test_types_are_renamed_once():
    rows = [{"tokens": ["Paris", "Alps"], "ner_tags": ["B-GPE", "B-LOC"]}]
    result = evaluate_model(lambda text: [(0, 5, "GPE"), (6, 10, "LOC")], rows, type_map={"GPE": "LOC", "LOC": "GEO"})
    assert (result["overall_f1"], list(result["per_type"])) == (1, ["GEO", "LOC"])


def test_other_datasets_and_their_faults():
    features = datasets.Features(
        w=datasets.List(datasets.Value("string")), y=datasets.List(datasets.ClassLabel(names=["O", "B-X"]))
    )
    dataset = datasets.Dataset.from_dict({"w": [["to", "Lima"]], "y": [[0, 1]]}, features)
    assert evaluate_model(lambda text: [(3, 7, "X")], dataset, token_column="w", tag_column="y")["overall_f1"] == 1
    with pytest.raises(ValueError, match="tag_column"):
        evaluate_model(lambda text: [], dataset)
    with pytest.raises(ValueError, match=r"sentence 0, position 0: .* ends past the text"):
        evaluate_model(lambda text: [(0, 99, "LOC")], YORK)


@pytest.mark.parametrize("strategy", [None, "simple", "first"])
def test_text_longer_than_the_window_is_scored_whole(york_finder, strategy):
    import transformers

    words = ["york" if number % 7 == 0 else "the" if number % 2 else "road" for number in range(701)]
    dataset = create_dataset([["B-X" if word == "york" else "O" for word in words], [], ["B-X"]], [words, [], ["York"]])
    model, tokenizer = york_finder
    pipeline = transformers.pipeline("ner", model=model, tokenizer=tokenizer, aggregation_strategy=strategy)
    assert counts(evaluate_model(pipeline, dataset, batch_size=2)["strict"]) == (102, 0, 0, 0, 0)


def test_a_model_name_and_evaluates_evaluator_agree(york_finder, metric, tmp_path):
    for part in york_finder:
        part.save_pretrained(tmp_path)
    dataset = create_dataset(tags("O B-X", "B-X I-X", "B-Y"), ["the york", "new york", "hull"])
    ours = evaluate_model(str(tmp_path), dataset)
    theirs = evaluate.evaluator("token-classification").compute(str(tmp_path), dataset, metric=metric)
    assert counts(ours["strict"]) == (1, 1, 0, 1, 0)
    assert {key: theirs[key] for key in ours} == ours
