"""Scoring real spaCy and transformers pipelines, and plain functions."""

import datasets
import evaluate
import pytest
from support import counts, tags

from ner_schemes import errors, predict, score, sweep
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


RECORDS = [
    {"id": "a", "text": "the (York), hull", "spans": [{"start": 5, "end": 9, "label": "X"}], "source": "news"},
    {"id": "b", "text": "york road", "spans": [{"start": 0, "end": n, "label": "X"} for n in (4, 9)], "source": "web"},
]


@pytest.fixture
def folder(york_finder, tmp_path):
    for part in york_finder:
        part.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def places(corpus):
    return [[(span["start"], span["end"], span["label"]) for span in spans] for spans in corpus.spans]


def test_every_form_of_data(york_finder, write):
    model, tokenizer = york_finder
    dataset, texts = datasets.Dataset.from_list(RECORDS), [record["text"] for record in RECORDS]
    annotated = [RECORDS, dataset, dataset.to_iterable_dataset(), dataset.to_pandas(), write("in.jsonl", RECORDS)]
    bare = [texts, dataset["text"], write("in.txt", "\r\n\r\n".join(texts)), dataset.remove_columns("spans")]
    bare.append(write("in.csv", "id,text\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(texts))))
    for data in [*annotated, *bare, write("bare.jsonl", [{"text": text} for text in texts])]:
        predictions = predict(model, data, tokenizer)
        assert (places(predictions), list(predictions.texts)) == ([[(5, 9, "X")], [(0, 4, "X")]], texts)
    for data in annotated:
        assert counts(evaluate_model(model, data, tokenizer=tokenizer)["strict"]) == (2, 0, 0, 1, 0)
        predictions = predict(model, data, tokenizer)
        assert (predictions.ids, predictions.field("source")) == (("a", "b"), ["news", "web"])
    with pytest.raises(ValueError, match="no references"):
        evaluate_model(model, texts, tokenizer=tokenizer)


def test_reference_spans_do_not_shape_the_tokens(york_finder):
    model, tokenizer = york_finder
    result = evaluate_model(model, [{"text": "yorkshire", "spans": [(0, 4, "X")]}], tokenizer=tokenizer)
    assert counts(result["strict"]) == (0, 1, 0, 0, 0)


def test_tags_come_with_scores_and_honour_the_tag_format(york_finder):
    import torch

    model, tokenizer = york_finder
    model.config.id2label = dict(enumerate(["O", "I-X", "B-X", "B-Y", "I-Y"]))
    dataset = create_dataset(tags("O B-X O"), ["the york \u200b"])
    predictions = predict(model, dataset, tokenizer)
    probability = model(torch.tensor([[tokenizer.vocab["york"]]])).logits.softmax(-1).max().item()
    assert (predictions[0], predictions.spans[0][0]["score"]) == (["O", "I-X", "O"], pytest.approx(probability))
    assert sweep(predictions=predictions, references=dataset["ner_tags"])["best"]["strict"]["f1"] == 1
    result = evaluate_model(model, dataset, tokenizer=tokenizer, tag_format="IOB2")
    assert result == score(predictions=predictions, references=dataset["ner_tags"], tag_format="IOB2")
    assert (result["discarded"], result["overall_accuracy"]) == (1, pytest.approx(2 / 3))
    assert evaluate_model(model, RECORDS, tokenizer=tokenizer, tag_format="IOB2")["discarded"] == 2


def test_id2label_names_only_what_has_no_name(york_finder):
    import transformers

    model, tokenizer = york_finder
    bare = [{"tokens": ["the", "york"], "ner_tags": [1, 0]}]
    assert evaluate_model(model, bare, tokenizer=tokenizer, id2label=["B-X", "O"])["overall_f1"] == 1
    model.config.id2label = {number: f"LABEL_{number}" for number in range(5)}
    dataset = create_dataset(tags("O B-Z"), ["the york"], ["A", "Z"], class_labels=True)
    for each in (model, transformers.pipeline("ner", model=model, tokenizer=tokenizer, aggregation_strategy="first")):
        with pytest.raises(ValueError, match=r"no names.*id2label"):
            evaluate_model(each, dataset, tokenizer=tokenizer)
        result = evaluate_model(each, dataset, tokenizer=tokenizer, id2label=["O", "B-Z", "I-Z", "B-A", "I-A"])
        assert (result["overall_f1"], model.config.id2label[1]) == (1, "LABEL_1")


def test_dropout_is_off_and_every_mode_is_restored(tiny_model):
    import transformers

    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model).train()
    model.bert.embeddings.eval()
    modes = [module.training for module in model.modules()]
    assert predict(model, YORK).spans == predict(tiny_model, YORK).spans != [[]]
    assert [module.training for module in model.modules()] == modes


def test_a_function_may_return_mentions():
    assert predict(lambda text: {"LOC": ["York"]}, YORK)[0] == [{"text": "York", "label": "LOC", "score": 1.0}]
    assert evaluate_model(lambda text: [("New New York", "LOC")], YORK)["overall_f1"] == 1


def test_pickled_weights_are_not_loaded(york_finder, folder):
    import torch

    (folder / "model.safetensors").unlink()
    torch.save(york_finder[0].state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        predict(folder, ["york"])


@pytest.mark.parametrize("output", ["out.jsonl", "out.conll"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("in.jsonl", RECORDS), ("in.txt", "the O\nyork B-X\n\nYork B-X\nold road O\nhull B-X\n")],
    ids=["spans", "tags"],
)
def test_the_commands_output_scores_against_its_input(cli, write, folder, tmp_path, name, content, output):
    source = write(name, content)
    assert "Predicting" in cli("predict", folder, source, "-o", tmp_path / output)[1]
    assert counts(cli("score", source, tmp_path / output, "--format", "json")[0]["strict"]) == (2, 0, 0, 1, 0)
    for precious in (source, folder / "config.json"):
        assert "also an input" in cli("predict", folder, source, "-o", precious, status=1)[1]


@pytest.mark.parametrize(
    "lines", [["Type O blood is needed in Oslo", "and in Rome"], ["Ann moved to Oslo in 1999", "Bob left Rome in 2004"]]
)
def test_a_text_file_is_plain_text(write, lines):
    assert list(predict(lambda text: [], write("in.txt", "\n".join(lines))).texts) == lines


@pytest.mark.parametrize("content", ["in O\nOslo B-LOC\n", "token,label\nin,O\nOslo,B-LOC", "word tag\nin 0\nOslo 1\n"])
def test_a_text_file_with_tags_or_a_header_is_a_table(write, content):
    path = write("in.txt", content)
    assert list(predict(lambda text: [], path, id2label=["O", "B-LOC"]).texts) == ["in Oslo"]
    assert len(predict(lambda text: [], path, input_format="text")) == len(content.splitlines())


def test_a_faulty_table_is_not_taken_for_plain_text(write):
    with pytest.raises(ValueError, match=r'line 3.*input_format="text"'):
        predict(lambda text: [], write("in.txt", "Ann B-PER\nin O\nOslo\nnow O\n"))


def york_pipeline(york_finder, **options):
    import transformers

    return transformers.pipeline("ner", model=york_finder[0], tokenizer=york_finder[1], **options)


LONG = create_dataset([["O", "O", "O", "B-X"] * 50], ["the old road york " * 50])


@pytest.mark.parametrize("method", ["PromptTuningConfig", "PromptEncoderConfig", "LoraConfig"])
def test_a_peft_model_is_not_shifted_by_its_virtual_tokens(york_finder, method):
    peft = pytest.importorskip("peft")
    model, tokenizer = york_finder
    sizes = {"PromptTuningConfig": {}, "PromptEncoderConfig": {"encoder_hidden_size": 4}}
    options = {"num_virtual_tokens": 5, **sizes[method]} if method in sizes else {}
    tuned = peft.get_peft_model(model, getattr(peft, method)(task_type="TOKEN_CLS", **options))
    assert counts(evaluate_model(tuned, LONG, tokenizer=tokenizer)["strict"]) == (50, 0, 0, 0, 0)
    for strategy in (None, "first"):
        pipeline = york_pipeline((tuned, tokenizer), aggregation_strategy=strategy)
        if method in sizes:
            with pytest.raises(ValueError, match="Pass the model itself"):
                predict(pipeline, LONG)
        else:
            assert evaluate_model(pipeline, LONG)["overall_f1"] == 1


def test_the_folder_of_a_prompt_tuned_adapter_is_not_run_without_its_prompt(york_finder, folder, tmp_path):
    peft = pytest.importorskip("peft")
    model, tokenizer = york_finder
    model.config.name_or_path = model.name_or_path = str(folder)
    tuned = peft.get_peft_model(model, peft.PromptTuningConfig(task_type="TOKEN_CLS", num_virtual_tokens=5))
    tuned.save_pretrained(tmp_path / "adapter")
    with pytest.raises(ValueError, match="Cannot load"):
        predict(tmp_path / "adapter", LONG, tokenizer)


@pytest.mark.parametrize("strategy", [None, "first"])
@pytest.mark.parametrize("change", [lambda logits: logits[:, 1:], lambda logits: logits.repeat(1, 2, 1)])
def test_output_of_another_length_is_refused(york_finder, strategy, change):
    york_finder[0].classifier.register_forward_hook(lambda module, given, logits: change(logits))
    for model in (york_finder[0], york_pipeline(york_finder, aggregation_strategy=strategy)):
        with pytest.raises(ValueError, match="cannot be matched to tokens"):
            predict(model, YORK, york_finder[1])


@pytest.mark.parametrize("strategy", [None, "first"])
def test_a_pipeline_loses_no_tail_to_its_tokenizers_limit(york_finder, strategy):
    york_finder[1].model_max_length = 20
    result = evaluate_model(york_pipeline(york_finder, aggregation_strategy=strategy), LONG, max_length=60)
    assert counts(result["strict"]) == (50, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("strategy", "ignored"),
    [
        (None, "B-X"),
        (None, "X"),
        (None, "B-Y"),
        (None, "LABEL_1"),
        ("first", "X"),
        ("first", "B-X"),
        ("first", "LABEL_1"),
    ],
)
def test_what_a_pipeline_ignores_is_not_predicted(york_finder, strategy, ignored):
    config, text = york_finder[0].config, "the york"
    names, outside = list(config.id2label.values()), "O"
    if ignored.startswith("LABEL"):
        config.id2label, outside = {number: f"LABEL_{number}" for number in range(5)}, "LABEL_0"
    pipeline = york_pipeline(york_finder, aggregation_strategy=strategy, ignore_labels=[outside, ignored])
    said = [(each["start"], each["end"], "X") for each in pipeline(text)]
    assert places(predict(pipeline, [text], id2label=names)) == [said]
    assert evaluate_model(pipeline, create_dataset(tags("O B-X"), [text]), id2label=names)["overall_f1"] == len(said)


def test_a_spacy_pipeline_with_span_groups():
    spacy = pytest.importorskip("spacy")
    nlp, texts = spacy.blank("en"), ["", "New York", "Hull"]
    patterns = [{"label": "LOC", "pattern": words} for words in ("New York", "York")]
    nlp.add_pipe("span_ruler").add_patterns(patterns)
    assert places(predict(nlp, texts)) == [[], [(0, 8, "LOC"), (4, 8, "LOC")], []]
    nlp.add_pipe("span_ruler", "second", config={"spans_key": "other"}).add_patterns(patterns[1:])
    with pytest.raises(ValueError, match="'other', 'ruler'"):
        predict(nlp, texts)
    nlp.add_pipe("entity_ruler").add_patterns(patterns[1:])
    with pytest.warns(UserWarning, match=r"span groups \['ruler'\] are left out"):
        assert places(predict(nlp, texts)) == [[], [(4, 8, "LOC")], []]


def test_a_span_categorizer_gives_its_scores():
    nlp = pytest.importorskip("spacy").blank("en")
    nlp.add_pipe("spancat", config={"threshold": 0.0}).add_label("LOC")
    nlp.initialize()
    scores = nlp("New York").spans["sc"].attrs["scores"].tolist()
    assert [span["score"] for span in predict(nlp, ["New York"])[0]] == scores != [1.0] * 3


def test_the_advice_on_a_tokenizer_with_no_offsets_works(york_finder, folder):
    import transformers

    with pytest.raises(ValueError, match=r"ByT5Tokenizer .* PreTrainedTokenizerFast"):
        predict(york_finder[0], YORK, transformers.ByT5Tokenizer())
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    assert places(predict(york_finder[0], ["the york"], tokenizer)) == [[(4, 8, "X")]]


def test_a_models_tags_can_be_added_batch_by_batch(york_finder, metric):
    predictions = predict(york_finder[0], YORK, york_finder[1], progress=False)
    once = score(predictions=predictions, references=YORK["ner_tags"])
    for _ in range(2):
        metric.add_batch(predictions=predictions, references=YORK["ner_tags"])
    twice = metric.compute()
    assert (twice["partial"]["partial"], twice["strict"]["actual"]) == (2, 2 * once["strict"]["actual"])


def test_mistakes_carry_the_scores_of_a_models_tags(york_finder):
    model, tokenizer = york_finder
    data = create_dataset(tags("O O", "O B-LOC O"), ["in York", "old Oslo York"])
    predicted = predict(model, data, tokenizer=tokenizer, progress=False)
    rows = errors(predictions=predicted, references=data["ner_tags"], tokens=data["tokens"])
    assert [row.kind for row in rows] == ["spurious", "missed", "spurious"]
    york = pytest.approx(model(**tokenizer("York", return_tensors="pt")).logits.softmax(-1)[0, 1, 1].item())
    assert [row.score for row in rows] == [york, None, york]


@pytest.mark.parametrize("device_of_the_rest", ["cpu", "disk"])
def test_a_model_whose_first_layer_is_offloaded(tiny_model, tmp_path, device_of_the_rest):
    import transformers

    load = transformers.AutoModelForTokenClassification.from_pretrained
    device_map = {"bert.embeddings": "disk", "bert.encoder": device_of_the_rest, "classifier": "cpu"}
    offloaded, texts = load(tiny_model, device_map=device_map, offload_folder=tmp_path), ["the new york times", "a b"]
    assert next(offloaded.parameters()).is_meta
    expected = list(predict(load(tiny_model), texts, progress=False))
    assert any(expected)
    assert list(predict(offloaded, texts, progress=False)) == expected


def test_evaluate_model_checks_its_keys_before_it_runs_the_model():
    def model(text):
        pytest.fail("The model was run.")

    with pytest.raises(ValueError, match="nearest key is 'strict_f1'"):
        evaluate_model(model, [{"text": "York", "spans": []}], keys=["strcit_f1"])
