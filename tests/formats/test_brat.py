"""brat standoff."""

import pickle

import pytest

from ner_schemes import InputError, read_file, read_files, score


def triples(corpus):
    return [[(span["start"], span["end"], span["label"]) for span in row] for row in corpus]


def test_folders_are_joined_by_name_and_keep_their_line_ends(cli, write, tmp_path):
    for side, (ann, txt) in {"a": (".ann", ".txt"), "b": (".ANN", ".Txt")}.items():
        write(f"{side}/one{txt}", "Hi\r\nNew York")
        write(
            f"{side}/one{ann}", "T1\tLOC 4 12\tNew York\r\nT2\tLOC 8 12\tYork\nR1\tIn Arg1:T1 Arg2:T2\n#1\tNotes T1\tx"
        )
        write(f"{side}/more/two{txt}", "Lima")
        write(f"{side}/more/two{ann}", "T1\tLOC 0 4\tLima\n" if side == "a" else "")
    write("b/.backup/one.ann", "")
    folders = tmp_path / "a", tmp_path / "b"
    rows, said = cli("errors", *folders, "--format", "json")
    assert ([(row["kind"], row["reference_text"]) for row in rows], said) == ([("missed", "Lima")], "")
    corpus = read_file(folders[1])
    assert (corpus.ids, pickle.loads(pickle.dumps(corpus))) == (("more/two", "one"), corpus)
    for name in ("a/one.txt", "b/more/two.Txt", "b/one.ANN"):
        assert "would be lost" in cli("report", *folders, "-o", tmp_path / name, status=1)[1]
    assert (
        "would be lost"
        in cli("report", tmp_path / "b/one.ANN", tmp_path / "a/one.ann", "-o", tmp_path / "b/one.Txt", status=1)[1]
    )


@pytest.mark.parametrize("offsets", ["0 3", "1 4"])
def test_the_words_show_whether_a_byte_order_mark_is_counted(write, offsets):
    write("a.txt", "\ufeffAnn left")
    corpus = read_file(write("a.ann", f"\ufeffT1\tPER {offsets}\tAnn\n"))
    assert (triples(corpus), corpus.texts) == ([[(0, 3, "PER")]], ("Ann left",))
    with pytest.raises(InputError, match="byte order mark"):
        read_file(write("a.ann", f"T1\tPER {offsets}\n"))


def test_event_triggers_are_no_entities(write):
    path = write("a.ann", "T1\tPER 0 3\tAnn\nE1\tLeave:T2 Who:T1\nT2\tLeave 4 8\tleft\nA1\tNegated E1\n")
    assert triples(read_file(path)) == [[(0, 3, "PER")]]


def test_fragments(write):
    for name in "ab":
        write(f"{name}.txt", "North\nBank and South Bank")
    references = write("a.ann", "T1\tORG 0 5;6 10\tNorth Bank\n")
    assert read_file(references)[0][0]["fragments"] == [[0, 5], [6, 10]]
    for line, correct in (("T1\tORG 0 10\tNorth Bank", 1), ("T1\tORG 0 5;21 25\tNorth Bank", 0)):
        assert score(**read_files(references, write("b.ann", line)).sides)["strict"]["correct"] == correct


def test_the_encoding_applies_to_both_files(write):
    write("a.txt", "à Genève".encode("cp1252"))
    corpus = read_file(write("a.ann", "T1\tLOC 2 8\tGenève".encode("cp1252")), encoding="cp1252")
    assert (corpus.texts, corpus[0][0]["text"]) == (("à Genève",), "Genève")


def test_faults_name_their_file_and_line(cli, write, tmp_path):
    write("a/one.txt", "Ann left Oslo")
    for line, message in (
        ("T2\tLOC 8 11\tOslo", "says 'Oslo'"),
        ("T2\tLOC 9", "cannot read"),
        ("T2\tLOC 9 9\t", "empty"),
    ):
        write("a/one.ann", f"T1\tPER 0 3\tAnn\n\n{line}\n")
        said = cli("score", tmp_path / "a", tmp_path / "a", status=1)[1]
        assert "one.ann, line 3" in said
        assert message in said
    write("a/one.ann", "")
    write("a/two.ann", "")
    with pytest.raises(InputError, match=r"two.ann: its .txt file is missing"):
        read_file(tmp_path / "a")
    write("a/two.txt", "Hi")
    assert read_file(tmp_path / "a").texts == ("Ann left Oslo", "Hi")


def test_a_type_is_skipped_only_if_every_span_of_it_triggers_an_event(cli, write):
    path = write("a/one.ann", "T1\tDrug 0 3\tTea\nE1\tDrug:T1\nT2\tTake 4 8\ttook\nE2\tTake:T2\n")
    write("a/two.ann", "T1\tDrug 0 3\tGin\n")
    with pytest.warns(UserWarning, match=r"every span of \['Take'\] triggers an event.*keep_triggers"):
        assert triples(read_file(path.parent)) == [[(0, 3, "Drug")], [(0, 3, "Drug")]]
    assert cli("score", path, path, "--keep-triggers", "--format", "json")[0]["strict"]["correct"] == 2
