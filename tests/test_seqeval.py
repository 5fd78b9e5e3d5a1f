"""The drop-in against seqeval itself: the same value to the last bit, or an error."""

import inspect
import itertools
import json
import pickle
import random
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from seqeval import metrics as theirs
from seqeval import scheme as schemes
from support import ROOT
from test_docs import blocks

from ner_schemes import InputError, score
from ner_schemes import seqeval as ours

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

PREFIXES = {"IOB2": "BI", "IOE2": "IE", "IOBES": "BIES", "BILOU": "BILU", "IOB1": "IIB", "IOE1": "IIE"}
TYPES = ["X", "Y", "art-film", "a type with a long name", "x", "O", "É", "B", ""]
ODD_TAGS = ["b-X", "B_X", "X", "PER", "o", "-", "", "B-", "M-X", "U-X", "X-B", "B--X", "I-X-", "O-X", ".", "B-X ", "BX"]


def assert_same(name, *arguments, **options):
    """Also in the order of rows, and in whether there is a warning."""
    outcomes = []
    for module in (ours, theirs):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            value = getattr(module, name)(*arguments, **options)
        warns = any("zero_division" in str(each.message) for each in caught)
        outcomes.append((value, list(value) if isinstance(value, dict) else np.shape(value), warns))
    np.testing.assert_equal(*outcomes, err_msg=str((name, arguments, options)))


def random_call(rng, tag_format, odd_tags=()):
    suffix, types = rng.random() < 0.3, rng.sample(TYPES, rng.randint(1, 3))
    pairs = itertools.product(PREFIXES[tag_format], types)
    tags = ["-".join(filter(None, pair[::-1] if suffix else pair)) for pair in pairs]
    tags += ["O"] * rng.choice([0, 2, 6, 60]) + list(odd_tags)
    y_true = [rng.choices(tags, k=rng.randint(0, 7)) for _ in range(rng.randint(1, 5))]
    noise = rng.choice([0, 0.3, 1])
    y_pred = [[rng.choice(tags) if rng.random() < noise else tag for tag in row] for row in y_true]
    options = {"suffix": suffix, "zero_division": rng.choice(["warn", 0, 1])}
    name = rng.choice(["f1_score", "precision_score", "recall_score", "classification_report"])
    if name == "classification_report":
        options |= {"digits": rng.choice([0, 2, 4, 14]), "output_dict": rng.random() < 0.5}
    else:
        options["average"] = rng.choice([None, "micro", "macro", "weighted"])
    return name, y_true, y_pred, options


def strict(tag_format):
    return {"mode": "strict", "scheme": getattr(schemes, tag_format)}


def assert_same_or_both_refuse(name, *arguments, **options):
    try:
        getattr(theirs, name)(*arguments, **options)
    except ValueError:
        with pytest.raises(InputError):
            getattr(ours, name)(*arguments, **options)
    else:
        assert_same(name, *arguments, **options)


@pytest.mark.parametrize(
    ("tag_format", "is_strict"),
    [
        *((name, False) for name in PREFIXES if name != "BILOU"),
        *((name, True) for name in PREFIXES if not name.endswith("1")),
    ],
)
def test_ordinary_tags_are_never_refused(tag_format, is_strict):
    rng = random.Random(tag_format)
    for _ in range(300):
        name, y_true, y_pred, options = random_call(rng, tag_format)
        assert_same_or_both_refuse(name, y_true, y_pred, **options, **(strict(tag_format) if is_strict else {}))
        if any(y_true):
            assert_same("accuracy_score", y_true, y_pred)
        assert_same("performance_measure", y_true, y_pred)


@pytest.mark.parametrize("tag_format", PREFIXES)
def test_any_tags_give_the_same_value_or_an_error(tag_format):
    rng, refused = random.Random(tag_format), 0
    for _ in range(500):
        name, y_true, y_pred, options = random_call(rng, tag_format, rng.sample(ODD_TAGS, rng.randrange(2)))
        options |= rng.choice([{}, strict(tag_format), strict(tag_format), strict(rng.choice(list(PREFIXES)))])
        try:
            assert_same(name, y_true, y_pred, **options)
        except InputError:
            refused += 1
    assert 50 < refused < 400


@pytest.mark.parametrize("tag_format", ["IOB1", "IOE1"])
def test_every_short_sentence_with_separators(tag_format):
    tags = ["O", *(f"{prefix}-{name}" for prefix in PREFIXES[tag_format][1:] for name in "XY")]
    accepted = []
    for sentence in map(list, itertools.product(tags, repeat=4)):
        try:
            ours.f1_score([sentence], [sentence], **strict(tag_format))
        except InputError:
            continue
        accepted.append(sentence)
    assert len(accepted) > 300
    for predictions in (accepted, accepted[1:] + accepted[:1], accepted[5:] + accepted[:5]):
        assert_same("classification_report", accepted, predictions, output_dict=True, **strict(tag_format))


def test_the_report_detects_the_scheme_from_every_set_of_prefixes():
    for chosen in itertools.product([False, True], repeat=7):
        sentence = [tag if tag == "O" else f"{tag}-X" for tag in itertools.compress("BIELSUO", chosen)]
        assert_same_or_both_refuse("classification_report", [sentence], [sentence[::-1]], mode="strict")


def test_many_types():
    rng = random.Random(0)
    tags = [f"{prefix}-T{number}" for prefix in "BI" for number in range(200)]
    y_true = [rng.choices(tags, k=9) for _ in range(100)]
    assert_same("classification_report", y_true, [row[:5] + row[:4] for row in y_true], output_dict=True)


@pytest.mark.parametrize("name", ours.__all__)
def test_arguments_have_the_same_names_places_and_defaults(name):
    own, other = (inspect.signature(getattr(module, name)).parameters.values() for module in (ours, theirs))
    assert [(p.name, p.kind, p.default) for p in own] == [(p.name, p.kind, p.default) for p in other]
    assert pickle.loads(pickle.dumps(getattr(ours, name))) is getattr(ours, name)


def test_containers():
    y_true, y_pred = [["B-X", "O"], ["B-Y"]], [["B-X", "B-X"], ["B-Y"]]
    assert_same("f1_score", tuple(y_true), np.array(y_pred, object))
    assert_same("classification_report", y_true, [list(np.array(row)) for row in y_pred])
    assert_same("accuracy_score", ["U-X", "b-x", "O"], ["U-X", "B-x", "O"])
    assert_same("accuracy_score", [[1, -100], [2]], [[1, 0], [2]])
    assert_same("accuracy_score", np.array([1, 2, 3]), np.array([1, 2, 4]))


def test_every_function_of_seqeval_is_there():
    assert {name for name, _ in inspect.getmembers(theirs, inspect.isfunction)} == set(ours.__all__)
    assert_same("performance_measure", ["U-X", "b-x", "O", "X", "O"], ["U-X", "B-x", "O", "O", "X"])
    with pytest.raises(InputError, match="label id"):
        ours.performance_measure([[0, 1]], [[0, 1]])


@pytest.mark.parametrize("name", ours.__all__)
@pytest.mark.parametrize(
    ("y_true", "y_pred"),
    [([], []), ([["O"]], [["O", "O"]]), ([["O"]], [["O"], ["O"]]), ([("B-X",)], [("B-X",)]), (None, None), ("O", "O")],
)
def test_unusable_shapes(name, y_true, y_pred):
    with pytest.raises(InputError):
        getattr(ours, name)(y_true, y_pred)


@pytest.mark.parametrize(
    ("sentence", "options", "advice", "followed"),
    [
        (["B-X", "L-X"], {}, 'mode="strict" and scheme="BILOU"', {"mode": "strict", "scheme": "BILOU"}),
        (["X-B", "X-I"], {}, "use suffix=True", {"suffix": True}),
        (["B-X", "I-X"], {"suffix": True}, "leave out suffix", {}),
        (["B-X"], {"scheme": "IOB2"}, "Give both", {"mode": "strict", "scheme": "IOB2"}),
        (["B-X"], {"mode": "strict"}, "or neither", {}),
        (["B-X"], {"mode": "Strict"}, "strict", {"mode": "default"}),
        (["B-X"], {"sample_weight": [2]}, "Leave it out", {}),
        (["B-X"], {"zero_division": float("nan")}, "0 or 1", {"zero_division": 0}),
        (["B-X"], {"average": "samples"}, "macro", {"average": "macro"}),
        (["E-X", "I-X"], {"mode": "strict", "scheme": "IOE1"}, "leave out mode and scheme", {}),
    ],
)
def test_advice_on_options(sentence, options, advice, followed):
    with pytest.raises(InputError, match=advice):
        ours.f1_score([sentence], [sentence], **options)
    assert ours.f1_score([sentence], [sentence], **followed) == 1


@pytest.mark.parametrize(
    ("sentence", "options", "followed"),
    [
        (["B-X", "M-X", "E-X"], {}, {}),
        (["b-X", "i-X"], {}, {}),
        (["B_X", "I_X"], {}, {}),
        (["PER", "PER"], {}, {"tag_format": "IO"}),
        ([0, 1], {}, {"id2label": ["B-X", "I-X"]}),
        (["B-Y", "E-Y"], {"mode": "strict", "scheme": "IOB2"}, {}),
        (["B-Y", "I-Y"], {"mode": "strict", "scheme": "IOE2"}, {}),
        (["E-X", "I-X"], {"mode": "strict", "scheme": "IOE1"}, {"tag_format": "IOE1"}),
    ],
)
def test_advice_to_use_score(sentence, options, followed):
    with pytest.raises(InputError, match=r"ner_schemes\.score") as caught:
        ours.f1_score([sentence], [sentence], **options)
    assert all(name in str(caught.value) for name in followed)
    assert score(predictions=[sentence], references=[sentence], **followed)["overall_f1"] == 1


def test_advice_on_the_report():
    with pytest.raises(InputError, match="output_dict=True"):
        ours.classification_report([["O"]], [["O"]])
    assert_same("classification_report", [["O"]], [["O"]], output_dict=True)
    with pytest.raises(InputError, match="Name it with scheme"):
        ours.classification_report([["S-X", "O"]], [["S-X", "O"]], mode="strict")
    assert_same("classification_report", [["S-X", "O"]], [["S-X", "O"]], **strict("IOBES"))


def test_errors_say_where():
    with pytest.raises(InputError, match="predictions, sentence 1, position 1"):
        ours.f1_score([["O"], ["O", "O"]], [["O"], ["O", "b-X"]])
    with pytest.raises(InputError, match=r"references, sentence 0.*for each sentence"):
        ours.f1_score(["B-X"], ["B-X"])


def test_imports_neither_seqeval_nor_scikit_learn():
    program = (
        "import sys; from ner_schemes.seqeval import classification_report as report;"
        "report([['B-X']], [['I-X']], mode='strict', scheme='IOB2'); assert not {'seqeval', 'sklearn'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)


@pytest.mark.parametrize("by_type", [False, True])
def test_the_manuals_change_to_run_ner(by_type, tiny_model, tmp_path):
    import transformers

    transformers.set_seed(0)
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model)
    labels = list(model.config.id2label.values())
    names = {"label_list": labels, "data_args": SimpleNamespace(return_entity_level_metrics=by_type)}
    (block,) = blocks(ROOT / "docs/guides/migrating.md", "python")
    exec(block, names)
    arguments = transformers.TrainingArguments(str(tmp_path), use_cpu=True)
    trainer = transformers.Trainer(model, arguments, compute_metrics=names["compute_metrics"])

    rows = [{"input_ids": [2, *range(first, first + 4), 3]} for first in range(4, 8)]
    predicted = trainer.predict(rows).predictions.argmax(-1)[:, 1:-1].tolist()
    expected = [[*own[:3], (own[3] + 1) % len(labels)] for own in predicted]
    metrics = trainer.evaluate([row | {"labels": [-100, *own, -100]} for row, own in zip(rows, expected)])
    trainer.log_metrics("eval", metrics)
    trainer.save_metrics("eval", metrics)

    y_true, y_pred = ([[labels[number] for number in row] for row in side] for side in (expected, predicted))
    report = theirs.classification_report(y_true, y_pred, output_dict=True)
    columns = {"precision": "precision", "recall": "recall", "f1": "f1-score"}
    wanted = {name: report["micro avg"][key] for name, key in columns.items()}
    wanted["accuracy"] = theirs.accuracy_score(y_true, y_pred)
    assert 0 < wanted["f1"] < 1
    if by_type:
        wanted = {f"overall_{name}": value for name, value in wanted.items()}
        for entity_type in list(report)[:-3]:
            row = report[entity_type]
            wanted |= {f"{entity_type}_{name}": row[key] for name, key in (columns | {"number": "support"}).items()}
    saved = json.loads((tmp_path / "eval_results.json").read_text("utf-8"))
    assert {name: saved[f"eval_{name}"] for name in wanted} == pytest.approx(wanted)
