"""Several systems on several test sets."""

import csv
import gzip
import io
import itertools
import random
import shutil
import subprocess

import numpy as np
import pytest
from simulation import as_tags, mean_over_sets
from support import random_tags

import ner_schemes
from ner_schemes import Corpus, InputError, Notice, Runs, compare, format_report, score
from ner_schemes.cli.main import main


def benchmark(*arguments, **options):
    return ner_schemes.benchmark(*arguments, progress=False, **options)


def finding(found, size=40):
    return as_tags(np.arange(size) < found)


SETS = {"news": finding(40), "web": finding(20, 20)}
HOSTILE = r"[a]_b & 50% \input{x} $|*#<i>"


def on_sets(news, web):
    return {"news": finding(news), "web": finding(web, 20)}


@pytest.mark.parametrize("options", [{}, {"average": "macro"}, {"coverage": True}, {"against_first": True}])
def test_one_set_is_a_comparison(options):
    predicted, expected = random_tags(random.Random(0), sentences=60)
    systems = {"a": expected[:9] + predicted[9:], "b": predicted, "c": Runs([predicted, expected])}
    one = compare(systems, expected, **options)
    many = benchmark({name: {"only": own} for name, own in systems.items()}, {"only": expected}, **options)
    assert {name: row["sets"]["only"] for name, row in many["systems"].items()} == one["systems"]
    assert (many["pairs"], many.get("gate")) == (one["pairs"], one.get("gate"))
    assert many["systems"]["c"]["sd"]["recall"] == pytest.approx(one["systems"]["c"]["sd"]["recall"])


def test_the_mean_is_unweighted_and_swaps_stay_within_sets():
    references = {"large": finding(6, 6), "small": Corpus(finding(4, 4), documents=[1, 1, 2, 3])}
    a = {"large": as_tags([1, 1, 1, 1, 0, 1]), "small": as_tags([1, 1, 0, 1])}
    b = {"large": as_tags([0, 0, 1, 0, 1, 0]), "small": as_tags([0, 0, 1, 0])}

    def gap(swaps):
        gaps = []
        for name, own in {"large": swaps[:6], "small": [swaps[6], *swaps[6:]]}.items():
            sides = zip(*((y, x) if swap else (x, y) for x, y, swap in zip(a[name], b[name], own)))
            first, second = (score(predictions=side, references=references[name])["overall_f1"] for side in sides)
            gaps.append(first - second)
        return np.mean(gaps)

    gaps = np.array(list(map(gap, itertools.product([False, True], repeat=9))))
    result = benchmark({"a": a, "b": b}, references, n_trials=100_000)
    (pair,), (turned,) = result["pairs"], benchmark({"b": b, "a": a}, references, n_trials=100_000)["pairs"]
    assert result["systems"]["a"]["recall"] == pytest.approx((5 / 6 + 3 / 4) / 2)
    assert pair["difference"] == pytest.approx(gaps[0]) == result["systems"]["a"]["f1"] - result["systems"]["b"]["f1"]
    assert pair["p_value"] == turned["p_value"] == pytest.approx(np.mean(abs(gaps) >= gaps[0] - 1e-9), abs=0.005)
    assert [own["resample"] for own in result["sets"].values()] == ["sentence", "document"]


def test_the_variance_of_the_mean_adds_up_from_the_sets():
    a, b = finding(1000, 1000), finding(800, 1000)
    one = compare({"a": a, "b": b}, a)["pairs"][0]
    four = benchmark({"a": dict.fromkeys("wxyz", a), "b": dict.fromkeys("wxyz", b)}, dict.fromkeys("wxyz", a))
    assert np.ptp(four["pairs"][0]["interval"]) == pytest.approx(np.ptp(one["interval"]) / 2, rel=0.01)


def test_runs_that_are_lucky_on_every_set_seldom_cry_wolf():
    covered, alarms = mean_over_sets(60, runs=3)
    assert covered >= 0.9
    assert alarms <= 0.1


def test_the_spread_is_that_of_each_runs_mean():
    news, web = Runs(map(finding, (20, 30, 40))), Runs(finding(each, 20) for each in (10, 20, 15))
    systems = {"both": {"news": news, "web": web}, "one": {"news": news, "web": SETS["web"]}, "none": SETS}
    rows = benchmark(systems, SETS)["systems"]
    assert rows["both"]["sd"]["recall"] == pytest.approx(np.std([0.5, 0.875, 0.875], ddof=1))
    assert rows["one"]["sd"]["recall"] == pytest.approx(0.125)
    assert "sd" not in rows["none"]


def test_each_set_on_the_types_of_its_references():
    references = {"people": [["B-PER", "O", "O"]], "places": [["O", "B-GPE", "B-DATE"]]}
    systems = {"a": {name: [["B-PER", "B-LOC", "O"]] for name in references}}
    options = {"reference_types_only": True, "type_map": {"GPE": "LOC"}}
    result = benchmark(systems, references, **options)
    assert (result["systems"]["a"]["precision"], result["systems"]["a"]["recall"]) == (1, 0.75)
    assert "DATE,LOC" in result["sets"]["places"]["signature"]
    assert benchmark(systems, references, entity_types=["PER", "LOC"], **options)["systems"]["a"]["f1"] == 1
    with pytest.raises(InputError, match=r"set 'people'.*'per'"):
        benchmark(systems, references, entity_types=["per", "LOC"], **options)
    with pytest.warns(Notice, match="set 'x': system 'a': .* share no type"):
        benchmark({"a": {"x": [["B-PERSON"]]}}, {"x": [["B-PER"]]}, reference_types_only=True)
    with pytest.raises(InputError, match="nothing to score"):
        benchmark({"a": {"x": [["B-PER"]]}}, {"x": [["O"]]}, reference_types_only=True)


def test_errors_name_the_set_and_the_system():
    with pytest.raises(InputError, match=r"system 'b' lacks the sets \['web'\]"):
        benchmark({"a": SETS, "b": {"news": SETS["news"]}}, SETS)
    with pytest.raises(InputError, match="set 'web': run 2 of system 'b'"):
        benchmark({"a": SETS, "b": SETS | {"web": Runs([SETS["web"], finding(3, 19)])}}, SETS)
    with pytest.raises(InputError, match="for each set"):
        benchmark({"a": SETS["news"]}, SETS)
    with pytest.raises(InputError, match="two or more"):
        benchmark({"a": SETS}, SETS, against_first=True)
    with pytest.warns(Notice, match=r"\['more'\] have no references"):
        benchmark({"a": SETS | {"more": []}}, SETS)


def test_the_gate_finds_a_type_that_fell_on_one_set():
    result = benchmark({"old": on_sets(15, 20), "new": on_sets(40, 8)}, SETS, against_first=True)
    assert result["pairs"][0]["difference"] < 0
    assert "X on web fell by 42.86 points" in result["gate"][0]["reason"]
    rows = list(csv.DictReader(io.StringIO(format_report(result, format="csv"))))
    assert {(row["system"], row["gate"]) for row in rows} == {("old", ""), ("new", "failed")}


def table(name="near"):
    runs = {"news": Runs([finding(8), finding(12)]), "web": finding(5, 20)}
    return benchmark({name: on_sets(40, 18), "best": on_sets(39, 20), "weak": runs}, SETS)


def test_the_table_is_a_papers():
    result = table()
    assert format_report(result, full=False, format="markdown").splitlines()[6:12] == [
        "| system | news | web | mean |",
        "| :-- | --: | --: | --: |",
        "| near | **100.00** | 94.74 | 97.37† |",
        "| best | 98.73 | **100.00** | **99.37** |",
        "| weak | 39.74 ± 9.07 | 40.00 | 39.87 ± 4.53 |",
        "",
    ]
    assert r"near & \textbf{100.00} & 94.74 & $^\dagger$97.37 \\" in format_report(result, format="latex")
    assert r"39.74 $\pm$ 9.07" in format_report(result, format="latex")
    assert "<strong>99.37</strong>" in result._repr_html_()
    assert result.to_pandas().set_index(["system", "set"]).loc[("near", "(mean)"), "recall"] == 0.95
    assert r"| \[a\]\_b \& 50% \\input{x} \$\|\*\#\<i\> |" in format_report(table(HOSTILE), format="markdown")


def test_sets_may_be_named_by_years():
    assert "2020</th>" in benchmark({"a": {2020: finding(9)}}, {2020: finding(40)})._repr_html_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(tmp_path):
    gate = benchmark({HOSTILE: SETS, "* new\n\\stop": on_sets(9, 9)}, SETS, against_first=True)
    body = "\n\n".join(format_report(result, format="latex") for result in (table(HOSTILE), gate))
    document = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "table.tex").write_text(document, "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "table.pdf").is_file()


@pytest.fixture
def folders(tmp_path, monkeypatch):
    files = {"gold/news.v1.txt": (40, 40), "gold/web.conll": (20, 20), "old/news.v1.conll": (38, 40)}
    files |= {"old/web.txt.gz": (20, 20), "new/web.txt": (9, 20), "new/.hidden": (0, 1)}
    files |= {"new/news.v1/1.txt": (10, 40), "new/news.v1/2.txt": (14, 40)}
    for name, counts in files.items():
        data = "".join(f"w {tag}\n\n" for (tag,) in finding(*counts)).encode()
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_command_reads_folders(folders, cli):
    result, messages = cli("benchmark", "gold", "old", "new/", "--format", "json")
    systems = {
        "old": {"news.v1": finding(38), "web": SETS["web"]},
        "new": {"news.v1": Runs([finding(10), finding(14)]), "web": finding(9, 20)},
    }
    assert result == benchmark(systems, {"news.v1": SETS["news"], "web": SETS["web"]})
    assert "\r" not in messages  # Progress is drawn only on a terminal, and never into a log.
    assert main(["benchmark", "gold", "old", "new", "--fail-if-worse"]) == 3


def test_the_command_accounts_for_every_file(folders, cli):
    assert "must be a folder" in cli("benchmark", "gold/web.conll", "old", status=1)[1]
    assert "absent" in cli("benchmark", "gold", "absent", status=1)[1]
    (folders / "old/extra.txt").write_text("")
    assert "['extra'] have no references" in cli("benchmark", "gold", "old")[1]
    (folders / "new/web").mkdir()
    assert "web and web.txt are both the set 'web'" in cli("benchmark", "gold", "new", status=1)[1]
    (folders / "new/web.txt").unlink()
    assert "is empty" in cli("benchmark", "gold", "new", status=1)[1]
    (folders / "new/web").rmdir()
    assert "system 'new' lacks the sets ['web']" in cli("benchmark", "gold", "new", status=1)[1]


def test_a_brat_folder_is_one_run(tmp_path, cli):
    for folder in ("gold/notes", "one/notes", "two/notes/first", "two/notes/second"):
        (tmp_path / folder).mkdir(parents=True)
        for name in "abcdef":
            (tmp_path / folder / f"{name}.txt").write_text("in Oslo")
            (tmp_path / folder / f"{name}.ann").write_text("T1\tLOC 3 7\tOslo\n")
    rows = cli("benchmark", *(tmp_path / name for name in ("gold", "one", "two")), "--format", "json")[0]["systems"]
    assert [(row["f1"], len(row["sets"]["notes"].get("runs", ()))) for row in rows.values()] == [(1, 0), (1, 2)]


def test_known_answers(corpora):
    wnut = corpora / "wnut17"
    published = {"arcada": 39.98, "mic-cis.txt": 37.06, "spinningbytes.txt": 40.78, "uh_ritual": 41.86}
    systems = {name: {"wnut": ner_schemes.read_file(wnut / "submissions" / name)} for name in published}
    with pytest.warns(Notice):
        result = benchmark(systems, {"wnut": ner_schemes.read_file(wnut / "emerging.test.annotated")})
    assert {name: round(100 * row["f1"], 2) for name, row in result["systems"].items()} == published
