"""The hook inside a real Trainer."""

import json
import pickle
import random
import runpy
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, free_port, tags

from ner_schemes import score
from ner_schemes_metric import align_labels, create_dataset, evaluate_model


@pytest.fixture(scope="module")
def tiny(tiny_model):
    import tiny

    return tiny


@pytest.fixture(scope="module")
def expected(tiny, tiny_model):
    """From the model run on one sentence at a time, with no padding and no hook."""
    import torch
    import transformers

    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model)
    sides = {"predictions": [], "references": []}
    for example in tiny.examples():
        predicted = model(torch.tensor([example["input_ids"]])).logits[0].argmax(-1).tolist()
        for side, ids in zip(sides.values(), (predicted, example["labels"])):
            side.append([tiny.LABELS[each] for each, label in zip(ids, example["labels"]) if label != -100])
    result = score(**sides, flat=True)
    assert 0 < result["strict_f1"] < result["partial_f1"]
    return {f"eval_{key}": value for key, value in result.items() if key.endswith(("precision", "recall", "f1"))}


@pytest.mark.parametrize("preprocess", [False, True])
@pytest.mark.parametrize("hidden_states", [False, True])
@pytest.mark.parametrize("arguments", [{}, {"eval_do_concat_batches": False}, {"batch_eval_metrics": True}], ids=str)
def test_every_form_of_predictions(tiny, tiny_model, expected, metric, tmp_path, preprocess, hidden_states, arguments):
    hook = metric.for_trainer(tiny.LABELS, per_type=True)
    trainer = tiny.make_trainer(tiny_model, tmp_path, hook, preprocess, hidden_states, **arguments)
    trainer.evaluate(tiny.examples(5))
    assert expected.items() <= trainer.evaluate().items()


def test_best_model_logging_and_checkpoints(tiny, tiny_model, metric, tmp_path):
    arguments = {
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "num_train_epochs": 2,
        "load_best_model_at_end": True,
    }
    hook = metric.for_trainer(tiny.LABELS, confidence_level=0.9)
    trainer = tiny.make_trainer(tiny_model, tmp_path, hook, True, metric_for_best_model="partial_f1", **arguments)
    trainer.train()
    result = trainer.evaluate()
    trainer.log_metrics("eval", result)
    assert trainer.state.best_metric == result["eval_partial_f1"] > result["eval_partial_f1_ci_low"]
    assert trainer.state.best_model_checkpoint
    assert "eval_X_strict_f1" not in result


@pytest.mark.parametrize("keys", [None, ["precision", "recall", "f1", "accuracy"]])
def test_f1_chooses_the_best_model_and_reaches_the_model_card(tiny, tiny_model, metric, tmp_path, keys):
    from huggingface_hub import ModelCard

    arguments = {"eval_strategy": "epoch", "save_strategy": "epoch", "num_train_epochs": 1}
    hook = metric.for_trainer(tiny.LABELS, keys=keys)
    trainer = tiny.make_trainer(
        tiny_model, tmp_path, hook, metric_for_best_model="f1", load_best_model_at_end=True, **arguments
    )
    trainer.train()
    result = trainer.evaluate()
    assert trainer.state.best_metric == result["eval_f1"] > 0
    assert ("eval_strict_f1" in result) == (keys is None)
    trainer.create_model_card(tasks="token-classification", dataset="Tiny", dataset_tags="tiny")
    listed = {each.metric_type: each.metric_value for each in ModelCard.load(tmp_path / "README.md").data.eval_results}
    assert listed == {name: result[f"eval_{name}"] for name in ("precision", "recall", "f1", "accuracy")}


def test_the_short_keys_are_the_strict_micro_scores(metric):
    result = metric.for_trainer(["O", "B-X", "I-X"])(([[1, 1, 0, 1]], [[1, 1, 2, 0]]))
    assert [result[name] for name in ("precision", "recall", "f1", "accuracy")] == pytest.approx([1 / 3, 0.5, 0.4, 0.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": ["strcit_f1"]}, "nearest key is 'strict_f1'"),
        ({"keys": ["eval_strict_f1"]}, "nearest key is 'strict_f1'"),
        ({"keys": ["PERSON_strict_f1"]}, "nearest key is 'PER_strict_f1'"),
        ({"keys": ["PER_strict_f1"], "type_map": {"PER": "NAME"}}, "NAME"),
        ({"keys": ["strict_fbeta"]}, "only with beta"),
        ({"keys": ["not_in_text"]}, "only when"),
        ({"keys": ["f1"], "per_type": True}, "per_type would do nothing"),
        ({"entity_types": ["PERSON"]}, "No entity has a type"),
        ({"min_score": 0.5}, "needs a score"),
    ],
)
def test_wrong_options_fail_when_the_hook_is_made(metric, options, message):
    with pytest.raises(ValueError, match=message):
        metric.for_trainer(["O", "B-PER"], **options)


def test_a_type_that_the_evaluation_lacks_scores_zero(metric):
    hook = metric.for_trainer(["O", "B-NAME", "B-NAMES"], keys=["NAMES_strict_f1", "f1"])
    assert list(hook(([[1]], [[1]])).items()) == [("NAMES_strict_f1", 0), ("f1", 1)]


def test_nan_survives_preprocessing_and_a_failure_leaves_nothing_behind(metric):
    torch = pytest.importorskip("torch")
    hook = pickle.loads(pickle.dumps(metric.for_trainer(["O", "B-X"])))
    logits = torch.tensor([[[0, 1], [np.nan, 0]]], dtype=torch.bfloat16)
    ids = metric.preprocess_logits_for_metrics(logits, None)
    assert hook((ids, torch.tensor([[0, -100]])), compute_result=False) == {}
    with pytest.raises(ValueError, match="position 1: the logits hold NaN"):
        hook((ids, torch.tensor([[1, 0]])), compute_result=False)
    assert hook((logits, torch.tensor([[1, -100]])))["strict_f1"] == 1


def test_two_processes_on_an_uneven_dataset(tiny, tiny_model, expected, tmp_path, monkeypatch):
    import transformers

    monkeypatch.chdir(ROOT)
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    subprocess.run([sys.executable, *launch, tiny.__file__, tiny_model, tmp_path], check=True, timeout=300)
    results = [json.loads(path.read_text()) for path in tmp_path.glob("*-?.json")]
    assert len(results) == 4
    assert all((expected | {"processes": 2}).items() <= result.items() for result in results)

    alone = tiny.run_guide(tiny_model, transformers.TrainingArguments(tmp_path, use_cpu=True), (0, 1))
    assert len(alone["aligned"]["test"]) % 32  # so Accelerate repeats some rows
    for rank in (0, 1):
        outcomes = json.loads((tmp_path / f"outcomes{rank}.json").read_text())
        assert outcomes["accelerate"] == alone["scores"]
        assert "eval_use_gather_object=True" in outcomes["objects False"]
        assert expected.items() <= outcomes["objects True"].items()


def test_fine_tuning_example(tiny_model, tmp_path, monkeypatch, capsys):
    import transformers

    transformers.AutoModel.from_pretrained(tiny_model).save_pretrained(tmp_path / "base")
    transformers.AutoTokenizer.from_pretrained(tiny_model).save_pretrained(tmp_path / "base")
    monkeypatch.setattr(sys, "argv", ["fine_tune.py", str(tmp_path / "base"), str(tmp_path / "out")])
    runpy.run_path(str(ROOT / "examples/fine_tune.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "eval_f1" in output
    assert "Signature: ner_schemes" in output


def mixed_dataset():
    """Short and long texts, with tokens that tokenizers drop, join or cut finely."""
    rng = random.Random(0)
    words = ["in", "Paris", ",", "'s", "Łódź", "\u200b", "東京", "🙂", "unbelievably", "York", ")", "."]
    runs = [["O"], ["O"], ["O", "O"], ["B-X"], ["B-Y", "I-Y"], ["B-X", "I-X", "I-X"]]
    rows = [[tag for run in rng.choices(runs, k=size) for tag in run] for size in (0, 1, 3, 5, 8, 60, 200)]
    sentences = [" ".join(rng.choices(words, k=len(row))) for row in rows]
    return create_dataset([*rows, ["B-X", "O"]], [*sentences, "Paris is"]).add_item(
        {"tokens": ["Par", "is"], "ner_tags": ["B-X", "O"], "text": "Paris", "spans": []}
    )


@pytest.mark.parametrize(
    "name",
    [
        None,
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "answerdotai/ModernBERT-base",
    ],
)
def test_the_hook_and_evaluate_model_agree(tiny, tiny_model, metric, tmp_path, request, name):
    import transformers

    if name:
        request.getfixturevalue("corpora")  # these tokenizers need a network
    tokenizer = transformers.AutoTokenizer.from_pretrained(name or tiny_model)
    tokenizer.model_max_length = 64
    config = transformers.AutoConfig.from_pretrained(tiny_model, vocab_size=len(tokenizer))
    transformers.set_seed(0)
    model, dataset = transformers.AutoModelForTokenClassification.from_config(config), mixed_dataset()
    trainer = tiny.make_trainer(tiny_model, tmp_path, metric.for_trainer(tiny.LABELS, per_type=True))
    trainer.model, trainer.data_collator.tokenizer = model, tokenizer
    for split_words in (False, True):
        aligned = align_labels(dataset, tokenizer, split_words=split_words)
        labels = [[tiny.LABELS[each] for each in row if each != -100] for row in aligned["labels"]]
        assert [tag for row in labels for tag in row] == [tag for row in dataset["ner_tags"] for tag in row]
        assert len(aligned) > len(dataset)
        assert not any(row[0].startswith("I") for row in labels)
        ours = evaluate_model(
            model, dataset, tokenizer=tokenizer, split_words=split_words, flat=True, tag_column="ner_tags"
        )
        theirs = {key[5:]: value for key, value in trainer.evaluate(aligned).items() if key[5:] in ours}
        del theirs["overall_accuracy"]  # a tag that would continue an entity over a cut is rewritten to open one
        assert theirs["partial_f1"] > 0
        assert theirs.items() <= ours.items()
    words = ["in", "Paris", ",", "Łódź", "🙂"]
    for split_words in (False, True):
        aligned = align_labels([{"tokens": words, "tags": ["O"] * 5}], tokenizer, split_words=split_words)
        usual = tokenizer(words if split_words else " ".join(words), is_split_into_words=split_words)
        assert aligned[0]["input_ids"] == usual["input_ids"]


def test_tags_get_stable_ids(tiny_model):
    import datasets
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    both, one = create_dataset(tags("B-X", "B-Y"), ["the", "york"]), create_dataset(tags("B-Y"), ["york"])
    for aligned in (
        align_labels(both.select([1]), tokenizer),
        align_labels({"train": both, "test": one}, tokenizer)["test"],
        align_labels(one, tokenizer, id2label=align_labels(both, tokenizer).features["labels"]),
    ):
        assert aligned.shuffle().map(lambda row: {"extra": 1})[0]["labels"] == [-100, 3, -100]
    names = ["B-Z", "B-Y", "O"]
    features = datasets.Features(tokens=one.features["tokens"], tags=datasets.List(datasets.ClassLabel(names=names)))
    aligned = align_labels(datasets.Dataset.from_dict({"tokens": [["york"]], "tags": [[1]]}, features), tokenizer)
    assert (aligned.features["labels"].feature.names, aligned[0]["labels"]) == (names, [-100, 1, -100])
    with pytest.raises(ValueError, match="'B-Y' has no id"):
        align_labels(one, tokenizer, id2label=["O", "B-X"])
    long = create_dataset([["B-X"] + ["I-X"] * 9], [["york"] * 10])
    with pytest.raises(ValueError, match="Increase max_length"):
        align_labels(long, tokenizer, max_length=8)
    assert len(align_labels(long, tokenizer, max_length=12)) == 1
