"""Tests how a column is chosen by its number or its content."""

import pytest

from ner_schemes import InputError, read_file


def test_a_field_is_read_after_a_column_that_varies(write):
    rows = "token,weight,genre,tag\nAda,0.1,news,B-PER\nleft,0.2,news,O\nus,0.3,news,O\n"
    assert read_file(write("a.csv", rows)).field("genre") == ["news"]


def test_columns_count_from_one(write):
    with pytest.raises(InputError, match="no column '0'"):
        read_file(write("a.conll", "Ada B-PER\nleft O\n"), tag_column="0")


def test_chunks_are_not_read_in_place_of_an_entity_column_of_underscores(write):
    path = write("a.conll", "Ada NNP B-NP _\nleft VBD B-VP _\n")
    with pytest.raises(InputError, match=r"holds chunk tags.*holds only _.*tag_column"):
        read_file(path)
    assert list(read_file(path, tag_column="4").tags.flat()) == ["O", "O"]
    assert list(read_file(path, tag_column="3").tags.flat()) == ["B-NP", "B-VP"]
