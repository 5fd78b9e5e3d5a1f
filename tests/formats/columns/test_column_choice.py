"""Tests how a column is chosen by its number or its content."""

import pytest

from ner_schemes import InputError, read_file


def test_a_field_is_read_after_a_column_that_varies(write):
    rows = "token,weight,genre,tag\nAda,0.1,news,B-PER\nleft,0.2,news,O\nus,0.3,news,O\n"
    assert read_file(write("a.csv", rows)).field("genre") == ["news"]


def test_columns_count_from_one(write):
    with pytest.raises(InputError, match="no column '0'"):
        read_file(write("a.conll", "Ada B-PER\nleft O\n"), tag_column="0")
