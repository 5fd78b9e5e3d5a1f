"""A score for each item: it is that item's own, and nothing that a model writes stops a run."""

import doctest
import json
import pickle
import random
import re
import time
import warnings
from contextlib import suppress

import numpy as np
import pytest
from support import ROOT

from ner_schemes import Corpus, InputError, read_answers, read_file, score, score_each
from ner_schemes.analysis.rewards import MAX_FEEDBACK

pytestmark = pytest.mark.filterwarnings("error", "ignore:Check the options against the references")
TEXT = "Ibsen left the Bank of Norway in Oslo"
SPANS = [(0, 5, "PER"), (15, 29, "ORG"), (33, 37, "LOC")]
WORDS, TYPES = ["Ann", "ann", "New", "York", "of", "O'Neil", "東京", "a"], ["PER", "LOC", "ORG"]
OPTIONS = [
    {},
    {"beta": 2},
    {"mode": "token"},
    {"entity_types": ["PER"]},
    {"type_map": {"ORG": "O", "LOC": "PER"}},
    {"min_overlap": 0.5},
    {"repeats": "once"},
    {"match": "position"},
    {"alignment_mode": "expand"},
    {"tag_format": "IOB2"},
    {"match": "position", "join_adjacent": True},
]
JUNK = [None, True, -1, 0, 3, 10**6, 2**53, 10**400, 0.5, float("nan"), float("inf"), "", " ", "\ud800", "\0", "O"]
JUNK += ["B-PER", "per", "PER", "York", "\\d", "-"]
KEYS = ["start", "end", "label", "text", "score", "fragments", "found", "entity", "word", "start_char", "type", "PER"]
KEYS += ["entities", "role", "content", "length", "offset", "x"]


def junk(rng, depth=0):
    kind = rng.randrange(2 * (depth > 2), 4)
    if kind == 0:
        return [junk(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {rng.choice(KEYS): junk(rng, depth + 1) for _ in range(rng.randrange(4))} if kind == 1 else rng.choice(JUNK)


def spoiled(rng, value):
    """With one part, at any depth, replaced."""
    if not isinstance(value, list | tuple | dict) or not value or rng.random() < 0.1:
        return junk(rng, 1)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = spoiled(rng, copy[key])
    return copy


def annotation(rng, words, form):
    text, spans = " ".join(words), []
    for _ in range(rng.randrange(4)):
        first = rng.randrange(len(words))
        start, own = len(" ".join([*words[:first], ""])), " ".join(words[first : first + rng.randint(1, 2)])
        spans.append((start, start + len(own), rng.choice(TYPES)))
    mentions = [(text[start:end], name) for start, end, name in spans]
    tags = [rng.choice(["O", "O", "B-PER", "B-LOC", "B-ORG"]) for _ in words]
    return {
        "spans": spans,
        "dicts": [{"start": start, "end": end, "label": name, "text": text[start:end]} for start, end, name in spans],
        "fragments": [{"fragments": [(start, end)], "label": name} for start, end, name in spans],
        "mentions": mentions,
        "by type": {name: [own for own, each in mentions if each == name] for name in TYPES},
        "tags": tags,
        "pairs": list(zip(words, tags)),
        "answer": json.dumps([*mentions, *rng.sample([("Bergen", "LOC"), ("New", "per")], rng.randrange(2))]),
    }[form]


def case(seed):
    rng = random.Random(seed)
    sentences = [rng.choices(WORDS, k=rng.randint(1, 6)) for _ in range(rng.randint(1, 6))]
    expected = rng.choice([["spans"], ["tags"], ["mentions"], ["spans", "mentions"]])
    forms = rng.sample(["spans", "dicts", "fragments", "mentions", "by type", "tags", "pairs", "answer"], 3)
    forms, predictions = forms[: rng.choice([1, 1, 3])], []
    for words in sentences:
        own = annotation(rng, words, rng.choice(forms))
        if rng.random() < 0.25:
            own = spoiled(rng, own) if not isinstance(own, str) else json.dumps(spoiled(rng, json.loads(own)))
        predictions.append(own)
    references = [annotation(rng, words, rng.choice(expected)) for words in sentences]
    options = rng.choice(OPTIONS)
    if "match" in options and "mentions" in expected:
        options = {}  # a reference that is given twice may have no place
    return (
        predictions,
        references,
        list(map(" ".join, sentences)),
        options,
        rng.choice(["strict", "partial", "ent_type"]),
    )


@pytest.mark.parametrize("seeds", [range(100), range(100, 200)])
def test_each_score_is_that_of_the_item_alone(seeds):
    compared = []
    for seed in seeds:
        predictions, references, texts, options, scheme = case(seed)
        each = score_each(predictions=predictions, references=references, texts=texts, scheme=scheme, **options)
        assert all(0 < len(line) <= MAX_FEEDBACK and line.isprintable() for line in each.feedback), seed
        for item, (predicted, expected, text) in enumerate(zip(predictions, references, texts)):
            given = {"references": [expected], "texts": [text], **options}
            alone = score_each(predictions=[predicted], scheme=scheme, **given)
            assert alone.scores[0] == each.scores[item], seed
            assert (each.scores[item] == 1) == (each.feedback[item] == "No errors."), seed
            if (result := scored([predicted], given)) is not None:
                assert each.scores[item] == pytest.approx(reward(result, scheme)), seed
                compared.append(each.scores[item])
    assert len(compared) > 200
    assert len(set(compared)) > 8


def scored(predictions, given):
    """What `score` gives, or None where it refuses."""
    with warnings.catch_warnings(), suppress(InputError):
        warnings.simplefilter("ignore")
        is_raw = isinstance(predictions[0], str)
        return score(predictions=read_answers(predictions) if is_raw else predictions, **given)
    return None


def reward(result, scheme):
    if result.get("unparsed") or result.get("unanswered"):
        return 0
    row = result[scheme]
    return row.get("fbeta", row["f1"]) if row["possible"] or row["actual"] else 1


def test_feedback_says_what_was_missed_wrong_or_made_up():
    answers = [
        '{"PER": ["Ibsen"], "ORG": ["Bank of Norway"], "LOC": ["Oslo"]}',
        '{"LOC": ["Norway", "Bergen", "Bergen", "Oslo", "left"]}',
        '{"PER": ["Ibs',
        None,
        json.dumps({"X": list("abcdefg")}),
    ]
    for predictions in (answers, read_answers(answers)):
        each = score_each(predictions=predictions, references=[SPANS] * 5, texts=[TEXT] * 5)
        assert each.scores == pytest.approx([1, 0.25, 0, 0, 0])
        assert each.feedback[:4] == [
            "No errors.",
            "Missed 'Ibsen' (PER); gave 'Norway' (LOC) instead of 'Bank of Norway' (ORG); "
            "wrongly added 'Bergen' (LOC), which is not in the text (2 times); wrongly added 'left' (LOC).",
            "The answer could not be read.",
            "There was no answer.",
        ]
        assert each.feedback[4].endswith("wrongly added 'b' (X), which is not in the text. Further errors: 5.")
        assert list(each.unread) == [2, 3]
    assert pickle.loads(pickle.dumps(each)).scores == each.scores
    assert each.to_pandas()["score"].tolist() == each.scores


def test_token_mode_has_feedback_on_whole_entities():
    predictions, references = [[(0, 2_000_000, "X")], [(0, 1, "X"), (1, 2, "X")]], [[(0, 2, "X")]] * 2
    each = score_each(predictions=predictions, references=references, mode="token", scheme="ent_type")
    assert each.feedback == ["Gave positions 0 to 2000000 (X) instead of positions 0 to 2 (X).", "No errors."]


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"x": inner}])
def test_a_value_that_is_nested_too_deeply(wrap):
    deep = []
    for _ in range(1500):
        deep = wrap(deep)
    predictions = [deep, [deep], [SPANS[0], deep], SPANS]
    assert score_each(predictions=predictions, references=[SPANS] * 4, texts=[TEXT] * 4).scores == [0, 0, 0, 1]


def test_only_an_answer_that_was_read_is_rightly_empty():
    answers = ["[]", "", "I cannot.", None, [{"role": "assistant", "content": "{}"}], []]
    assert score_each(predictions=answers, references=[[]] * 6).scores == [1, 0, 0, 0, 1, 1]
    assert score_each(predictions=[[], []], references=[[], []], entity_types=["PER"]).scores == [1, 1]
    assert score_each(predictions=[], references=[]).scores == []


@pytest.mark.parametrize("options", [{"entity_types": ["PER"]}, {"type_map": {"PER": "X"}}, {}])
def test_a_models_types_are_never_taken_for_a_slip_in_the_options(options):
    each = score_each(predictions=[[("Ann", "per")], [("Ann", "PRE")]], references=[[("Oslo", "LOC")]] * 2, **options)
    assert each.scores == ([1, 1] if "entity_types" in options else [0, 0])


def test_bad_tags_and_offsets_cost_only_their_own_item():
    tags = [["B-X", "O"], ["B-X"], ["what", "O"], ["B-X", 1], ["O", "B-X"]]
    each = score_each(predictions=tags, references=[["B-X", "O"]] * 5)
    assert (each.scores, list(each.unread)) == ([1, 0, 0, 0, 0], [1, 2, 3])
    assert each.feedback[4] == "Missed positions 0 to 1 (X); wrongly added positions 1 to 2 (X)."
    assert score_each(predictions=[[3], [[0, 1, -1]]], references=[["O"]] * 2).scores == [0, 0]
    spans = [SPANS, [(0, 99, "PER")], [(5, 5, "PER")], [{"start": 0, "end": 5, "label": "PER", "text": "Oslo"}]]
    for predictions in (spans, iter(spans), Corpus(spans)):
        each = score_each(predictions=predictions, references=[SPANS] * 4, texts=[TEXT] * 4)
        assert (each.scores, list(each.unread)) == ([1, 0, 0, 0], [1, 2, 3])
        assert "ends past the text" in each.feedback[1]
    assert score_each(predictions=[[{"word": {"x": "?"}}]], references=[[]]).unread
    far = score_each(predictions=[[(0, 2**53, "X")]] * 600, references=[[(0, 1, "X")]] * 600, scheme="ent_type")
    assert far.scores == [1] * 600


def test_a_mention_does_not_have_other_items_compared_by_their_words():
    predictions = [[(4, 7, "X")], [("Ann", "X")]]
    for given in (predictions, Corpus(predictions)):
        assert score_each(predictions=given, references=[[(0, 3, "X")]] * 2, texts=["Ann Ann"] * 2).scores == [0, 1]


def test_the_references_keep_the_unit_that_they_show_together():
    references = Corpus([[(0, 1, "X")], [(3, 5, "X")]], ["ab cd"] * 2, [["ab", "cd"]] * 2)
    assert score_each(predictions=[[("a", "X")], [(1,)]], references=references).scores == [1, 0]


def test_scores_come_in_the_order_of_the_references():
    references = Corpus([SPANS, [], SPANS[:1]], [TEXT] * 3, ids=["a", "b", "c"])
    predictions = Corpus([[(0, 99, "X")], SPANS], ids=["c", "a"])
    each = score_each(predictions=predictions, references=references, missing="empty")
    assert (each.scores, each.feedback[1]) == ([1, 0, 0], "There was no answer.")


def test_items_that_the_annotator_turned_down_are_left_out():
    records = [
        {"text": TEXT, "spans": [{"start": 0, "end": 5, "label": "PER"}], "answer": each}
        for each in ("reject", "accept")
    ]
    references = read_file("\n".join(map(json.dumps, records)).encode())
    assert score_each(predictions=[[], SPANS[:1]], references=references).scores == [1]


def test_ids_and_logits():
    references, names = np.array([[-100, 1, 0], [-100, 1, 1]]), ["O", "B-X"]
    logits = np.eye(2)[[[0, 1, 0], [0, 1, 1]]]
    assert score_each(predictions=logits, references=references, id2label=names).scores == [1, 1]
    logits[0, 1] = np.nan
    assert score_each(predictions=logits, references=references, id2label=names).scores == [0, 1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"references": [SPANS, [(0, 99, "X")]]}, "references, sentence 1.*ends past"),
        ({"references": [SPANS, [(0, 99, "X")]], "predictions": [[], [(1,)]]}, "references, sentence 1.*ends past"),
        ({"references": [[], [(" ", "X")]]}, "references, sentence 1.*no words"),
        ({"references": read_answers(["[]", "?"])}, "references, sentence 1.*cannot be a reference"),
        ({"references": [SPANS]}, "differ in length"),
        ({"predictions": "[]"}, "must be a list"),
        ({"predictions": Corpus([SPANS] * 2, [TEXT, "Something else"])}, "predictions, sentence 1"),
        ({"predictions": ['[["Oslo", "LOC"]]'] * 2, "texts": None}, "Give texts"),
        ({"predictions": [[0], [1]], "references": [["O"], ["O"]], "texts": None}, "id2label"),
        ({"entity_types": ["per"]}, "some have the type 'PER'"),
        ({"type_map": {"PRE": "X"}}, "some have the type 'PER'"),
        ({"min_score": 0.5}, "needs a score"),
        ({"scheme": "loose"}, "scheme"),
        ({"betta": 2}, "beta"),
    ],
)
def test_the_callers_faults_still_raise(given, message):
    with pytest.raises(InputError, match=message):
        score_each(**{"predictions": [SPANS] * 2, "references": [SPANS] * 2, "texts": [TEXT] * 2} | given)


LOOPS = {
    "one mention": lambda: json.dumps([["Oslo", "LOC"]] * 20_000),
    "ever longer mentions": lambda: json.dumps({"LOC": ["Oslo " * times for times in range(1, 500)]}),
    "ever new types": lambda: json.dumps([["Oslo", f"T{number}"] for number in range(10_000)]),
    "ever new keys": lambda: json.dumps({f"T{number}": [] for number in range(19_000)} | {"LOC": ["Bergen"]}),
    "marks": lambda: "<LOC>Oslo</LOC> " * 10_000,
    "brackets": lambda: "[" * 900_000,
    "words": lambda: "Oslo " * 1_000_000,
}


@pytest.mark.parametrize("options", [{}, {"match": "position"}, {"mode": "token"}], ids=str)
@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_a_model_that_loops_is_soon_scored(loop, options):
    predictions, start = [loop(), '{"PER": ["Ibsen"]}'], time.process_time()
    each = score_each(predictions=predictions, references=[SPANS, SPANS[:1]], texts=[TEXT] * 2, **options)
    assert each.scores == pytest.approx([0, 1], abs=0.01)
    assert len(each.feedback[0]) <= MAX_FEEDBACK
    assert time.process_time() - start < 5


def test_a_group_of_overlapping_spans_past_the_limit_scores_nothing():
    references, predictions = ([[(n, n + size, "X") for n in range(2100)], [(0, 1, "X")]] for size in (2, 3))
    each = score_each(predictions=predictions, references=references)
    assert each.scores == [0, 1]
    assert "overlapping spans" in each.feedback[0]


@pytest.mark.parametrize(
    "answer",
    [
        {"entities": [{"text": "Oslo", "label": "LOC", "start": 1, "end": 2}]},
        {"named_entities": [{"text": "Oslo", "type": "LOC"}]},
        {"Oslo": "LOC"},
        {"text": "Oslo", "label": "LOC"},
        [{"Entity": "Oslo", "Type": "LOC"}],
        [{"LOC": ["Oslo"]}],
        [["Oslo", "LOC", 1, 2]],
    ],
)
def test_parsed_output_is_read_as_read_answers_reads_it(answer):
    given = {"references": [SPANS] * 3, "texts": [TEXT] * 3}
    assert score_each(predictions=read_answers([answer] * 3, [TEXT] * 3), **given).scores == [0.5] * 3
    assert score_each(predictions=[answer, SPANS, answer], **given).scores == [0.5, 1, 0.5]


def test_offsets_in_a_dict_are_compared_by_position():
    columns = {"start": [4], "end": [7], "label": ["X"], "text": ["Ann"]}
    predictions = [columns, {"X": [{"start": 4, "end": 7}]}] * 2
    references = [[(0, 3, "X")]] * 2 + [[(4, 7, "X")]] * 2
    assert score_each(predictions=predictions, references=references, texts=["Ann Ann"] * 4).scores == [0, 0, 1, 1]


def test_the_result_is_a_sequence_of_scores():
    each = score_each(predictions=[SPANS, []], references=[SPANS] * 2)
    assert (len(each), list(each), each[-1]) == (2, [1, 0], 0)


def scored_answer(entity_type, confidence):
    return json.dumps([{"text": "Ibsen", "label": entity_type, "score": confidence}])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_score": 90}, "between 0 and 1"),
        ({"min_score": {"PERSON": 0.99}}, "filters nothing"),
        ({"min_score": {"per": 0.99}}, "some have the type 'PER'"),
        ({"entity_types": ["PERSON"]}, "No entity has a type in"),
    ],
)
def test_options_that_cannot_be_meant_give_a_warning(options, message):
    for entity_type in ("PER", "PERSON"):
        with pytest.warns(UserWarning, match=message) as caught:
            score_each(predictions=[scored_answer(entity_type, 0.9)], references=[SPANS], texts=[TEXT], **options)
        assert len(caught) == 1


@pytest.mark.parametrize(
    "options", [{"min_score": 0.5}, {"min_score": {"PER": 0.5, "X": 1}}, {"entity_types": ["PER"]}]
)
def test_no_answer_causes_a_warning_about_good_options(options):
    answers = [scored_answer(name, confidence) for name in ("PER", "per", "Y") for confidence in (0.1, 90, -1, None)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for answer in (*answers, "[]", "?", None):
            assert len(score_each(predictions=[answer], references=[SPANS], texts=[TEXT], **options)) == 1
        percent = score_each(predictions=[scored_answer("PER", 95)], references=[SPANS], texts=[TEXT], min_score=90)
    assert percent.scores == [0.5]


def test_the_sessions_in_the_guide():
    page = (ROOT / "docs/guides/rewards.md").read_text("utf-8")
    sessions = "\n".join(re.findall(r"^```pycon\n(.*?)^```$", page, re.M | re.S))
    failed, attempted = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(sessions, {}, "guide", None, 0))
    assert (failed, attempted > 10) == (0, True)


def manuals_code(library):
    page = (ROOT / "docs/guides/rewards.md").read_text("utf-8")
    (block,) = [
        each for each in re.findall(r"^```python\n(.*?)^```$", page, re.M | re.S) if f"import {library}" in each
    ]
    return block


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_chat", [False, True])
def test_the_manuals_reward_trains_a_model(is_chat, tmp_path):
    trl = pytest.importorskip("trl")
    import datasets
    import tokenizers
    import torch
    import transformers

    # Each token is a whole answer, so a model with random weights earns different rewards.
    answers = ['[["Ibsen","PER"]]', '[["Oslo","PER"]]', '[["Ibs', "<unk>", "<eos>"]
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(dict(zip(answers, range(5))), "<unk>"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<eos>", pad_token="<eos>", chat_template="{{ messages[0].content }}"
    )
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=5, n_embd=8, n_layer=1, n_head=1, bos_token_id=4, eos_token_id=4)
    model = transformers.GPT2LMHeadModel(config)
    before = model.lm_head.weight.detach().clone()
    prompt = [{"role": "user", "content": TEXT}] if is_chat else TEXT
    rows = [{"prompt": prompt, "text": TEXT, "entities": [{"start": 0, "end": 5, "label": "PER"}]}] * 2
    sizes = {"per_device_train_batch_size": 16, "num_generations": 8, "max_completion_length": 1, "max_steps": 1}
    arguments = trl.GRPOConfig(tmp_path, use_cpu=True, bf16=False, learning_rate=0.1, save_strategy="no", **sizes)
    names = {"model": model, "tokenizer": tokenizer, "args": arguments, "dataset": datasets.Dataset.from_list(rows)}
    exec(manuals_code("trl"), names)
    assert 0 < names["trainer"].state.log_history[-1]["rewards/entity_f1/mean"] < 1
    assert not torch.equal(before, model.lm_head.weight)


@pytest.mark.filterwarnings("ignore")
def test_the_manuals_metric_evaluates_and_guides_dspy(tmp_path, monkeypatch):
    monkeypatch.setenv("DSPY_CACHEDIR", str(tmp_path))
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or it would fetch a list of prices
    dspy = pytest.importorskip("dspy")
    from dspy.utils import DummyLM

    examples = [
        dspy.Example(text=TEXT, entities=SPANS).with_inputs("text"),
        dspy.Example(text="Nobody came", entities=[]).with_inputs("text"),
    ]
    model = DummyLM({TEXT: {"entities": '{"PER": ["Ibsen"]}'}, "Nobody came": {"entities": "{}"}})
    teacher = DummyLM([{"new_instruction": "List every name."}] * 5)
    names = {"examples": examples, "budget": 6, "reflection_lm": teacher}
    with dspy.context(lm=model):
        exec(manuals_code("dspy"), names)
        assert dspy.Evaluate(devset=examples, metric=names["entity_f1"])(names["extract"]).score == 75
    assert [demo.text for demo in names["with_demos"].demos] == ["Nobody came"]
    assert "Missed 'Bank of Norway' (ORG); missed 'Oslo' (LOC)." in teacher.history[0]["messages"][-1]["content"]


@pytest.mark.parametrize("mode", ["span", "token"])
def test_an_item_with_no_entities_needs_no_unit(mode):
    mentions = [[("Oslo", "LOC")], []]
    words = {"texts": ["in Oslo"] * 2, "tokens": [["in", "Oslo"]] * 2}
    each = score_each(predictions=mentions, references=mentions, **words, mode=mode)
    assert (each.scores, each.feedback) == ([1, 1], ["No errors."] * 2)
