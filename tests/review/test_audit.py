"""Drawing sheets, and reading them back."""

import csv
from collections import Counter

import pytest
from scipy.stats import binomtest
from support import ROOT, SIMULATED

from ner_schemes import Notice, audit, calibrate, extractions, format_report, sample
from ner_schemes.review.sheets import review_text

SHEET = "extraction_id,sentence_id,judgement\na,1,good\nb,1,bad\nc,2,good\nd,2,\n,3,\n"


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def judged(good, total, **columns):
    return [{"extraction_id": n, "judgement": n < good, **columns} for n in range(total)]


def voted(**raters):
    return [
        {"extraction_id": n, "rater": name, "judgement": v}
        for name, votes in raters.items()
        for n, v in enumerate(votes)
    ]


def test_sample_then_audit(cli, tmp_path):
    arguments = ["sample", SIMULATED / "system_a.jsonl", "--per-group", 20, "--raters", 2, "-o"]
    for name in ("a.csv", "b.csv"):
        cli(*arguments, tmp_path / name)
    rows = rows_in(tmp_path / "a.csv")
    assert rows == rows_in(tmp_path / "b.csv")
    assert "already exists" in cli(*arguments, tmp_path / "a.csv", "--seed", 1, status=1)[1]
    assert rows == rows_in(tmp_path / "a.csv")
    assert set(Counter(row["extraction_id"] for row in rows if row["extraction_id"]).values()) == {2}
    assert all(f"[[{row['extraction']}]]" in row["sentence"] for row in rows if row["extraction_id"])
    assert any(not row["extraction_id"] for row in rows)
    result = audit([row | {"judgement": "good" * bool(row["extraction_id"])} for row in rows])
    assert [group["sentences"] for group in result["groups"].values()] == [20, 20]


def test_sentences_are_drawn_uniformly_whatever_they_hold():
    rows = extractions(predictions=[["O"], ["B-X"], ["B-X"] * 9, ["O"]], ids=["a", "b", "c", "d"])
    drawn = Counter(sample(rows, sentences=1, seed=seed)[0]["sentence_id"] for seed in range(1000))
    assert len(drawn) == 4
    assert all(200 < times < 300 for times in drawn.values())


GROUPED = [{"extraction_id": n, "sentence_id": n, "group": "ab"[n % 2]} for n in range(300)]


@pytest.mark.parametrize(
    ("options", "each"),
    [
        ({"per_group": 2}, 2),
        ({"per_group": 1}, 1),
        ({"per_group": 100}, 100),
    ],
)
def test_so_many_from_each_group(options, each):
    assert Counter(row["group"] for row in sample(GROUPED, **options)) == {"a": each, "b": each}


@pytest.mark.parametrize(
    "options",
    [
        *({"per_group": value} for value in (0, -1, 2.5, "group", "False")),
        *({"raters": value} for value in (True, "ab", [], ["a", "A "], [" "], [1, 2])),
        {"sentences": True},
        {"sentences": 5, "per_group": 2},
        {"path": 50},
        {"rows": "predictions.jsonl"},
    ],
    ids=str,
)
def test_a_meaningless_option_of_sample_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))) as refusal:
        sample(**{"rows": GROUPED} | options)
    assert refusal.value.settings[0].name == next(iter(options))


def test_drawing_by_group_needs_groups(cli, write):
    with pytest.raises(ValueError, match="with groups, or leave out per_group"):
        sample(extractions(predictions=[["B-X"]] * 4), per_group=1)
    assert len(sample(extractions(predictions=[["B-X"]] * 4, groups=list("aabb")), per_group=1)) == 2
    records = write("a.jsonl", [{"tokens": ["a"], "tags": ["B-X"], "site": site} for site in "aabb"])
    arguments = ["sample", records, "--per-group", 1, "-o", "-"]
    assert "with --group-by" in cli(*arguments, status=1)[1]
    assert len(cli(*arguments, "--group-by", "site")[0].splitlines()) == 3


def test_no_cell_runs_as_a_formula(tmp_path):
    texts = ["=cmd x", "+a b", "-a b", "@a b", " =a b", "\t=a b"]
    spans = [[{"start": len(text) - 1, "end": len(text), "label": "=X", "=key": "-1+1"}] for text in texts]
    sample(extractions(predictions=spans, texts=texts, ids=texts, groups=["=g"] * 6), tmp_path / "a.csv", raters=["@r"])
    rows = rows_in(tmp_path / "a.csv")
    assert not any(cell.strip()[:1] in ("=", "+", "-", "@") for row in rows for cell in (*row, *row.values()))
    filled = (tmp_path / "a.csv").read_text("utf-8").replace("'=X,,", "'=X,good,")
    (tmp_path / "a.csv").write_text(filled, "utf-8")
    assert list(audit(tmp_path / "a.csv")["groups"]) == ["=g"]


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        "\ufeff" + SHEET.replace(",", ";").replace("\n", "\r\n"),
        SHEET.replace(",", "\t").upper(),
        'Review of "run 3,,\n\n' + SHEET.replace("\nb", "\n,,\n\nb"),
        SHEET.replace("extraction_id,", "Extraction ID, ").replace("judgement", "Judgment"),
        *(
            SHEET.replace("good", good).replace("bad", bad)
            for good, bad in [("Yes", "no"), ("1", "0"), (" TRUE", "False")]
        ),
    ],
)
def test_sheets_as_spreadsheets_save_them(cli, write, content):
    overall = cli("audit", write("a.csv", content), "--format", "json")[0]["overall"]
    assert [overall[key] for key in ("sentences", "extractions", "judged", "blank_judgements")] == [3, 4, 3, 1]
    assert overall["precision"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n" + SHEET.replace("bad", "maybe"), "a.csv, row 4: cannot read the judgement 'maybe'"),
        (SHEET.replace("judgement", "verdict"), "no column 'judgement'"),
        (SHEET.replace("bad", "bad,extra"), "row 3 has more cells"),
        (SHEET.replace("b,1", '"b,1'), "not valid CSV"),
        (SHEET + "a,9,good\n", "row 7: the extraction 'a' is in sentence '9'"),
        (SHEET.replace("good", "").replace("bad", ""), "no judgements"),
        ("extraction_id,rater,judgement\na,r,good\na,r,bad\n", "row 3: the rater 'r' judges 'a' both"),
        ("sheet_format,extraction_id,judgement\n2,a,good\n", "Upgrade"),
    ],
)
def test_bad_sheets(cli, write, content, message):
    assert message in cli("audit", write("a.csv", content), status=1)[1]


def test_majority_ties_and_agreement():
    result = audit(voted(r=["1", "1", "0", "1"], s=["1", "0", "0", "0"], t=["1", "1", "0", ""]))
    assert [result["overall"][key] for key in ("good", "ties", "precision")] == [2, 1, 0.5]
    # 7 of 10 pairs agree. 11 votes, 6 good: 1 - (2/2 + 1/1) / (6 * 5 / 10).
    assert result["agreement"] == pytest.approx({"extractions": 4, "observed": 0.7, "krippendorff_alpha": 1 / 3})


def test_each_sheet_is_a_rater_when_it_names_none(write):
    sheets = [write("a.csv", SHEET), write("b.csv", SHEET.replace("c,2,good", "c,2,bad"))]
    assert audit(sheets)["overall"]["ties"] == 1
    with pytest.raises(ValueError, match="named twice"):
        audit([sheets[0]] * 2)


def test_a_key_excludes_careless_raters():
    rows = voted(careful="101", careless="010", worse="010")
    result = audit(rows, key={0: "good", 1: "bad"})
    assert (audit(rows)["overall"]["good"], result["overall"]["good"]) == (1, 2)
    assert result["raters"]["careless"] == {"answered": 2, "accuracy": 0, "excluded": True}


@pytest.mark.parametrize("good", [0, 7, 20])
def test_wilson(good):
    assert audit(judged(good, 20))["overall"]["interval"] == pytest.approx(
        binomtest(good, 20).proportion_ci(method="wilson")
    )


# PredPatt's published figures; the counts of good extractions are inferred from its percentages.
@pytest.mark.parametrize(
    ("good", "total", "published"),
    [
        (259, 375, "69.1 4.7"),
        (181, 210, "86.2 4.7"),
        (20, 30, "66.7 17.9"),
        (26, 50, "52.0 14.3"),
        (39, 55, "70.9 12.4"),
        (1911, 2380, "80.3 1.6"),
    ],
)
def test_the_t_interval_reproduces_predpatt(good, total, published):
    row = audit(judged(good, total), interval="t")["overall"]
    assert f"{100 * row['precision']:.1f} {100 * (row['interval'][1] - row['precision']):.1f}" == published


def drawn(sizes, **options):
    """A judged sample of a corpus in which only the group "good" is right, with an extraction in each sentence."""
    rows = [{"extraction_id": n, "sentence_id": n, "group": name} for name, size in sizes.items() for n in range(size)]
    return [row | {"judgement": row["group"] == "good"} for row in sample(rows, **options)]


EVEN = {"good": 500, "poor": 500}
BY_GROUP, AT_LARGE = drawn(EVEN, per_group=50), drawn(EVEN, sentences=100, seed=1)
SECOND_DRAW = drawn(EVEN, per_group=50, seed=2)[:50]


@pytest.mark.parametrize(
    ("rows", "basis", "precision"),
    [
        (BY_GROUP, "sample", 0.5),
        (drawn({"good": 900, "poor": 100}, per_group=10), "weighted", 0.9),
        (BY_GROUP + drawn({"poor": 500}, sentences=50, seed=3), "weighted", 0.5),
        (BY_GROUP + SECOND_DRAW, "weighted", 0.5),
        (BY_GROUP[:55] + [row | {"judgement": ""} for row in BY_GROUP[55:]], "weighted", 0.5),
        (drawn({"good": 500}, sentences=10) + drawn({"poor": 500}, sentences=40), "weighted", 0.5),
        (BY_GROUP[:55], "pooled", 50 / 55),
        (BY_GROUP[:50] + [row | {"judgement": ""} for row in BY_GROUP[50:]], "pooled", 1),
    ],
    ids=["one rate", "two rates", "topped up", "drawn again", "stopped early", "two corpora", "deleted", "unjudged"],
)
def test_the_overall_figure_says_what_it_is(rows, basis, precision):
    overall = audit(rows)["overall"]
    assert (overall["basis"], overall["precision"]) == (basis, pytest.approx(precision))


def test_draws_of_both_kinds_cannot_be_weighted():
    assert [audit(rows)["overall"]["basis"] for rows in (AT_LARGE, AT_LARGE + BY_GROUP)] == ["sample", "pooled"]


def test_two_corpora_may_use_the_same_sentence_ids():
    sheets = [sample(extractions(predictions=[["B-X"]] * 3, texts=[word] * 3, ids=[0, 1, 2])) for word in "ab"]
    assert audit([row | {"judgement": "good"} for row in sheets[0] + sheets[1]])["overall"]["sentences"] == 6


def test_letter_case_does_not_split_a_group():
    groups = audit(judged(2, 2, group="English", rater="a") + judged(1, 2, group="ENGLISH", rater="b"))["groups"]
    assert {name: (row["extractions"], row["ties"]) for name, row in groups.items()} == {"English": (2, 1)}


def test_ids_may_come_back_in_another_case(write):
    assert audit([write("a.csv", SHEET), write("b.csv", SHEET.upper())])["overall"]["extractions"] == 4
    assert audit(write("c.csv", SHEET + "A,1,bad\n"))["overall"]["extractions"] == 5


def test_a_key_may_be_in_another_case(write):
    assert [rater["answered"] for rater in audit(write("a.csv", SHEET), key={"A": "good"})["raters"].values()] == [1]


def test_a_key_tells_groups_apart():
    key = judged(2, 2, group="en") + judged(0, 2, group="zh")
    rows = [row | {"rater": "careful"} for row in key] + [row | {"rater": "harsh", "judgement": 0} for row in key]
    assert [rater["accuracy"] for rater in audit(rows, key=key)["raters"].values()] == [1, 0.5]


def test_groups_sampled_at_unknown_rates(cli, write):
    output, _ = cli("audit", write("a.csv", "extraction_id,group,judgement\n1,x,good\n1,y,bad\n"))
    assert "pooled sample" in output
    assert "not the corpus's precision" in output
    assert "overall" not in output


def test_a_sheet_in_format_1_opens():
    overall = audit(ROOT / "tests/stored/sheet-1.csv")["overall"]
    assert [overall[key] for key in ("sentences", "extractions", "good", "basis")] == [3, 2, 1, "weighted"]


@pytest.mark.parametrize("second", [SHEET, SHEET.replace(",", ";").replace("\n", "\r\n")])
def test_one_sheet_under_two_names_is_refused(cli, write, second):
    sheets = [write("a.csv", SHEET), write("copy.csv", second)]
    for read in (audit, calibrate):
        with pytest.raises(ValueError, match=r"copy.csv is the same sheet as .*a.csv.* names in a rater column"):
            read(sheets)
    with pytest.raises(ValueError, match="the same sheet"):
        audit([SHEET.encode(), second.encode()])
    assert "the same sheet" in cli("calibrate", *sheets, status=1)[1]
    named = [SHEET.replace("\n", f",{name}\n").replace(name, "rater", 1).encode() for name in ("r1", "r2")]
    assert audit(named)["agreement"]["extractions"] == 3
    assert audit(named)["rater_names"] == ["r1", "r2"]
    assert "Raters (2): r1 and r2." in format_report(audit(named))
    with pytest.raises(ValueError, match="the same sheet"):
        audit([*named, named[0]])


def with_empty_sentences(seed=0):
    """A judged sheet for two raters. Most sentences of the small, poor group have no extraction."""
    rows = [
        {"extraction_id": f"{group}{n}" if n % step == 0 else "", "sentence_id": n, "group": group}
        for group, size, step in (("good", 300, 1), ("poor", 100, 3))
        for n in range(size)
    ]
    sheet = sample(rows, per_group=30, raters=["r", "s"], seed=seed)
    return [row | {"judgement": row["group"] == "good" if row["extraction_id"] else ""} for row in sheet]


def split(sheet):
    return [review_text([row for row in sheet if row["rater"] == name]).encode() for name in "rs"]


@pytest.mark.parametrize("sheet", [with_empty_sentences(), with_empty_sentences() + with_empty_sentences(1)])
def test_raters_may_return_only_their_own_rows(sheet):
    assert audit(split(sheet)) == audit(sheet)
    assert audit(sheet)["overall"]["basis"] == "weighted"


def test_sentences_that_belong_to_no_rater_need_not_come_back():
    sheet = [row if row["extraction_id"] else row | {"rater": ""} for row in with_empty_sentences()]
    with pytest.warns(Notice, match="in no rater's sheet"):
        assert audit(split(sheet)) == audit(sheet)
    # The notice's advice: with the drawn sheet, deleted rows count as blank and not as empty sentences.
    blank = review_text([row | {"judgement": ""} for row in sheet]).encode()
    overall = audit([*split(sheet[20:]), blank])["overall"]
    assert (overall["precision"], overall["blank_judgements"]) == (
        pytest.approx(audit(sheet)["overall"]["precision"]),
        20,
    )


def test_deleted_rows_are_not_taken_for_empty_sentences():
    sheet = with_empty_sentences()[20:]
    for returned in (sheet, split(sheet), [row for row in sheet if row["extraction_id"]]):
        assert audit(returned)["overall"]["basis"] == "pooled"


@pytest.mark.parametrize("column", ["rater", "note"])
@pytest.mark.parametrize("missing", [0, 2])
def test_a_row_that_another_copy_fills_is_not_blank(column, missing):
    copies = [
        f"extraction_id,{column},judgement\n"
        + "".join(f"{n},{name},{'good' * (name == own and n >= missing)}\n" for n in range(5) for name in "rst")
        for own in "rst"
    ]
    overall = audit([copy.encode() for copy in copies])["overall"]
    assert (overall["judged"], overall["blank_judgements"]) == (5 - missing, 3 * missing)


def test_each_group_counts_its_own_blanks():
    result = audit([*judged(1, 1, group="a"), *judged(1, 1, group="b"), {"extraction_id": 9, "group": "b"}])
    assert [row["blank_judgements"] for row in (*result["groups"].values(), result["overall"])] == [0, 1, 1]


def test_one_draw_stays_fair_when_its_last_rows_are_deleted():
    assert audit(AT_LARGE[:60])["overall"]["basis"] == "sample"


def test_a_rater_who_met_no_item_of_the_key_stays():
    result = audit(voted(r=["1", ""], s=["", "1"]), key={0: "good"})
    assert result["raters"]["s"] == {"answered": 0, "accuracy": None, "excluded": False}
    assert result["overall"]["judged"] == 2


def test_a_sheet_is_in_random_order_and_counts_sentences():
    sheet = sample([{"extraction_id": n, "sentence_id": n // 2} for n in range(200)], sentences=50)
    order = [row["sentence_id"] for row in sheet[::2]]
    assert max(order[:10]) > 50 > min(order[-10:])
    assert {row["sampled"] for row in sheet} == {"50 of 100"}
