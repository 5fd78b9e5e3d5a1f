"""The hook inside a real Trainer."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, free_port

from ner_schemes import score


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


def test_nan_survives_preprocessing_and_a_failure_leaves_nothing_behind(metric):
    torch = pytest.importorskip("torch")
    hook = pickle.loads(pickle.dumps(metric.for_trainer(["O", "B-X"])))
    logits = torch.tensor([[[0, 1], [np.nan, 0]]], dtype=torch.bfloat16)
    ids = metric.preprocess_logits_for_metrics(logits, None)
    assert hook((ids, torch.tensor([[0, -100]])), compute_result=False) == {}
    with pytest.raises(ValueError, match="position 1: the logits hold NaN"):
        hook((ids, torch.tensor([[1, 0]])), compute_result=False)
    assert hook((logits, torch.tensor([[1, -100]])))["strict_f1"] == 1


def test_two_processes_on_an_uneven_dataset(tiny, tiny_model, expected, tmp_path):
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


def test_fine_tuning_example(tiny_model, tmp_path):
    import transformers

    transformers.AutoModel.from_pretrained(tiny_model).save_pretrained(tmp_path / "base")
    transformers.AutoTokenizer.from_pretrained(tiny_model).save_pretrained(tmp_path / "base")
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples/fine_tune.py", tmp_path / "base", tmp_path / "out"], text=True
    )
    assert "eval_strict_f1" in output
    assert "Signature: ner_schemes" in output
