"""Tests the list of what to fix first against scoring the fixed predictions."""

import random

import pytest
from support import ROOT, SCHEMES, random_spans, random_tags, read_leniently

from ner_schemes import (
    errors,
    read_files,
    report_page,
    score,
)

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("make", [random_tags, random_spans])
def test_each_fix_is_the_score_of_the_mended_predictions(scheme, make):
    predicted, expected = make(random.Random(3), sentences=150)
    found = errors(predictions=predicted, references=expected, scheme=scheme)
    spans = [list(map(read_leniently, side)) if make is random_tags else side for side in (predicted, expected)]
    for fix in found.fixes:
        mended = [list(own) for own in spans[0]]
        for row in found.filter(kinds=fix.kind):
            if row.prediction_type:
                mended[row.sentence].remove((row.prediction_start, row.prediction_end, row.prediction_type))
            if row.reference_type:
                mended[row.sentence].append((row.reference_start, row.reference_end, row.reference_type))
        f1 = score(predictions=mended, references=spans[1])[scheme]["f1"]
        assert (fix.f1, fix.gain) == pytest.approx((f1, f1 - found.result[scheme]["f1"]))
    assert sum(fix.mistakes for fix in found.fixes) == len(found)
    assert [fix.gain for fix in found.fixes] == sorted((fix.gain for fix in found.fixes), reverse=True)


def test_errors_and_the_report_open_with_what_to_fix(cli):
    assert cli("errors", *FILES)[0].split("\n\n")[1].startswith("What to fix first")
    assert cli("errors", *FILES, "--fixes", "--format", "json")[0][0].keys() == {"kind", "mistakes", "f1", "gain"}
    page = report_page(errors(**read_files(*FILES).sides), "Title")
    assert page.index("What to fix first") < page.index("By type")
