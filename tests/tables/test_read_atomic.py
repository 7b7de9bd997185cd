"""Atomic files, as this plugin and other tools write them."""

from pathlib import Path

import pytest

from recbole_cdr_plugin.core.atomic import ITEM, TIME
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header
from recbole_cdr_plugin.tables.reader import read_table

HEADER = "item_id:token\tnote:token\ttimestamp:float\n"
PATH = Path("f.inter")


def read(body, **arguments):
    PATH.write_text(HEADER + body, "utf-8")
    return read_atomic(PATH, **arguments).to_pydict()


def test_tokens_stay_text_and_empty_floats_are_null():
    body = 'NA\t\t\n\n"a\t""b"\t12" disc\t2\n1.5E+12\t 007\t3\n'
    assert read(body) == {
        ITEM: ["NA", 'a\t"b', "1.5E+12"],
        "note": ["", '12" disc', " 007"],
        TIME: [None, 2, 3],
    }
    assert read(body, fields=["note", "absent"]) == {"note": ["", '12" disc', " 007"]}
    assert read("") == {ITEM: [], "note": [], TIME: []}


def test_times_have_the_unit_of_a_history():
    body = "a\tx\t1580428800500\nb\tx\t1580428800000000\nc\tx\t7\n"
    assert (
        read(body)[TIME]
        == [1580428800.5, 1580428800, 7]
        == read_table(PATH, [ITEM], [TIME])[TIME].to_pylist()
    )
    assert read(body, time_field="other")[TIME][0] == 1580428800500


@pytest.mark.parametrize("kept", [43862, 20200201, 20200201000000])
def test_numbers_that_were_kept_as_times_load_unchanged(kept):
    assert read(f"a\tx\t{kept}\n")[TIME] == [kept]


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ('b\t"Best\t2\nc\tx\t3\n', "a stray quote"),
        ('b\t"Best\t2\nc\t12"\t3\n', "a stray quote"),
        ("b\tx\tsoon\n", "the timestamp 'soon' is no number"),
        ("b\tx\n", ".* has 2 cells, not 3"),
    ],
)
def test_a_row_that_cannot_be_read_is_refused_with_its_line(rows, problem):
    with pytest.raises(DataError, match=f"line 3: {problem}"):
        read("a\tx\t1\n" + rows, fields=[TIME])
    assert list(read_header(PATH)) == [ITEM, "note", TIME]


def test_another_separator_and_encoding():
    PATH.write_text("item_id:token,tags:token_seq\nZoë,a b\n", "cp1252")
    assert read_header(PATH, ",", "cp1252") == {ITEM: "token", "tags": "token_seq"}
    assert read_atomic(PATH, None, ",", "cp1252").to_pydict() == {ITEM: ["Zoë"], "tags": ["a b"]}


def test_a_file_without_types_is_no_atomic_file():
    PATH.write_text("user_id\titem_id\nu\ti\n")
    with pytest.raises(DataError, match="cdr convert"):
        read_header(PATH)
