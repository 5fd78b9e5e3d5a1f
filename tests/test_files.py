"""Files as they are really published give the clean file's result, or an error that names the line."""

import json
import re

import pytest
from support import tags

from ner_schemes import read_file, read_files, score
from ner_schemes_metric import create_dataset

WORDS, TAGS = tags("Ada saw #Lima", "# 1 New York"), tags("B-PER O B-LOC", "O O B-LOC I-LOC")
SPANS, TEXTS = [[[0, 3, "PER"], [8, 13, "LOC"]], [[4, 12, "LOC"]]], [" ".join(words) for words in WORDS]


def columns(line="{word} {tag}", before="", between="\n", rows=TAGS):
    sentences = (
        "".join(line.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in enumerate(zip(*pair), 1))
        for pair in zip(WORDS, rows)
    )
    return before + between.join(sentences)


CLEAN = columns()
VARIANTS = {
    "tabs": columns("{word}\t{tag}"),
    "padding": columns("{word}   {tag} ", "\n\n", " \n\n"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "old mac": CLEAN.replace("\n", "\r"),
    "docstart": columns("{word} NN B-NP {tag}", "-DOCSTART- -X- O O\n\n", "-DOCSTART- -X- O O\n") + "-DOCSTART- O",
    "header": columns(before="token label\n"),
    "title and header": columns("{word}\t{tag}", "My corpus\n\nWord\tNE-TAG\n", "\t\n"),
    "comments": columns(before="# newdoc\n#begin\n# text = Plan B\n", between="\n# sent_id = 2\n"),
    "underscore": CLEAN.replace(" O\n", " _\n"),
    "middle column": columns("{n}\t{word}\t{tag}\t-\t_", "# text = a b O\n"),
    "sentence column": ",sentence_id,words,labels\n"
    + "".join(f"0,{n},{word},{tag}\n" for n in (0, 1) for word, tag in zip(WORDS[n], TAGS[n])),
    "sentence marked once": "Sentence #,Word,POS,Tag\n"
    + "".join(f"{'' if k else n + 1},{WORDS[n][k]},NN,{tag}\n" for n in (0, 1) for k, tag in enumerate(TAGS[n])),
    "title alone": columns(before="Gold labels for each word\n"),
    "commas and spaces": columns("{word}, {tag}"),
    "sentence marked throughout": "Sentence #,Word,Tag\n"
    + "".join(f"Sentence: {n},{word},{tag}\n" for n in (0, 1) for word, tag in zip(WORDS[n], TAGS[n])),
    "documents": "doc_id,sent_id,token,tag\n"
    + "".join(f"{n},0,{word},{tag}\n" for n in (0, 1) for word, tag in zip(WORDS[n], TAGS[n])),
    "all quoted": columns('"{word}"\t"{tag}"'),
    "tag first": columns("{tag}\t{word}"),
    "tag first with a header": columns("{tag},{word}", "label,token\n"),
    "csv": columns('"{word}";{tag}', "word;tag\n", ";\n"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_column_variants(write, content):
    file = read_file(write("a.txt", content), notify=print)
    assert (list(file.tags), list(file.tokens)) == (TAGS, WORDS)


def test_tokens_that_hold_or_are_white_space(write):
    file = read_file(write("a.txt", "New York\tB-LOC\n\u00a0\tO\na\tO\n\n"))
    assert list(file.tags) == [["B-LOC", "O", "O"]]
    assert list(read_file(write("b.txt", "New York B-LOC\n\u3000 O\na O\nb O\n")).tags) == [["B-LOC", "O", "O", "O"]]


def test_choosing_the_tag_column(write):
    with pytest.warns(UserWarning, match="columns 2 and 3 hold tags. Using column 3"):
        assert list(read_file(write("a", columns("{word} B-NP {tag}"))).tags) == TAGS
    path = write("b", columns("{word} {tag} B-NP x", "word ner chunk misc\n"))
    with pytest.raises(ValueError, match=r"columns 2 and 3 do.*--tag-column"):
        read_file(path, notify=print)
    assert all(list(read_file(path, column, notify=print).tags) == TAGS for column in (2, "2", -3, "NER"))


@pytest.mark.parametrize(
    "header", ["token pred gold", "# token pred gold", "token y_hat y_true", "token system label", "token mine gold"]
)
def test_headings_tell_the_sides_apart(write, header):
    path = write("a", columns("{word} O {tag}", f"{header}\n"))
    for aligned in (read_files(path, notify=print), read_files(path, path, notify=print)):
        assert (list(aligned.references), list(aligned.predictions)) == (TAGS, tags("O O O", "O O O O"))


@pytest.mark.parametrize(
    ("content", "flags"), [("#nyc LOC\nis O\n", ["--tag-format", "IO"]), ("#nyc 1\nis 0\n", ["--id2label", "O,B-X"])]
)
def test_a_hashtag_with_a_rare_label_is_no_comment(cli, write, content, flags):
    path = write("a", f"{content}\n#end document\n")
    assert cli("score", path, path, *flags, "--format", "json")[0]["strict"]["possible"] == 1


def test_headed_sides_need_not_come_last(cli, write):
    path = write("a", "id,token,label,pred,correct\n0,Oslo,1,1,1\n0,system,0,0,1\n0,ne,1,0,0\n")
    strict = cli("score", path, "--id2label", "O,B-X", "--format", "json")[0]["strict"]
    assert (strict["correct"], strict["missed"], strict["actual"]) == (1, 1, 1)
    path = write("b", "token gold pred_crf pred_bert\nOslo B-LOC B-PER B-PER\n")
    assert "all hold predictions" in cli("score", path, status=1)[1]


def test_which_copies_of_the_references_are_suspect(cli, write):
    references = write("a", CLEAN)
    assert "may be in ['2']" in cli("score", references, write("b", columns("{word} B-LOC {tag}")), status=1)[1]
    raw = [{"ner_tags": row, "output": "O O"} for row in TAGS]
    assert "may be in ['output']" in cli("score", references, write("b", raw), status=1)[1]
    for perfect in (
        columns("{word} B-NP {tag}"),
        columns("{word} {tag} {tag}"),
        [{"ner_tags": row, "pred_tags": row} for row in TAGS],
    ):
        assert cli("score", references, write("b", perfect), "--format", "json")[0]["overall_f1"] == 1


def test_mentions_listed_as_spans_are_no_tags(write):
    assert read_file(write("a", [{"ner_tags": [1], "spans": ["LOC: Oslo"]}])).tags == [[1]]


def test_a_single_record_with_lists_for_each_token(write):
    assert read_file(write("a", [{"ner_tags": ["B-X", "O"], "boxes": [[0, 1], [2, 3]]}])).tags == [["B-X", "O"]]


def test_one_file_with_both_sides(write):
    aligned = read_files(write("a", columns("{word} NN {tag} O")))
    assert (list(aligned.references), list(aligned.predictions)) == (TAGS, tags("O O O", "O O O O"))
    aligned = read_files(write("b", [{"predictions": ["O"], "ner_tags": ["B-X"]}]))
    assert (aligned.references, aligned.predictions) == ([["B-X"]], [["O"]])
    with pytest.raises(ValueError, match="last two columns"):
        read_files(write("c", CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("saw O\n", ""), r"b, line 1: .*length is 2, but at .*a, line 1 it is 3"),
        (CLEAN + "\nmore O\n", r"b, line 10: this is sentence 3 of 3"),
        (CLEAN.replace("York I-LOC", "York LOC"), r"b, line 8: cannot read the tag 'LOC'.*--tag-format IO"),
        (CLEAN.replace("#Lima B-LOC", "#Lima LOC"), r"b, line 3: cannot read the tag 'LOC'"),
        (CLEAN.replace("saw O", "I"), r"b, line 2: 'I' has 1 of the 2 columns"),
        (CLEAN.replace("New", "Né").encode("latin-1"), "b, line 7: this is not UTF-8"),
        ("a B-X\n\nb I-X\n\n" * 20, "a blank line follows every token"),
        ('text,labels\nto Oslo,"O,B-LOC"\n', "holds several tags"),
        ("\n", "holds no tokens"),
        ('{"tags": ["O"]}\n{"tags": [O]}', "b, line 2, column 11: not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ([{"spans": spans} for spans in SPANS], "holds tags and .* holds spans"),
        ([{"ner_tags": row, "mine": row} for row in TAGS], r"\['ner_tags', 'mine'\] all hold.*--tag-column"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_their_line(cli, write, content, message):
    _, said = cli("score", write("a", CLEAN), write("b", content), status=1)
    assert re.search(message, said), said


def test_differing_tokens_are_counted(write):
    with pytest.warns(UserWarning, match="2 tokens differ .*b, line 2: 'was' for 'saw'"):
        aligned = read_files(write("a", CLEAN), write("b", CLEAN.replace("saw", "was").replace("York", "york")))
    assert score(**aligned.sides)["overall_f1"] == 1


def keyed(row, *keys):
    return [dict(zip(keys, span)) for span in row]


RECORDS = {
    "doccano": [{"id": n, "text": TEXTS[n], "label": SPANS[n]} for n in (1, 0)],
    "doccano relations": [
        {"entities": keyed(row, "start_offset", "end_offset", "label"), "relations": []} for row in SPANS
    ],
    "pipeline": json.dumps([keyed(row, "start", "end", "entity_group") for row in SPANS], indent=2),
    "bare lines": SPANS,
    "dict of lists": [{"spans": dict(zip(("start", "end", "label"), zip(*row)))} for row in SPANS],
    "by column": json.dumps({"text": TEXTS, "spans": SPANS}),
}


@pytest.mark.parametrize("content", RECORDS.values(), ids=RECORDS)
def test_json_dialects(write, content):
    references = write("a.jsonl", [{"id": str(n), "text": TEXTS[n], "spans": SPANS[n]} for n in (0, 1)])
    assert score(**read_files(references, write("b", content)).sides)["strict"]["correct"] == 3


@pytest.mark.parametrize("class_labels", [False, True])
def test_dataset_to_json(cli, write, tmp_path, class_labels):
    create_dataset(TAGS, WORDS, class_labels=class_labels).to_json(tmp_path / "a.json")
    for other in (CLEAN, RECORDS["doccano"][::-1]):
        result, _ = cli(
            "score",
            tmp_path / "a.json",
            write("b", other),
            "--format",
            "json",
            "--id2label",
            "O,B-LOC,I-LOC,B-PER,I-PER",
        )
        assert result["strict"]["correct"] == 3


GOLD = {"text": "to Lima", "tokens": ["to", "Lima"], "ner_tags": [0, 1], "spans": [[3, 7, "LOC"]]}


@pytest.mark.parametrize(
    "added",
    [
        {"y_pred": [0, 0], "pred_scores": [0.9, 0.6]},
        {"predictions": ["O", "O"]},
        {"predictions": [{"start_char": 0, "end_char": 2, "label": "LOC"}]},
        {"predicted": []},
    ],
)
def test_predictions_saved_beside_their_references(cli, write, added):
    both = write("b", [GOLD | added])
    for references in (write("a", [GOLD]), both):
        result, said = cli("score", references, both, "--id2label", "O,B-LOC", "--format", "json")
        assert (result["strict"]["missed"], result["strict"]["correct"]) == (1, 0)
        assert f"using {next(iter(added))!r}" in said


def test_a_copy_of_the_references_is_not_taken_for_the_predictions(cli, write):
    files = [write("a", [GOLD]), write("b", [GOLD | {"output": [0, 0]}]), "--id2label", "O,B-LOC", "--format", "json"]
    assert "--tag-column ner_tags,output" in cli("score", *files, status=1)[1]
    assert cli("score", *files, "--tag-column", "ner_tags,output")[0]["overall_f1"] == 0
    write("b", [GOLD | {"spans": []}])
    assert "--tag-column spans,spans" in cli("score", *files, status=1)[1]


def test_token_offsets_cannot_face_character_offsets(write):
    files = write("a", [GOLD]), write("b", [{"tokens": GOLD["tokens"], "spans": [[1, 2, "LOC"]]}])
    for order in (files, files[::-1]):
        with pytest.raises(ValueError, match=r"b count tokens, but those in .*a count characters"):
            read_files(*order, notify=print)


def test_ignored_ids(cli, write):
    files = write("a", "in 0\n##to -100\nLima 1\n"), write("b", [{"ner_tags": [0, 1, 0]}])
    rows, _ = cli("errors", *files, "--id2label", "O,B-LOC", "--format", "json")
    assert [(row["kind"], row["reference_text"]) for row in rows] == [("missed", "Lima")]


def test_a_file_with_no_sentence_breaks(write):
    with pytest.warns(UserWarning, match="no sentence breaks"):
        read_file(write("a", "a O\n" * 1001))


def test_prodigy(write):
    token = {"text": "Ada", "start": 0, "end": 3, "id": 0}
    accepted = {"text": "Ada", "tokens": [token], "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": "accept"}
    accepted["spans"].append({"start": 0, "end": 3, "label": "ORG", "answer": "reject"})
    references = write(
        "a.jsonl", [accepted | {"answer": "ignore"}, accepted, {"text": "no", "tokens": [], "answer": "accept"}]
    )
    with pytest.warns(UserWarning, match="left out 1 records"):
        aligned = read_files(references, write("b.jsonl", [[], [[0, 3, "PER"]], []]))
    assert score(**aligned.sides)["overall_f1"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": 5}, "a, line 2: the id '0' is not in"),
        ({"id": 1}, "the id '0' is not in"),
        ({"text": "Other"}, "b, line 2: the text is"),
    ],
)
def test_records_that_do_not_line_up(write, change, message):
    first, second = RECORDS["doccano"]
    with pytest.raises(ValueError, match=message):
        read_files(write("a", [first, second]), write("b", [first, second | change]))


def test_brat(cli, write, tmp_path):
    for side in "ab":
        write(f"{side}/one.txt", "Hi\r\nNew York")
        write(
            f"{side}/one.ann", "T1\tLOC 4 12\tNew York\r\nT2\tLOC 8 12\tYork\nR1\tIn Arg1:T1 Arg2:T2\n#1\tNotes T1\tx\n"
        )
        write(f"{side}/two.txt", "Lima")
        write(f"{side}/two.ann", "T1\tLOC 0 4\tLima\n" if side == "a" else "")
    rows, said = cli("errors", tmp_path / "a", tmp_path / "b", "--format", "json")
    assert ([(row["kind"], row["reference_text"]) for row in rows], said) == ([("missed", "Lima")], "")
    assert "would be lost" in cli("report", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "a/one.txt", status=1)[1]
    assert len(read_file(tmp_path / "a/one.ann").spans[0]) == 2
    with pytest.raises(ValueError, match="line 1: the entity is discontinuous"):
        read_file(write("c.ann", "T1\tLOC 0 2;4 6\tab ef\n"))
