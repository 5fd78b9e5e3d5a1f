"""The table of span keys, `span_keys` and `ends`, in Python and in files."""

import dataclasses
import enum

import pytest

from ner_schemes import Corpus, InputError, read_file, read_files, score, sweep

TEXT = "Tovin left Marsk for Marsk Bay."
GOLD = [[(11, 16, "LOC")]]


def strict(predictions, references=GOLD, **options):
    row = score(predictions=predictions, references=references, **options)["strict"]
    return row["correct"], row["possible"], row["actual"]


def tools(start):
    end = start + 5
    return {
        "transformers": {"entity_group": "LOC", "score": 0.75, "word": "mar ##sk", "start": start, "end": end},
        "Presidio": {"entity_type": "LOC", "start": start, "end": end, "score": 0.75, "analysis_explanation": None},
        "doccano": {"id": 7, "label": "LOC", "start_offset": start, "end_offset": end},
        "Rasa": {"entity": "LOC", "start": start, "end": end, "value": "MRK", "confidence_entity": 0.75},
        "langextract": {
            "extraction_class": "LOC",
            "extraction_text": "the town of Marsk",
            "char_interval": {"start_pos": start, "end_pos": end},
            "alignment_status": "match_lesser",
            "extraction_index": 1,
        },
        "SpanMarker": {
            "span": "Marsk",
            "label": "LOC",
            "score": 0.75,
            "char_start_index": start,
            "char_end_index": end,
        },
        "flair": {
            "text": "Marsk",
            "start_pos": start,
            "end_pos": end,
            "labels": [{"value": "LOC", "confidence": 0.75}],
        },
        "Stanza": {"text": "Marsk", "type": "LOC", "start_char": start, "end_char": end},
        "both units": {"label": "LOC", "start": 2, "end": 3, "start_char": start, "end_char": end},
        "Comprehend": {"Score": 0.75, "Type": "LOC", "Text": "Marsk", "BeginOffset": start, "EndOffset": end},
        "Azure": {
            "text": "Marsk",
            "category": "LOC",
            "type": "City",
            "offset": start,
            "length": 5,
            "confidenceScore": 0.75,
        },
    }


@pytest.mark.parametrize("tool", tools(0))
def test_a_tool_needs_no_option_and_fixes_its_unit(tool, write):
    tags, words = [["O", "O", "B-LOC", "O", "O", "O"]], {"texts": [TEXT], "tokens": [TEXT.split()]}
    right, wrong = tools(11)[tool], tools(21)[tool]
    assert strict([[right, wrong]], tags, **words) == (1, 1, 2)
    assert strict([[wrong]], tags, **words) == (0, 1, 1)
    corpus = read_file(write("a.jsonl", [{"text": TEXT, "entities": [right]}]))
    assert strict(corpus) == (1, 1, 1)
    if "0.75" in str(right):
        assert corpus.to_pandas()["score"].tolist() == [0.75]
        assert sweep(predictions=corpus, references=GOLD)


def test_layouts_may_be_mixed():
    spans = [*tools(11).values(), (11, 16, "LOC"), {"start": 11, "length": 5, "label": "LOC"}]
    assert strict([spans], [GOLD[0] * len(spans)]) == (len(spans),) * 3


def test_what_langextract_could_not_align_is_spurious_and_changes_nothing_else():
    lost = {"extraction_class": "LOC", "extraction_text": "Marsk", "char_interval": None}
    assert strict([[tools(21)["langextract"], lost]], texts=[TEXT]) == (0, 1, 2)


def test_span_marker_on_words_counts_tokens():
    span = {"span": ["Marsk"], "label": "LOC", "word_start_index": 2, "word_end_index": 3}
    assert strict([[span]], Corpus(GOLD, [TEXT], unit="character")) == (1, 1, 1)


def test_the_key_of_the_type_does_not_fix_the_unit():
    with pytest.raises(InputError, match="unit"):
        spans = [[{"start": 1, "end": 3, "entity_type": "LOC"}]]
        strict(spans, [["O", "B-LOC", "I-LOC"]], texts=["in New York"], tokens=[["in", "New", "York"]])


UNKNOWN = [
    ({"entity": "LOC", "startPos": 11, "endPos": 16}, {"start": "startPos", "end": "endPos", "type": "entity"}),
    ({"name": "Marsk", "span": [11, 16], "type": "LOC"}, {"start": "span.0", "end": "span.1"}),
    ({"text": "Marsk", "at": {"from": 11, "size": 5}, "label": "LOC"}, {"start": "at.from", "length": "at.size"}),
    ({"text": "Marsk", "ner_label": "LOC"}, {"type": "ner_label"}),
    ({"entity": "LOC", "value": "Marsk"}, {"type": "entity", "text": "value"}),
    ({"text": "Marsk", "label": "LOC", "count": 2}, {"text": "text"}),
    ({"text": "Marsk", "label": "LOC", "where": "11-16"}, {"text": "text"}),
    ({"text": "Marsk", "label": "LOC", "span": "11 16"}, {"text": "text"}),
    ({"start": 11, "end": 16, "kind": "LOC"}, {"type": "kind"}),
    ({"begin": 11, "end": 16, "label": "LOC"}, {"start": "begin"}),
    ({"begin": 11, "length": 5, "kind": "LOC"}, {"start": "begin", "type": "kind"}),
    ({"start_char": 11, "stop": 16, "label": "LOC"}, {"end": "stop"}),
    ({"start": 11, "size": 5, "label": "LOC", "text": "Marsk"}, {"length": "size"}),
    (("LOC", 11, 16), {"start": 1, "end": 2, "type": 0}),
    ([11, 16, "Marsk", "LOC"], {"start": "0", "end": "1", "text": "2", "type": "3"}),
    (tools(11)["flair"] | {"labels": [{"value": "Q1"}, {"value": "LOC"}]}, {"type": "labels.1.value"}),
]


@pytest.mark.parametrize(("span", "keys"), UNKNOWN, ids=str)
def test_unexplained_keys_are_refused_until_they_are_named(span, keys, write):
    path = write("a.jsonl", [{"text": TEXT, "entities": [span]}])
    for refused in (lambda: strict([[span]], texts=[TEXT]), lambda: read_file(path), Corpus([[span]]).to_pandas):
        with pytest.raises(InputError) as refusal:
            refused()
        assert [setting.name for setting in refusal.value.settings] == ["span_keys"]
    assert strict([[span]], texts=[TEXT], span_keys=keys) == (1, 1, 1)
    assert strict(Corpus([[span]], [TEXT]), span_keys=keys) == (1, 1, 1)
    assert strict(read_file(path, span_keys=keys)) == (1, 1, 1)


def test_a_start_whose_end_has_no_usual_key_is_refused():
    with pytest.raises(InputError, match="stop"):
        strict([[{"begin": 11, "stop": 16, "label": "LOC", "text": "Marsk"}]], span_keys={"start": "begin"})


def test_a_dict_of_lists_takes_span_keys():
    assert strict([{"a": [11], "b": [16], "c": ["LOC"]}], span_keys={"start": "a", "end": "b", "type": "c"}) == (
        1,
        1,
        1,
    )


def test_keys_that_can_be_neither_offsets_nor_the_type_are_harmless():
    span = {"text": "Marsk", "label": "LOC", "id": 3, "score": 1, "prob": 0.5, "link": "Q12", "start": None}
    assert strict([[span | {"sure": True}]], texts=[TEXT]) == (1, 1, 1)


@pytest.mark.parametrize(
    "keys", [{"begin": "a"}, {"end": "b", "length": "c"}, {"start": "a", "end": "b", "length": "c"}, "type=a"]
)
def test_bad_span_keys(keys):
    with pytest.raises(InputError, match="span_keys"):
        strict(GOLD, span_keys=keys)


def test_inclusive_ends():
    last = [[(11, 15, "LOC"), (3, 3, "X")]]
    assert strict(last, ends=("exclusive", "inclusive")) == (1, 1, 2)
    assert strict(GOLD, last, ends=("inclusive", None)) == (1, 2, 1)
    assert strict([[{"start": 11, "length": 5, "label": "LOC"}]], last, ends="inclusive") == (1, 2, 1)
    assert strict([[(1, 1, "X")]], [["O", "B-X"]], ends="inclusive", unit="token") == (1, 1, 1)
    pieces = [[{"fragments": [(0, 4), (11, 15)], "label": "X"}]], [[{"fragments": [(0, 5), (11, 16)], "label": "X"}]]
    assert strict(*pieces, ends=(None, "inclusive")) == (1, 1, 1)
    assert "ends:inclusive" in score(predictions=last, references=last, ends="inclusive")["signature"]
    with pytest.raises(InputError, match=r"is empty.*ends"):
        strict(last)


def test_ends_are_moved_once(write):
    paths = write("a.jsonl", [{"spans": GOLD[0]}]), write("b.jsonl", [{"spans": [(11, 15, "LOC")]}])
    ends = (None, "inclusive")
    for when_read, when_scored in ((ends, None), (None, ends), (ends, ends)):
        files = read_files(*paths, ends=when_read)
        assert strict(files.predictions, files.references, ends=when_scored) == (1, 1, 1)
    with pytest.raises(InputError, match="were read with"):
        strict(read_file(paths[1], ends="inclusive"), ends="exclusive")
    both = read_files(write("c.jsonl", [{"gold": GOLD[0], "pred": [(11, 15, "LOC")]}]), ends=ends)
    assert strict(both.predictions, both.references) == (1, 1, 1)


def test_options_may_come_after_the_batches(load):
    keys = {"start": "from", "end": "to", "type": "fine"}
    options = {"span_keys": keys, "ends": (None, "inclusive")}
    for metric, late in ((load(), options), (load(**options), {}), (load(**options), options)):
        metric.add_batch(predictions=[[{"from": 11, "to": 15, "fine": "LOC"}]], references=GOLD)
        metric.add(prediction=[(3, 3, "X")], reference=[(3, 4, "X")])
        metric.add(
            prediction=[{"start": 0, "end": 1, "label": "X", "from": 11, "to": 15, "fine": "LOC"}], reference=GOLD[0]
        )
        assert metric.compute(**late)["strict"]["correct"] == 3


def test_late_options_read_the_spans_as_they_were_added(metric):
    span = {"words": "Marsk", "kind": "LOC"}
    metric.add_batch(predictions=[[span]], references=GOLD, texts=[TEXT])
    span["kind"] = "PER"
    metric.add_batch(predictions=Corpus([[(21, 26, "LOC")]], ids=["b"]), references=GOLD, texts=[TEXT])
    assert metric.compute(span_keys={"text": "words", "type": "kind"})["strict"]["correct"] == 2


def test_pairs_are_tags_only_with_an_o_or_a_b_or_an_i():
    assert strict([[("bo@b.example", "E-mail")]], [[("ada@a.example", "E-mail")]]) == (0, 1, 1)
    assert strict([[("New", "B-LOC"), ("York", "E-LOC")]], [["B-LOC", "I-LOC"]]) == (1, 1, 1)


@pytest.mark.parametrize("bases", [(str, enum.Enum), (enum.Enum,)])
def test_models_and_enums_read_as_their_values(bases):
    pydantic = pytest.importorskip("pydantic")
    label = bases[-1]("Label", {"PLACE": "LOC", "BEGIN": "B-LOC"}, type=str if len(bases) == 2 else None)

    @dataclasses.dataclass
    class Span:
        start: int
        end: int
        entity_type: label

    class Mention(pydantic.BaseModel):
        text: str
        label: object

    class ByType(pydantic.BaseModel):
        LOC: list[str]

    items = [[Span(11, 16, label.PLACE)], [(11, 16, label.PLACE)], [Mention(text="Marsk", label=label.PLACE)]]
    for item in (*items, [("Marsk", label.PLACE)], {label.PLACE: ["Marsk"]}, ByType(LOC=["Marsk"])):
        assert strict([item], texts=[TEXT]) == (1, 1, 1)
    assert strict([[label.BEGIN]], [["B-LOC"]]) == strict([[("Marsk", label.BEGIN)]], [["B-LOC"]]) == (1, 1, 1)


def test_keys_that_no_span_has_get_a_notice():
    with pytest.warns(UserWarning, match="span_keys is not used"):
        strict([[{"start": 11, "end": 16, "label": "LOC", "fine": "CITY"}]], span_keys={"type": "fnie"})


@pytest.mark.parametrize("tool", tools(0))
def test_what_convert_writes_is_in_the_usual_keys(tool, cli, write):
    path = write("a.jsonl", [{"text": TEXT, "entities": [tools(11)[tool]]}])
    written = read_file(cli("convert", path, "--to", "jsonl", "--type-map", "LOC=PLACE")[0].encode())
    assert strict(written, [[(11, 16, "PLACE")]]) == (1, 1, 1)
    assert (written.spans.scores is not None) == ("0.75" in path.read_text())


def test_what_filter_writes_is_read_with_the_same_options(cli, write):
    path = write("a.jsonl", [{"text": TEXT, "runs": [[], [[11, 5, "LOC", 0.75], [0, 5, "PER", 0.25]]]}])
    options = ["--tag-column", "runs.1", "--span-keys", "start=0,length=1,type=2,score=3"]
    kept = write("b.jsonl", cli("filter", path, "--min-score", 0.5, *options)[0])
    keys = {"start": 0, "length": 1, "type": 2}
    assert strict(read_file(kept, "runs.1", span_keys=keys)) == (1, 1, 1)
