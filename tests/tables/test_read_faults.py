"""Files that could be misread in silence are read right, or refused with the cause."""

import gzip
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables import formats
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_ids, read_table


def saved(content, name="f.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def items(content, **options):
    return read_ids(saved(content), ITEM, ReadOptions(**options))


def times(values, name="time", **options):
    frame = pd.DataFrame({USER: "u", name: values})
    return read_table(frame, [USER], [TIME], ReadOptions(**options))[TIME].to_pylist()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("item_id,title,type\n1,Alpha,Movie\n2,Time,Movie\n3,Rating,Series\n", {}),
        ("id,title,type\n1,Alpha,Book\n\n2,item_id,User\n3,Time,Date\n", {}),
        ("Catalogue\nmovie,title,type\n1,Item,\n2,Time,Movie\n3,User,Book\n", {}),
        ("1,Alpha,Movie\n2,Time,Movie\n3,Gamma,Series\n", {"columns": "item_id,title,type"}),
        ("1,,\n2,Time,Movie\n3,Gamma,Series\n", {"columns": "item_id,title,type"}),
        ("1\n2\n3\n", {}),
    ],
)
def test_a_data_row_is_no_header(content, options):
    assert items(content, **options) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "content",
    [
        "show_id,name,type\ns1,Alpha,Movie\ns2,Beta,Series\n",
        "show_id,name,type\n\na,Alpha,Movie\nb,Beta,Series\n",
        ",name,type\na,Alpha,Movie\nb,Beta,Series\n",
        "code,kind\na,ISBN\nb,ASIN\n",
        "show_id,name,tags\na,Alpha,Movie|Book\nb,Beta,Series\n",
        "s1,Alpha,Movie\ns2,Beta,Series\n",
        "B00X12AB9Z,Alpha,Movie\nB07J3GH1W1,Beta,Series\n",
    ],
)
def test_a_word_in_the_data_does_not_name_the_id_column(content):
    with pytest.raises(DataError, match="--item_column"):
        items(content)


@pytest.mark.parametrize("block", [formats.BLOCK_CHARACTERS, 40])
@pytest.mark.parametrize(
    ("first", "second"),
    [('"Best of', "good"), ('"Best of', '12" disc'), ('"Best of', 'disc 12"'), ('"', '"')],
)
def test_a_stray_quote_neither_drops_nor_merges_rows(first, second, block, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", block)
    notes = ["good", first, *["good"] * 20, second, "good"]
    content = "item_id,note\n" + "".join(f"{number},{note}\n" for number, note in enumerate(notes))
    with pytest.raises(DataError, match=r"line 3: a stray quote"):
        items(content, bad_rows="skip")
    assert len(items(content, quotes="text")) == len(notes)


def test_prose_may_span_lines():
    assert items('item_id,note\n1,"Good\nslow, but good"\n2,x\n') == ["1", "2"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (r'"The \"Blue\" Door"', 'The "Blue" Door'),
        (r'"\"Blue\"; Red"', '"Blue"; Red'),
        (r'"12\""', '12"'),
        (r'"C:\dir\"', "C:\\dir\\"),
        (r'"a\""b"', r"a\"b"),
        (r"5\" disc", r"5\" disc"),
    ],
)
def test_a_backslash_before_a_quote(cell, value):
    assert items(f'"ISBN";"Title"\n{cell};"x"\n"2";"Salt"\n') == [value, "2"]


@pytest.mark.parametrize(
    "value", ["9.78014E+12", "9,78014E+12", "9.78e+012", "1E+12", "9.78014E12", " 1e+05"]
)
def test_an_id_that_a_spreadsheet_rounded_is_refused(value):
    with pytest.raises(DataError, match=r"line 3: .* digits"):
        items(f"item_id;y\n12e345;1\n{value};1\n", bad_rows="skip")
    with pytest.raises(DataError, match=r"row 0: .* digits"):
        read_ids(pd.DataFrame({ITEM: [value]}), ITEM)


@pytest.mark.parametrize("other", [12, "a"])
def test_a_workbook_keeps_fifteen_digits(other):
    pd.DataFrame({USER: [400012341234123, other]}).to_excel("f.xlsx", index=False)
    assert read_ids("f.xlsx", USER) == ["400012341234123", str(other)]
    pd.DataFrame({USER: [4000123412341230, other]}).to_excel("f.xlsx", index=False)
    with pytest.raises(DataError, match=r"row 2: .* digits"):
        read_ids("f.xlsx", USER)


@pytest.mark.parametrize("ids", [[1e17, "a"], np.array([2**25, 1], np.float32), [Decimal("1E+999999"), 1]])
def test_a_number_too_long_for_its_type_is_no_id(ids):
    with pytest.raises(DataError, match=r"row 0: .* digits"):
        read_ids(pd.DataFrame({USER: ids}), USER)


def test_whole_decimals_are_plain_ids():
    frame = pd.DataFrame({USER: [Decimal("7.000000000"), Decimal("0E-9"), Decimal("1E+20")]})
    frame.to_parquet("f.parquet")
    assert read_ids(frame, USER) == read_ids("f.parquet", USER) == ["7", "0", str(10**20)]


@pytest.mark.parametrize("name", ["timestamp", "time", "date"])
@pytest.mark.parametrize(
    "values",
    [
        [43862, 43863.5],
        [0, 18293],
        [20200201, 20191231],
        [202002011230],
        [1580428800, 43862],
        ["2020-01-31", "43862"],
        ["1.58043E+12"],
        np.array([1580428800], np.float32),
    ],
)
def test_a_changed_time_is_not_taken_as_seconds(values, name):
    with pytest.raises(DataError, match=r"row \d: the time"):
        times(values, name)


@pytest.mark.parametrize("name", ["timestamp", "date"])
@pytest.mark.parametrize("values", [range(1, 12), range(60_000), range(60_000, 0, -1)])
def test_periods_and_positions_stay(values, name):
    assert times(values, name) == list(values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"0" * 5_000_000) * 2000, "line of more than 4,000,000"),
        ('item_id\n"' + "open\n" * 2_000_000, "line 2: a stray quote"),
        ('[{"item_id":' + "[" * 200_000 + "]" * 200_000 + "}]", "recursion limit"),
        ('{"item_id":' + "[" * 200_000 + "]" * 200_000 + "}", "recursion limit"),
        ("{'item_id':" + "[" * 200_000 + "]" * 200_000 + "}", "too many nested"),
        ('{"item_id":' + "1" * 5000 + "}", "out of range"),
        ("item_id,rating\ni,4." + "0" * 100, "is no number"),
    ],
    ids=["line", "quoted cell", "array", "lines", "literal", "JSON number", "number"],
)
def test_limits_are_refused_in_one_line(content, message):
    with pytest.raises(DataError, match=message) as refusal:
        read_table(saved(content), [ITEM], [RATING])
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "columns"),
    [("a\nb\n", [ITEM]), ("item_id\na\nb\n", [ITEM]), ("user_id item_id\nu a\nv b\n", [ITEM, USER])],
)
def test_the_user_may_be_optional(content, columns):
    table = read_table(saved(content), [ITEM], [USER])
    assert (table.column_names, table[ITEM].to_pylist()) == (columns, ["a", "b"])


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (TIME, "2020-01-31 10:00"),
        (TIME, "Jan 31, 2020"),
        (TIME, "31/01/2020"),
        (TIME, 1580428800000),
        (TIME, pd.Timestamp("2020-01-31")),
        (RATING, 4.5),
    ],
)
def test_an_expected_field_is_not_lost_under_an_unknown_name(field, value):
    frame = pd.DataFrame({ITEM: ["a"], "title": ["Apollo 13"], "other": [value]})
    option = "time_column" if field == TIME else "rating_column"
    with pytest.raises(DataError, match=f"'other' .*--{option}"):
        read_table(frame, [ITEM], [RATING, TIME], expected=[field])
    assert read_table(frame, [ITEM], [field], ReadOptions(**{option: "none"}), [field]).column_names == [ITEM]
    assert read_table(frame, [ITEM], [field], ReadOptions(**{option: "other"}), [field]).num_columns == 2
    assert read_table(frame[[ITEM, "title"]], [ITEM], [field], expected=[field]).column_names == [ITEM]


def test_a_name_is_no_pattern():
    saved("item_id\nother\n", "a1.csv")
    assert read_ids(saved("item_id\nown\n", "a[1].csv"), ITEM) == ["own"]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_threads_and_forked_processes_read_too():
    path = saved(gzip.compress(b'"item_id",y\n' + b'"a",1\n\n,,\n' * 500))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(read_ids, [path] * 8, [ITEM] * 8)) == [["a"] * 500] * 8
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(read_ids, (path, ITEM)).get(20) == ["a"] * 500
