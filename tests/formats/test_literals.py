"""Errors in JSON and in Python literals name the line that is wrong."""

import pytest

from ner_schemes import InputError, read_file


@pytest.mark.parametrize(
    ("last_row", "problem"),
    [("['O', B-LOC]", "'B' is not inside quotes"), ("['O' 'O']", "no commas"), ("['O', 'B-LOC]", "literal")],
)
def test_a_typo_in_a_python_list_is_blamed_on_its_own_line(last_row, problem):
    with pytest.raises(InputError, match=rf"line 3\b.*{problem}"):
        read_file(f"[[\"B-PER\", \"O\"],\n ['O', 'O'],\n {last_row}]".encode())
