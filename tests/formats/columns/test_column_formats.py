"""CoNLL-U, CoNLL-2012, layers, and tables with a sentence in each row."""

import csv
import io
import json
import pickle

import pytest
from support import follow, workbook

from ner_schemes import InputError, read_file, read_files, score


def read(text, **options):
    return read_file(text.encode(), **options)


def conllu(*fields, before="", xpos="_"):
    words = enumerate(zip(["Ann", "left", "Oslo", "."], fields), 1)
    return before + "".join(f"{n}\t{word}\t_\tX\t{xpos}\t_\t0\tdep\t_\t{field}\n" for n, (word, field) in words)


@pytest.mark.parametrize("key", ["name=", "NER=", "NE=", "Mine=", ""])
def test_conllu_tags_under_any_key(key):
    corpus = read(conllu(f"{key}B-PER", "Gloss=go", f"SpaceAfter=No|{key}B-LOC", "_"))
    assert list(corpus) == [["B-PER", "O", "B-LOC", "O"]]
    assert corpus.texts == ("Ann left Oslo.",)
    assert (corpus.origin.format, corpus.origin.field) == ("conllu", key[:-1] or "misc")


def test_conllu_comments_and_multiword_lines():
    text = conllu("NE=B-PER", "_", "SpaceAfter=No", "_", before="# newdoc id = d\n# text = Ann  left Oslo.\n")
    assert (read(text).texts, read(text).documents) == (("Ann  left Oslo.",), ("d",))
    joined = read("1-2\tAnnleft" + "\t_" * 8 + "\n" + conllu("NE=B-PER", "_", "SpaceAfter=No", "_"))
    assert (list(joined.tokens), joined.texts) == ([["Ann", "left", "Oslo", "."]], None)


def test_conllu_keys_are_a_choice():
    text = conllu("NE=B-PER|Inner=O", "_", "Inner=B-LOC").encode()
    assert list(follow(read_file, source=text)) == [["B-PER", "O", "O"]]
    assert list(follow(read_file, -1, source=text)) == [[(0, 1, "PER"), (2, 3, "LOC")]]
    with pytest.raises(InputError, match="may each hold the tags"):
        read(conllu("NE=B-PER", "NE=O", xpos="B-X"))


def test_conllu_with_no_tags_or_faulty_ones():
    with pytest.raises(InputError, match=r"no key .* holds tags.*'Kind'"):
        read(conllu("Kind=PER", "SpaceAfter=No"))
    assert list(read(conllu("Kind=PER", "SpaceAfter=No"), tag_column="Kind", tag_format="IO")) == [["PER", "O"]]
    assert list(read(conllu("SpaceAfter=No", xpos="B-X"))) == [["B-X"]]
    faulty = read(conllu("NE=O", "NE=B-X|NE=B-Y"))
    with pytest.raises(InputError, match=r"line 2: .* several tags"):
        score(predictions=faulty, references=faulty)


def ontonotes(*cells, part=0):
    lines = (f"nw/a  {part}  {n}  w{n}  NN  (NP*)  -  -  -  -  {cell}  (ARG0*)  (7)\n" for n, cell in enumerate(cells))
    return f"#begin document (nw/a); part 00{part}\n{''.join(lines)}\n#end document\n"


def test_brackets_nest_and_parts_share_a_document():
    corpus = read(ontonotes("(ORG(PERSON*", "*)", "(GPE))", "*") + ontonotes("(DATE)", part=1))
    assert list(corpus) == [[(0, 3, "ORG"), (0, 2, "PERSON"), (2, 3, "GPE")], [(0, 1, "DATE")]]
    assert (corpus.documents, corpus.field("part")) == (("nw/a", "nw/a"), ["0", "1"])
    assert (corpus.origin.format, corpus.origin.field) == ("conll2012", "11")
    assert list(read(ontonotes("*"), tag_column=12)) == [[(0, 1, "ARG0")]]


@pytest.mark.parametrize(
    ("cell", "message"), [("(ORG*", "never closed"), ("*)", "closes no"), ("B-X", "holds 'B-X'"), ("* *", "14 cells")]
)
def test_faulty_brackets_name_their_line(cell, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read(ontonotes("*", cell, "*"))


NESTED = "token outer inner\nBank B-ORG O\nof I-ORG O\nOslo I-ORG B-LOC\n\nRome B-LOC B-LOC\n"
ENTITIES = [[(0, 3, "ORG"), (2, 3, "LOC")], [(0, 1, "LOC")]]


def test_layers_are_one_annotation():
    assert list(read(NESTED, tag_column="2+3")) == list(follow(read, -1, text=NESTED)) == ENTITIES
    assert read(NESTED, tag_column="2+3").origin.field == "outer+inner"
    assert list(read("a 1 0\nb 0 1\n", tag_column="2+3", id2label=["O", "B-X"])) == [[(0, 1, "X"), (1, 2, "X")]]
    assert list(read("token a+b c\nx B-X O\n", tag_column="a+b")) == [["B-X"]]


@pytest.mark.parametrize("files", [1, 2])
def test_layers_face_one_column(files):
    result = score(**read_files(*[NESTED.encode()] * files, tag_column=("outer+inner", 2)).sides)["strict"]
    assert (result["correct"], result["possible"], result["actual"]) == (2, 3, 2)


def test_layers_obey_the_tag_format_of_scoring():
    good, orphan = (read(text, tag_column="2+3") for text in (NESTED, NESTED.replace("G B-LOC", "G I-LOC")))
    assert score(predictions=orphan, references=good)["overall_f1"] == 1
    result = score(predictions=pickle.loads(pickle.dumps(orphan))[:1], references=good[:1], tag_format="IOB2")
    assert (result["discarded"], result["strict"]["actual"]) == (1, 1)
    with pytest.raises(InputError, match=r"line 4: .* invalid in IOB2"):
        score(predictions=good, references=orphan, tag_format="IOB2")
    with pytest.raises(InputError, match="line 4: cannot read the tag 'LOC'"):
        read(NESTED.replace("G B-LOC", "G LOC"), tag_column="2+3")


def test_layers_ignore_no_token():
    flat = read("a 1 -100\nb 0 1\n", tag_column=2, id2label=["O", "B-X"])
    with pytest.raises(InputError, match="-100"):
        score(predictions=flat, references=read("a 1 -100\nb 0 1\n", tag_column="2+3", id2label=["O", "B-X"]))


def table(*rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t")
def test_a_sentence_in_each_row_keeps_its_text_exactly(separator):
    rows = [["Run 3"], ["", "text", "spans"], [0, "none", ""], [], [1, " a\r\nOslo", [(4, 8, "LOC")]], [2, " b", []]]
    corpus = read(table(*rows, separator=separator))
    assert corpus.texts == ("none", " a\r\nOslo", " b")
    assert [list(map(tuple, row)) for row in corpus] == [[], [(4, 8, "LOC")], []]
    assert corpus.place("references", 1).endswith("line 5")


def test_spaces_after_separators_shift_no_offset():
    assert read("id, text, spans\n1, in Oslo, \"[(3, 7, 'LOC')]\"\n").texts == ("in Oslo",)


def test_arrays_as_numpy_prints_them():
    corpus = read(table(["tokens", "ner_tags"], ["['Ann' \"'s\"]", "['B-PER'\n 'O']"]))
    assert (list(corpus.tokens), list(corpus)) == ([["Ann", "'s"]], [["B-PER", "O"]])
    with pytest.raises(InputError, match="line 2: a NumPy array was cut short"):
        read(table(["id", "ner_tags"], [1, "[0 1 ... 0]"]))


def test_raw_answers_in_a_cell():
    text = table(["text", "spans", "answer"], ["in Oslo", [(3, 7, "LOC")], "in <LOC>Oslo</LOC>"], ["a", [], "Sorry"])
    result = score(**read_files(text.encode(), tag_column=("spans", "answer")).sides)
    assert (result["strict"]["correct"], result["unparsed"]) == (1, 1)


def test_lists_in_other_columns_leave_a_table_of_tokens_as_it_is():
    assert list(read(table(["text", "box", "label"], ["Oslo", [1, 2], "B-LOC"], ["[1]", [3, 4], "O"]))) == [
        ["B-LOC", "O"]
    ]


def multiword(tag, *own):
    lines = [("1", "O"), ("2-4", tag), *zip("234", own or [None] * 3), ("5", "O")]
    return "".join(f"{n}\tw" + "\t_" * 7 + (f"\tner={each}\n" if each else "\t_\n") for n, each in lines)


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ("S-X", "B-X I-X E-X"),
        ("U-X", "B-X I-X L-X"),
        ("B-X", "B-X I-X I-X"),
        ("E-X", "I-X I-X E-X"),
        ("X-B", "X-B X-I X-I"),
        ("X", "X X X"),
        ("O", "O O O"),
    ],
)
def test_a_tag_on_a_multiword_line_belongs_to_its_words(tag, words):
    assert list(read(multiword(tag))) == [["O", *words.split(), "O"]]
    assert list(read(f"id\tword\ttag\n1-3\tw\t{tag}\n1\tx\t_\n2\ty\t_\n3\tz\t_\n")) == [words.split()]


def test_a_multiword_tag_with_no_prefix_may_stand_before_the_tokens():
    text = "id tag word\n1 PER a\n2 PER b\n3 PER c\n4-5 LOC de\n4 _ d\n5 _ e\n6 O f\n"
    assert list(read(text, tag_format="IO")) == [["PER", "PER", "PER", "LOC", "LOC", "O"]]


def test_words_with_tags_of_their_own():
    assert list(read(multiword("B-X", "O", "B-X", "O"))) == [["O", "O", "B-X", "O", "O"]]
    with pytest.raises(
        InputError, match=r"line 2: the multiword token has the tag 'B-X', but its words have \['B-Y'\]"
    ):
        read(multiword("B-X", "O", "B-Y", "O"))
    with pytest.raises(InputError, match="line 2: this multiword token lacks some words"):
        read(multiword("B-X").replace("\n4\t", "\n\n1\t"))


def test_a_late_list_makes_records():
    corpus = read(table(["text", "spans"], *[["none", ""]] * 50, ["Oslo", [(0, 4, "LOC")]]))
    assert (len(corpus), corpus.texts[-1]) == (51, "Oslo")


def test_a_token_that_looks_like_a_heading_makes_no_records():
    assert list(read("label\tO\n</b>\tO\nOslo\tB-LOC\n")) == [["O", "O", "B-LOC"]]


@pytest.mark.parametrize("labels", [["B-X", "O"], ["X", "O"], [1, 0]])
def test_tokens_with_offsets_are_no_rows_of_entities(labels):
    rows = [
        ["sent_id", "token", "start", "end", "label"],
        [7, "Ann", 0, 3, labels[0]],
        [7, "left", 4, 8, labels[1]],
    ]
    assert list(read(table(*rows))) == [labels]


def test_rows_of_entities_and_label_studios_export_in_any_table():
    regions = json.dumps([{"start": 3, "end": 7, "text": "Oslo", "labels": ["LOC"]}])
    for rows in (
        [["doc_id", "start", "end", "type"], ["d", 3, 7, "LOC"]],
        [["annotation_id", "annotator", "id", "places", "text"], [1, 1, 5, regions, "in Oslo"]],
    ):
        for content in (table(*rows).encode(), table(["Run 3"], *rows, separator="\t").encode(), workbook({"a": rows})):
            assert [[(each["start"], each["end"]) for each in row] for row in read_file(content)] == [[(3, 7)]]
