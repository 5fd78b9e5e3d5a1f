"""spaCy's objects, files and training tuples."""

import json
import zlib

import pytest
from support import follow

from ner_schemes import Corpus, InputError, Runs, compare, read_file, read_files, score

TEXT = "Ada  Lind met Oslo staff"
ADA, OSLO = (0, 9, "PER"), (14, 18, "LOC")


@pytest.fixture(scope="module")
def spacy():
    return pytest.importorskip("spacy")


@pytest.fixture(scope="module")
def doc(spacy):
    nlp = spacy.blank("xx")

    def make(*entities, default="outside", **groups):
        made = nlp(TEXT)
        made.set_ents([made.char_span(*each) for each in entities], default=default)
        for name, spans in groups.items():
            made.spans[name] = [made.char_span(*each) for each in spans]
        return made

    return make


def strict(references, predictions, **options):
    row = score(references=references, predictions=predictions, **options)["strict"]
    return row["correct"], row["possible"], row["actual"]


def test_every_form_faces_every_other(doc):
    docs = [doc(sc=[]), doc(ADA, OSLO, sc=[ADA, OSLO])]
    forms = [
        docs,
        [each.ents for each in docs],
        [each.spans["sc"] for each in docs],
        [(TEXT, {"entities": []}), (TEXT, {"entities": [ADA, OSLO]})],
        [[], [ADA, OSLO]],
    ]
    assert {strict(one, iter(other)) for one in forms for other in forms} == {(2, 2, 2)}
    assert strict(docs, [["O"] * 6, ["B-PER", "I-PER", "I-PER", "O", "O", "O"]]) == (1, 2, 1)
    corpus = Corpus([docs[1].ents])
    assert (corpus.texts, corpus.tokens[0][:3], corpus.unit) == ((TEXT,), ["Ada", " ", "Lind"], "character")


def test_examples_give_each_side_its_own(spacy, doc):
    examples = [spacy.training.Example(doc(ADA), doc(ADA, OSLO))]
    assert strict(examples, examples) == (1, 2, 1)
    assert compare({"a": examples, "b": [doc()]}, examples)["systems"]["a"]["recall"] == 0.5
    with pytest.raises(InputError, match="both references and predictions"):
        Corpus(examples)


@pytest.mark.parametrize("mode", ["span", "token"])
def test_missing_annotation_is_ignored_in_the_references_only(spacy, doc, metric, mode):
    partly, full = doc(OSLO, default="missing"), doc(ADA, OSLO)
    saved = read_file(spacy.tokens.DocBin(docs=[partly]).to_bytes())
    tagged = [("Ada Lind met Oslo staff", {"entities": ["-", None, "O", "U-LOC", "O"]})]
    assert {strict(each, [full], mode=mode) for each in ([partly], saved, tagged)} == {(1, 1, 1)}
    assert strict([full], [partly]) == (1, 2, 1)
    for reference in (partly, partly, doc(OSLO)):
        metric.add(prediction=full, reference=reference)
    assert metric.compute()["strict"]["spurious"] == 1


def test_span_groups_are_not_mistaken_for_no_entities(doc):
    docs = [doc(default="missing", sc=[ADA])]
    with pytest.raises(InputError, match=r"doc.spans\['sc'\]"):
        strict(docs, [[ADA]])
    assert strict([each.spans["sc"] for each in docs], [[ADA]]) == (1, 1, 1)


@pytest.mark.parametrize("form", ["DocBin", "tuples"])
def test_a_file_names_its_span_group(spacy, doc, form):
    def saved(*entities):
        if form == "tuples":
            return json.dumps([(TEXT, {"entities": entities, "spans": {"sc": [ADA, OSLO]}})]).encode()
        return spacy.tokens.DocBin(docs=[doc(*entities, sc=[ADA, OSLO])]).to_bytes()

    assert len(read_file(saved(ADA))[0]) == 1
    assert len(follow(read_file, source=saved())[0]) == 2
    assert len(follow(read_file, source=saved(ADA), tag_column="other")[0]) == 2
    files = read_files(saved(ADA), tag_column=("sc", "ents" if form == "DocBin" else "entities"))
    assert strict(files.references, files.predictions) == (1, 2, 1)


def test_tuples_that_cannot_be_read():
    with pytest.raises(InputError, match=r"record 2: .* no list under"):
        read_file(b'[["a", {"entities": []}], ["b", {"cats": {}}]]')
    with pytest.raises(InputError, match='under "words"'):
        Corpus([("In Oslo.", {"entities": ["O", "U-LOC", "O"]})])
    assert Corpus([("In Oslo.", {"entities": ["O", "U-LOC", "O"], "words": ["In", "Oslo", "."]})]).tokens[0][2] == "."


def test_a_doc_bin_that_is_damaged(spacy, write):
    for content in (b"\xff\x00", zlib.compress(b"\x01"), zlib.compress(b"\x80"), zlib.compress(b"ab" * 99)[:-6]):
        with pytest.raises(InputError, match="not a DocBin"):
            read_file(write("a.spacy", content))


def test_examples_are_predictions_inside_runs_too(doc):
    from spacy.training import Example

    examples = [Example(doc(), doc(ADA))] * 8
    systems = compare({"one": examples, "two": Runs([examples, examples])}, examples)["systems"]
    assert [(each["possible"], each["actual"]) for each in systems.values()] == [(8, 0), (8, 0)]
