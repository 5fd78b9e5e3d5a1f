"""Column files as they are really written give the clean file's result, or an error that names the cause."""

import pickle
import re
import subprocess
import sys

import pytest
from support import follow, tags, workbook

from ner_schemes import InputError, changes, read_file, read_files, score
from ner_schemes.formats.columns.table_formats import preview_table
from ner_schemes.formats.interface import as_input_file

WORDS, TAGS = tags("Ada saw #Lima", "# 1 New York"), tags("B-PER O B-LOC", "O O B-LOC I-LOC")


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
    "pipes": columns("{word}|{tag}"),
    "no heading for the row number": columns('"{n}" "{word}" "{tag}"', '"word" "tag"\n'),
    "empty columns": columns(",{word},,{tag},,", ",word,,tag,notes,\n"),
    "repeated header": columns(before="word tag\n", between="\ufeffword tag\n"),
    "boundaries": columns(between="-X- -X-\n"),
    "tabs and spaces": CLEAN.replace("saw ", "saw\t").replace("York ", "York\t"),
    "declared columns": columns("{n}\t{word}\t{tag}", "# global.columns = ID FORM NER\n"),
    "multiword lines": columns("{n}\t{word}\t{tag}").replace("4\t", "3.1\tis\t_\n4-5\tYork's\t_\n4\t"),
    "title of two words": columns(before="My corpus\n\n"),
    "title of listed words": columns(before="Gold labels\n"),
    "title that starts with one": columns(before="System output\n\n"),
    "the same tags twice": columns("{word} {tag} {tag}"),
}
NOTHING = tags("O O O", "O O O O")


def read(content, **options):
    return read_file(content.encode(), notify=print, **options)


def both(*contents, **options):
    files = read_files(*(content.encode() for content in contents), notify=print, **options)
    return list(files.references), list(files.predictions)


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_variants(content):
    corpus = read(content)
    assert (list(corpus), list(corpus.tokens)) == (TAGS, WORDS)


@pytest.mark.parametrize(
    ("content", "tokens"),
    [
        ("New York\tB-LOC\n\u00a0\tO\na\tO\n", ["New York", "", "a"]),
        ("New York B-LOC\n\u3000 O\na O\nb O\n", ["New York", "", "a", "b"]),
        ('"\tB-LOC\na\tO\n"\tO\n', ['"', "a", '"']),
        ('" " B-LOC\na DT O\n" " O\n', ['"', "a", '"']),
        ('",B-LOC\na,O\n",O\n', ['"', "a", '"']),
        ('"""",B-LOC\n",",O\n"\n",O\n', ['"', ",", ""]),
        ('""""\tB-LOC\na\tO\n', ['"', "a"]),
        ("Oslo B-LOC\n, O\n", ["Oslo", ","]),
        ("Oslo|B-LOC\n||O\na|O\n", ["Oslo", "|", "a"]),
        ("2-3 NN B-LOC\n2 NN O\n", ["2-3", "2"]),
        ("word B-LOC\nlabel O\n", ["word", "label"]),
    ],
)
def test_awkward_tokens(content, tokens):
    corpus = read(content)
    assert (list(corpus.tokens), list(corpus)) == ([tokens], [["B-LOC"] + ["O"] * (len(tokens) - 1)])


def test_naming_columns():
    content = columns("x {word} {tag} O", "a b mine theirs\n")
    assert all(list(read(content, tag_column=name, token_column="b")) == TAGS for name in (3, "3", -2, "MINE"))
    assert list(read(content, tag_column="mine", token_column="b").tokens) == WORDS
    assert list(read("7 a O\n7 b O\n8 c O\n", id_column=1).tokens) == [["a", "b"], ["c"]]
    assert read("x a O\ny c O\n", document_column=1).documents == ("x", "y")
    with pytest.raises(InputError, match=r"no column '9'.*from 1 to 2"):
        read(CLEAN, tag_column=9)


@pytest.mark.parametrize(
    "header", ["token pred gold", "# token pred gold", "token y_hat y_true", "token system label", "token mine gold"]
)
def test_headings_tell_the_sides_apart(header):
    content = columns("{word} O {tag}", f"{header}\n")
    assert both(content) == both(content, content) == (TAGS, NOTHING)


@pytest.mark.parametrize("line", ["{word} NN B-NP {tag} O", "{word} {tag}\tO", "{tag} O"])
def test_a_file_on_its_own_is_the_reference_and_then_the_prediction(line):
    assert both(columns(line)) == both(CLEAN, columns(line)) == (TAGS, NOTHING)


@pytest.mark.parametrize(
    "contents",
    [
        [columns("{word} {tag} O", "word bert mine\n")],
        [columns("{word} {tag} B-X O")],
        [columns("{word} {tag} O"), columns(rows=NOTHING)],
        [CLEAN, columns("{word} B-X O")],
        [columns("{word} {tag} B-X O", "word gold pred guess\n")],
    ],
)
def test_rival_columns_are_refused_with_advice_that_works(contents):
    with pytest.raises(InputError) as refusal:
        both(*contents)
    offered = [both(*contents, **dict([setting])) for setting in refusal.value.settings if "+" not in str(setting)]
    assert offered.count((TAGS, NOTHING)) == 1


@pytest.mark.parametrize("line", ["{word} {tag} LABEL_0", "{word} LABEL_0 {tag}", "{word} {tag} 0", "{word} {tag} _"])
def test_a_copy_of_the_references_is_not_taken_for_the_predictions(line):
    with pytest.raises(InputError, match="only repeats the references"):
        score(**read_files(CLEAN.encode(), columns(line).encode()).sides)


def test_a_copy_of_the_references_is_refused_in_a_later_system_too():
    references, wrong = read_files(CLEAN.encode(), columns("{word} O").encode())
    _, copy = read_files(CLEAN.encode(), columns("{word} {tag} LABEL_0").encode())
    with pytest.raises(InputError, match="only repeats the references"):
        changes(old=wrong, new=copy, references=references)


@pytest.mark.parametrize("line", ["{word} B-NP {tag}", "{word} {tag} {tag}", "{n} {word} NN {tag}"])
def test_perfect_predictions_are_scored(line):
    assert score(**read_files(CLEAN.encode(), columns(line).encode()).sides)["overall_f1"] == 1


@pytest.mark.parametrize(
    "content", ["#nyc LOC\nis O\n", "Paris NN ENTITY\nis VB O\nit NN O\n", "word tag\nOslo LOC\nis O\n"]
)
def test_tags_with_no_prefix(content):
    content = (content + "\n" + content.replace("Paris", "Rome")).encode()
    assert score(**read_files(content, content).sides, tag_format="IO")["strict"]["correct"] == 2


@pytest.mark.parametrize(
    ("content", "cured"),
    [
        ("word LOC\nis O\n", "token tag\nword LOC\nis O\n"),
        ("# LOC\nis O\n", "#\tLOC\nis\tO\n"),
        ("Wort Klasse\nOslo LOC\nis O\n", "token tag\nOslo LOC\nis O\n"),
        ("My corpus\n\nOslo LOC\nis O\n", "token tag\n\nOslo LOC\nis O\n"),
        ("Oslo,LOC\nis,O\n", "token,tag\nOslo,LOC\nis,O\n"),
    ],
)
def test_lines_that_tags_with_no_prefix_leave_open(content, cured):
    with pytest.raises(InputError, match=r"line 1: .* may be a"):
        read(content, tag_format="IO")
    assert read(cured, tag_format="IO").tags.flat() == ["LOC", "O"]


def test_a_title_of_listed_words_names_no_side():
    assert both("Gold labels\n" + CLEAN, "Predicted labels\n" + columns(rows=NOTHING)) == (TAGS, NOTHING)
    assert list(read("Gold labels\nin O\nOslo LOC\n", tag_format="IO")) == [["O", "LOC"]]


def test_label_ids():
    names = ["O", "B-X"]
    assert list(read("in 0\n##to -100\n#nyc 1\n")) == [[0, -100, 1]]
    assert list(read("1 in LABEL_0\n2 Lima LABEL_1\n", id2label=names)) == [names]
    content = "id,token,label,pred,correct\n0,Oslo,1,1,1\n0,system,0,0,1\n0,ne,1,0,0\n"
    assert both(content, id2label=names) == ([["B-X", "O", "B-X"]], [["B-X", "O", "O"]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("York I-LOC", "York LOC"), "b, line 8: cannot read the tag 'LOC'"),
        (CLEAN.replace("Ada B-PER", "Ada PER"), "b, line 1: cannot read the tag 'PER'"),
        (CLEAN.replace("#Lima B-LOC", "#Lima B-"), "b, line 3: cannot read the tag 'B-'"),
        (CLEAN.replace("saw O", "I"), "b, line 2: 'I' has 1 cell, but the table has 2 columns"),
        (CLEAN.replace("saw O", "saw O B-X"), "b, line 2: .* 3 cells, .* several tags"),
        (columns("{word},{tag}") + "total\n", "b, line 9: 'total' has 1 cell"),
        (columns("{word} {tag} O", "word pred tag gold tag\n"), "b, line 1: .* one heading for each of the 3 columns"),
        (CLEAN.replace("New", "Né").encode("cp1252"), "b, line 7: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"a O\n\0\1", "no known format"),
        ("a B-X\n\nb I-X\n\n" * 20, "a blank line follows every token"),
        ("text,labels\nto Oslo,O B-LOC\nin a,O O\n", "b, line 2"),
        ("text,labels\nto Oslo,O LOC\nin a,O O\n", "b, line 2: the cell 'O LOC' holds several tags"),
        ("\n", "holds no tokens"),
        ("# text = a\n", "holds no tokens"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_faults_name_their_line(write, content, message):
    with pytest.raises(InputError) as refusal:
        score(**read_files(write("a", CLEAN), write("b", content)).sides)
    assert re.search(message, str(refusal.value))


def test_a_named_encoding():
    assert list(read_file(CLEAN.encode("utf-16-le"), encoding="utf-16-le")) == TAGS


def test_documents():
    assert read(CLEAN).documents is None
    assert read("-DOCSTART- O\n\na O\n\nb O\n-DOCSTART- O\nc O\n").documents == (1, 1, 2)
    assert read("# newdoc id = x\na O\n\nb O\n\n# newdoc id = y\nc O\n").documents == ("x", "x", "y")
    assert read("#begin document (x)\na O\n#end document\n#begin document (x)\nb O\n").documents == (1, 2)
    assert read("doc,sent,word,tag\nx,1,a,O\n,2,b,O\ny,2,c,O\n").documents == ("x", "x", "y")


def test_texts_and_other_fields():
    content = "# text = Hi, you\nHi O\n, O\nyou O\n\n# text = Bye\nBye O\n"
    assert read(content).texts == ("Hi, you", "Bye")
    assert read(content.replace("Bye O", "By O")).texts is read(content.replace("# text = Bye\n", "")).texts is None
    corpus = pickle.loads(pickle.dumps(read("sent,genre,n,word,tag\n1,news,1,a,O\n1,news,2,b,O\n2,web,1,c,O\n")))
    assert list(corpus.meta) == [{"sent": "1", "genre": "news"}, {"sent": "2", "genre": "web"}]
    assert corpus.ids == ("1", "2")


def test_notices():
    with pytest.warns(UserWarning, match="no sentence breaks"):
        read_file(b"a O\n" * 1001)
    with pytest.warns(UserWarning, match="line 1: 'My own corpus' has no tag"):
        read_file(columns(before="My own corpus\n").encode())


def test_reading_does_not_load_pandas():
    program = "import ner_schemes, sys; ner_schemes.read_file(b'a,O'); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_header_divided_otherwise_than_its_rows_is_not_skipped(cli, write):
    assert (
        "one heading for each"
        in cli("score", write("a", "token pred gold\nNew York\tO\tB-LOC\nx\tO\tO\n"), status=1)[1]
    )


def test_sentence_ids_join_tables(cli, write):
    rows = ["1,Ann,B-PER\n", "2,left,O\n"]
    files = [write(name, "sentence_id,word,tag\n" + "".join(own)) for name, own in (("a", rows), ("b", rows[::-1]))]
    assert cli("score", *files, "--format", "json")[0]["overall_f1"] == 1


def test_every_choice_of_columns_is_offered_but_a_copy_of_the_references(cli, write):
    both = write("b", "Token,Mine,Yours\nAnn,O,B-PER\n")
    assert "--tag-column Mine,Yours or --tag-column Yours,Mine" in cli("score", both, status=1)[1]
    assert "read: --tag-column ,Mine (" in cli("score", write("a", "Ann B-PER\n"), both, status=1)[1]


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_the_size_of_a_block_changes_nothing(monkeypatch, content):
    content = "\n".join([content] + [content[len(content) // 2 :].partition("\n")[2]] * 12)
    whole = read(content)
    monkeypatch.setattr("ner_schemes.formats.columns.lines.BLOCK_CHARACTERS", 200)
    monkeypatch.setattr("ner_schemes.formats.columns.lines.BLOCK_ROWS", 10)
    assert read(content) == whole
    assert list(read(content).element_lines) == list(whole.element_lines)


def test_lines_are_counted_across_a_quoted_line_break_and_far_into_a_file():
    assert read('word,tag\n"a\nb",O\nc,O\n').place("", 0, 1) == "the given bytes, line 4"
    with pytest.raises(InputError, match="line 400001: this is not UTF-8"):
        read_file(b"a O\n" * 400_000 + b"\xe9 O\nb O\n")


def test_an_empty_row_ends_nothing_where_a_column_names_the_sentence():
    for rows in ("1,Ada,B-PER\n,,\n1,Lind,I-PER\n2,left,O\n", "1,Ada,B-PER\n\n,Lind,I-PER\n\n2,left,O\n"):
        assert list(read("sent,word,tag\n" + rows)) == tags("B-PER I-PER", "O")
    assert list(read("sent,word,tag\n,Ada,B-PER\n\n,Lind,I-PER\n")) == tags("B-PER", "I-PER")
    assert list(read("sent,word,tag\n1,a,O\nsent,word,tag\n1,b,O\n-DOCSTART-\n1,c,O\n")) == tags("O", "O", "O")


@pytest.mark.parametrize("junk", ["<unk>", "[PAD]", "None"])
def test_predictions_that_say_one_thing_throughout_are_named(junk):
    content = columns("{word} {tag} " + junk).encode()
    with pytest.raises(InputError, match=re.escape(repr(junk))):
        read_files(content)
    with pytest.raises(InputError, match="only repeats the references"):
        score(**read_files(CLEAN.encode(), content).sides)
    assert score(**read_files(content, content).sides)["overall_f1"] == 1


def test_a_sentences_tags_on_each_line():
    corpus = read("B-PER O B-LOC\r\n\nO O\tB-LOC I-LOC \n\n")
    assert (list(corpus), corpus.origin.format) == ([TAGS[0], [], TAGS[1]], "tag_lines")
    assert corpus.place("", 2, 1) == "the given bytes, line 3, item 2"
    assert score(**read_files(CLEAN.encode(), b"B-PER O B-LOC\nO O B-LOC I-LOC").sides)["overall_f1"] == 1
    for ids in ("1 0\n0\n", "LABEL_1 LABEL_0\nLABEL_0\n"):
        assert list(read(ids, id2label=["O", "B-X"])) == tags("B-X O", "O")


@pytest.mark.parametrize("lines", [["O B-X O", "B-X O O"], ["O X O O", "O O X O", "O O"]])
def test_tags_on_lines_that_may_be_columns_are_refused_with_advice_that_works(lines):
    corpus = follow(read_file, -1, source="\n".join(lines).encode())
    assert list(corpus) == tags(*lines)


@pytest.mark.parametrize("token", ['5"x', '"', '"a"', 'a "b" c', "a\tc", "a\nc"])
@pytest.mark.parametrize("before", [0, 300])
def test_a_tsv_that_pandas_quoted_gives_back_its_tokens(token, before):
    content = "word\ttag\n" + "a\tO\n" * before + '"{}"\tB-X\nb\tO\n'.format(token.replace('"', '""'))
    assert read(content).tokens.flat()[-2:] == [token, "b"]


def test_quotation_marks_in_a_plain_tsv_stay():
    assert read('"a"\tO\n5"x\tB-X\n""\tO\nb\tO\n').tokens.flat() == ['"a"', '5"x', '""', "b"]


@pytest.mark.parametrize("line", ["{word} {tag}", "{word} -X- _ {tag}", "{word} {tag} {tag}"])
@pytest.mark.parametrize("outside_count", [1, 5, 300])
@pytest.mark.parametrize("options", [{}, {"tag_column": -1}, {"tag_column": 2}])
def test_a_space_in_a_type_is_refused_between_spaces(line, outside_count, options):
    rows = [("we", "O")] * outside_count + [("Tova", "B-Person Name"), ("Renn", "I-Person Name")]
    with pytest.raises(InputError, match="Person Name"):
        read("".join(line.format(word=word, tag=tag) + "\n" for word, tag in rows), **options)


def test_a_space_in_a_type_is_read_between_tabs_and_never_joins_the_token():
    assert list(read("Tova\tB-Person Name\nleft\tO\n")) == [["B-Person Name", "O"]]
    with pytest.raises(InputError, match="line 3: 'Tova Person Name' has 3 cells"):
        read("we O\nmet O\nTova Person Name\n", tag_format="IO")


@pytest.mark.parametrize("header", ["Satz,Wort,Etikett", "SATZ,WORT,ETIKETT", "0,1,2"])
def test_an_unknown_header_is_no_token(header):
    with pytest.warns(UserWarning, match="line 1: .* is read as a header"):
        corpus = read_file(f"{header}\n1,Ada,B-PER\n1,ging,O\n".encode())
    assert (list(corpus.tokens), list(corpus)) == ([["Ada", "ging"]], [["B-PER", "O"]])


def test_a_line_with_a_tag_is_never_skipped_as_a_title():
    with pytest.raises(InputError, match="line 1: 'Ada B-PER from Oslo'"):
        read("Ada B-PER from Oslo\n\nword tag\na O\nb B-X\n")


def test_a_first_line_that_ends_with_a_number_is_no_title_above_label_ids():
    with pytest.raises(InputError, match="line 1: 'New York 3' may be a title"):
        read("New York 3\n\nis 0\nbig 0\n")


def test_a_header_with_too_few_headings_is_refused():
    with pytest.raises(InputError, match=r"line 1: 'word,gold' has 2 cells, but the table has 3 columns"):
        read("word,gold\nAda,NN,B-PER\nleft,VB,O\n")


def test_r_leaves_out_the_first_heading_even_if_the_last_column_is_empty():
    assert both("word,gold,pred,notes\n1,Ada,B-PER,O,\n2,left,O,O,\n") == (tags("B-PER O"), tags("O O"))


def test_concatenated_files_may_repeat_their_title():
    assert list(read("My corpus\n\nword,tag\nAda,B-PER\n" * 2)) == tags("B-PER", "B-PER")


def test_a_token_and_a_type_that_are_both_headings_are_no_header():
    with pytest.raises(InputError, match=r"line 1: 'head FORM' may be a header"):
        read("head FORM\nis O\n", tag_format="IO")


def test_a_late_line_must_fit_the_first_lines():
    with pytest.raises(InputError, match="line 301: 'Oslo B-LOC' has 1 cell, but the table has 2 columns"):
        read("a\tB-X\n" * 300 + "Oslo B-LOC\n")


def test_a_line_that_starts_with_a_hash_and_has_no_tag_is_a_token_only_inside_a_sentence():
    corpus = read("#my note\n#and more\na B-X\n\n" + "the O\n" * 150 + "##c X\n##d X\n\n#last note\ne O\n")
    assert [sentence[-2:] for sentence in corpus.tokens] == [["a"], ["##c", "##d"], ["e"]]


def test_a_very_wide_header_does_not_widen_short_lines():
    with pytest.raises(InputError, match="line 2: 'a,O' has 2 cells"):
        read("word,tag" + ",x" * 5000 + "\n" + "a,O\n" * 5000)


@pytest.mark.parametrize(
    ("content", "names", "first_row"),
    [
        ("Run 3\n\nword,tag,tag\nAda,B-PER,O\n", ["word", "2", "3"], ["Ada", "B-PER", "O"]),
        ("# sent_id = 1\nAda B-PER\nleft O\n", ["1", "2"], ["Ada", "B-PER"]),
        ("Wort;Klasse\nAda;PER\nging;OTHER\n", ["Wort", "Klasse"], ["Ada", "PER"]),
        ('Satz,Namen\n"Ada, ging",[]\n', ["Satz", "Namen"], ["Ada, ging", "[]"]),
    ],
)
def test_a_preview_names_the_columns(content, names, first_row):
    assert preview_table(as_input_file(content.encode()), rows=1) == (names, [first_row])


def test_a_preview_of_other_files():
    sheet = workbook({"a": [["Wort", "Klasse"], ["Ada", "PER"]]})
    assert preview_table(as_input_file(sheet)) == (["Wort", "Klasse"], [["Ada", "PER"]])
    assert preview_table(as_input_file(b'{"text": "a", "spans": []}')) is preview_table(as_input_file(b"")) is None
