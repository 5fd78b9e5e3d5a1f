"""The metric as evaluate loads it."""

import doctest
import importlib
import inspect
import pickle
import random
import runpy
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor

import datasets
import evaluate
import numpy as np
import pytest
from support import ROOT, random_spans, random_tags, tags

import ner_schemes
from ner_schemes import score

PREDICTED, EXPECTED = random_tags(random.Random(0), sentences=50)
SIDES = {"predictions": PREDICTED, "references": EXPECTED}
RESULT = score(**SIDES)


def test_compute_and_its_description(metric):
    assert isinstance(metric, evaluate.Metric)
    assert metric.compute(**SIDES) == RESULT
    example = doctest.DocTestParser().get_doctest(metric.inputs_description, {"metric": metric}, "usage", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)


@pytest.mark.parametrize("make", [random_tags, random_spans])
def test_add_add_batch_and_compute_mix(metric, make):
    predicted, expected = ([[], *side] for side in make(random.Random(1), sentences=2500))
    for prediction, reference in zip(predicted[:2200], expected):
        metric.add(prediction=prediction, reference=reference)
    metric.add_batch(predictions=[], references=[])
    metric.add_batch(predictions=predicted[2200:2400], references=expected[2200:2400])
    assert len(metric) == 2400
    options = {"mode": "token", "type_map": {"Z": "Y"}, "confidence_level": 0.9}
    result = metric.compute(predictions=predicted[2400:], references=expected[2400:], **options)
    assert result == score(predictions=predicted, references=expected, **options)
    assert len(metric) == 0


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (tags("TOWN O"), {"tag_format": "IO"}),
        (tags("X-B O"), {"suffix": True}),
        ([[1, -100]], {"id2label": ["O", "B-X"]}),
    ],
)
def test_options_of_the_final_compute_reach_earlier_batches(metric, rows, options):
    metric.add_batch(predictions=rows, references=rows)
    with pytest.raises(ValueError, match=next(iter(options))):
        metric.compute()
    assert metric.compute(**options)["strict"]["correct"] == 1


@pytest.mark.parametrize("bad", [tags("O O O"), tags("O TOWN"), [["O", None]], [[0, 1]], ["OO"]])
def test_a_refusal_adds_nothing_and_loses_nothing(metric, bad):
    metric.add_batch(**SIDES)
    for call in (metric.add_batch, metric.compute):
        with pytest.raises(ValueError, match="predictions"):
            call(predictions=bad, references=tags("O B-X"))
    with pytest.raises(ValueError, match="mode"):
        metric.compute(**SIDES, mode="word")
    assert len(metric) == 50
    assert metric.compute() == RESULT
    with pytest.raises(ValueError, match="nothing to score"):
        metric.compute()


def test_errors_count_sentences_over_all_batches(metric):
    for ids in ([[0]], [[0, 0]], [[0, 0, 5]]):
        metric.add_batch(predictions=ids, references=[[-100, 0, 0][-len(ids[0]) :]])
    with pytest.raises(ValueError, match="predictions, sentence 2, position 2: the id 5"):
        metric.compute(id2label=["O"])
    metric.reset()
    assert len(metric) == 0


def test_the_caller_may_reuse_its_arrays(metric):
    ids = np.array([[1, 0]], np.uint8)
    metric.add_batch(predictions=ids, references=ids)
    ids[:] = 0
    assert metric.compute(id2label=["O", "B-X"])["strict"]["correct"] == 1


def test_load_time_options(load):
    metric = load(mode="token", entity_types=["X"], seed=3, confidence_level=0.9)
    assert metric.compute(**SIDES) == score(**SIDES, mode="token", entity_types=["X"], confidence_level=0.9)
    assert metric.compute(**SIDES, mode="span", entity_types=None, confidence_level=None) == RESULT
    for wrong in ({"mdoe": "token"}, {"config_name": "token"}):
        with pytest.raises(ValueError, match="mode"):
            load(**wrong)
    with pytest.raises(ValueError, match="not in id2label"):
        load(id2label=["O"]).add(prediction=[1], reference=[0])


def test_the_seed_given_to_load_is_that_of_compare(load):
    sides = {"a": [["B-X"]] * 9 + [["O"]] * 5, "b": [["O"]] * 9 + [["B-X"]] * 5}, [["B-X"]] * 14
    assert load(seed=3).compare(*sides) == load().compare(*sides, seed=3) != load().compare(*sides)
    assert load(seed=3).compare(*sides, seed=0) == load(seed=None).compare(*sides)


def test_combine(load):
    both = evaluate.combine({"span": load(), "token": load(mode="token")})
    both.add(PREDICTED[0], EXPECTED[0])
    both.add_batch(PREDICTED[1:], EXPECTED[1:])
    result = both.compute()
    assert (result["span_strict"], result["token_strict"]) == (RESULT["strict"], score(**SIDES, mode="token")["strict"])


@pytest.mark.parametrize("by_sentence", [False, True])
def test_combine_passes_on_the_words_and_documents_to_this_metric_alone(load, tmp_path, by_sentence):
    class Rows(evaluate.Metric):
        def _info(self):
            word, offset = datasets.Value("string"), datasets.Value("int64")
            spans = datasets.List({"start": offset, "end": offset, "label": word})
            features = datasets.Features(predictions=spans, references=datasets.List(word))
            return evaluate.MetricInfo("", "", features)

        def _compute(self, predictions, references):
            return {"rows": len(references)}

    inputs = {
        "predictions": [[{"start": 0, "end": 9, "label": "LOC"}]] * 2,  # with the space after it
        "references": tags("B-LOC I-LOC O") * 2,
        "texts": ["New York  won"] * 2,
        "tokens": [["New", "York", "won"]] * 2,
        "documents": ["a", "b"],
    }
    both = evaluate.combine([Rows(cache_dir=str(tmp_path)), load(confidence_level=0.9, unit="character")])
    if by_sentence:
        for prediction, reference, text, tokens, document in zip(*inputs.values()):
            both.add(prediction, reference, texts=text, tokens=tokens, documents=document)
    else:
        both.add_batch(**inputs)
    result = both.compute()
    assert (result["rows"], result["overall_f1"], result["resample"]) == (2, 1.0, "document")


def typed_keywords(function):
    unpacked = typing.get_args(typing.get_type_hints(function).get("options"))
    return unpacked[0].__annotations__ if unpacked else {}


def test_every_function_with_scoring_options_starts_from_the_metrics(metric):
    for name in ner_schemes.__all__:
        shared = getattr(ner_schemes, name)
        takes_them = inspect.isfunction(shared) and "min_overlap" in typed_keywords(shared)
        assert inspect.ismethod(getattr(metric, name)) == takes_them, f"see to {name} in _FUNCTIONS_THAT_SCORE"


def test_threads_share_an_instance(metric):
    inputs = [dict(zip(SIDES, random_tags(random.Random(seed), sentences=100))) for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda sides: metric.compute(**sides), inputs)) == [score(**sides) for sides in inputs]


def test_pickling_keeps_what_was_added(metric):
    metric.compute(**SIDES)
    metric.add_batch(**SIDES)
    assert pickle.loads(pickle.dumps(metric)).compute() == metric.compute() == RESULT


def test_one_process_needs_no_cache_folder(load, write):
    assert load(cache_dir=str(write("a_file", "") / "cache")).compute(**SIDES) == RESULT


def test_dask_example(tmp_path):
    pytest.importorskip("distributed")
    import pyarrow as pa
    import pyarrow.parquet as pq

    from ner_schemes import format_report

    shards = [dict(zip(SIDES, random_tags(random.Random(0), types=types))) for types in ("XY", "YZ", "W")]
    for number, shard in enumerate(shards):
        pq.write_table(pa.table(shard), tmp_path / f"{number}.parquet")
    output = subprocess.check_output([sys.executable, ROOT / "examples/dask_shards.py", *tmp_path.iterdir()], text=True)
    assert output.strip() == format_report(score(**{side: [row for s in shards for row in s[side]] for side in SIDES}))


def test_sentences_added_singly_are_copied_checked_and_kept_in_order(metric):
    sentences = [(["B-X", "O"], ["B-X", "O"]), (["O", "O"], ["B-X", "O"]), (["B-X", "I-X"], ["B-X", "O"])] * 1500
    for predicted, expected in sentences:
        reused = list(predicted)
        metric.add(prediction=reused, reference=expected)
        reused.clear()
    with pytest.raises(ValueError, match="its length is 3"):
        metric.add(prediction=["O", "O", "O"], reference=["O", "O"])
    metric.add(prediction=["O", "O"], reference=["O", "I-X"])
    with pytest.raises(ValueError, match="sentence 4500"):
        metric.compute(tag_format="IOB2")
    predictions, references = zip(*sentences, (["O", "O"], ["O", "I-X"]))
    assert metric.compute() == metric.compute(predictions=predictions, references=references)


def test_a_batch_waits_for_the_unit_that_cures_it(metric):
    words = {"texts": ['"Oslo'], "tokens": [["``", "Oslo"]]}
    misnamed = {"start_char": 1, "end_char": 2, "label": "LOC"}
    metric.add_batch(predictions=[["O", "B-LOC"]], references=[[misnamed]], **words)
    assert metric.compute(unit="token")["strict"]["correct"] == 1


def test_keys_can_be_set_at_loading_and_in_compute(load):
    metric = load(keys=["f1"])
    assert metric.compute(**SIDES) == metric.score(**SIDES) == {"f1": RESULT["overall_f1"]}
    metric.add_batch(**SIDES)
    with pytest.raises(ValueError, match="nearest key is 'partial_f1'"):
        metric.compute(keys=["partail_f1"])
    assert metric.compute(keys=["partial_f1"]) == {"partial_f1": RESULT["partial"]["f1"]}
    assert metric.compute(**SIDES, keys=None) == RESULT


SPANS = [[{"start": 0, "end": 2, "label": "X", "score": 0.9}]] * 6
OF_SPANS = {"predictions": SPANS, "references": [[(0, 5, "X")]] * 6, "texts": ["Al Bo"] * 6}
CORPUS = ner_schemes.Corpus(OF_SPANS["references"], OF_SPANS["texts"])
METHOD_CALLS = {
    **dict.fromkeys(["count", "errors", "extractions", "score", "score_each", "sweep"], OF_SPANS),
    **{name: {"annotations": {"a": CORPUS, "b": SPANS}} for name in ("agreement", "vote")},
    "breakdown": OF_SPANS | {"by": "sentence_length"},
    "changes": {"old": SPANS, "new": SPANS, "references": CORPUS},
    "compare": {"systems": {"a": SPANS, "b": SPANS}, "references": CORPUS, "n_trials": 50},
    "benchmark": {"systems": {"a": {"x": SPANS}, "b": {"x": SPANS}}, "references": {"x": CORPUS}, "n_trials": 50},
    "evaluate_model": {"model": lambda text: SPANS[0], "dataset": CORPUS, "progress": False},
}


@pytest.mark.parametrize("name", METHOD_CALLS)
def test_no_method_fails_on_a_loaded_option_that_it_does_not_use(name):
    additions = {"beta": 2, "coverage": True, "confidence_level": 0.9, "resample": "sentence", "keys": ["f1"]}
    for loaded in (additions, {"flat": True, "mode": "token", "alignment_mode": "expand", "min_overlap": 0.1}):
        method = getattr(ner_schemes.NerSchemesMetric(unit="character", **loaded), name)
        assert inspect.ismethod(method)
        assert method(**METHOD_CALLS[name]) is not None


def test_methods_keep_their_own_defaults_and_warn_if_they_skip_an_option_that_changes_scores():
    metric, call = ner_schemes.NerSchemesMetric, METHOD_CALLS["breakdown"]
    assert metric().breakdown(**call) == ner_schemes.breakdown(**call)
    assert metric(confidence_level=0.5).breakdown(**call) == ner_schemes.breakdown(**call, confidence_level=0.5)
    with pytest.warns(ner_schemes.Notice, match="sweep does not use alignment_mode"):
        assert metric(alignment_mode="expand").sweep(**OF_SPANS) == ner_schemes.sweep(**OF_SPANS)
    with pytest.raises(ValueError, match="confidence_level"):
        metric().sweep(**OF_SPANS, confidence_level=0.9)


def test_the_metrics_names_import_from_the_package_which_loads_nothing_heavy():
    import ner_schemes_metric

    for name in ner_schemes_metric.__all__:
        assert getattr(ner_schemes, name) is getattr(ner_schemes_metric, name)
    assert not hasattr(ner_schemes, "create_datasets")
    program = "import sys; from ner_schemes import *; print({'datasets', 'evaluate', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT).strip() == "set()"


def test_the_copy_for_the_hub_finds_its_own_lazy_names(tmp_path, monkeypatch):
    source = runpy.run_path(str(ROOT / "scripts/build_space.py"))["library_source"]()
    (tmp_path / "bundled_library.py").write_text(source, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    package = importlib.import_module("bundled_library.ner_schemes")
    for name in ("NerSchemesMetric", "create_dataset", "align_labels", "evaluate_model"):
        assert getattr(package, name).__module__.startswith("bundled_library.")
