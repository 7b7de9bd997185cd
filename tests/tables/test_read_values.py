"""Numbers and times in their many spellings."""

from pathlib import Path

import pytest

from recbole_cdr_plugin.core.atomic import RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.tables import formats
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table

JANUARY_31, FEBRUARY_1 = 1580428800.0, 1580515200.0


def read(column, values, **options):
    Path("f.tsv").write_text(f"user_id\t{column}\n" + "".join(f"u\t{value}\n" for value in values), "utf-8")
    return read_table("f.tsv", [USER], [RATING, TIME], ReadOptions(**options)).column(1).to_pylist()


@pytest.mark.parametrize(
    "values",
    [
        ("1580428800", "1580515200"),
        ("1580428800000", "1580515200000000"),
        ("1580428800000000000", "1.5805152E+09"),
        ("2020-01-31", "2020-02-01 00:00"),
        ("2020-01-31T00:00:00Z", "2020-02-01T05:30:00+05:30"),
        ("2020-01-30T19:00:00-05:00", "2020-02-01"),
        ("2020-01-31 00:00:00 UTC", "2020-02-01 00:00:00.000000000 UTC"),
        ("31/01/2020", "01/02/2020"),
        ("1/31/2020 0:00", "2/1/2020 0:00"),
        ("31.01.2020", " 01.02.2020 "),
        ("2020/01/31", "2020/02/01"),
        ("31 Jan 2020", "1 Feb 2020"),
        ("01 31, 2020", "02 1, 2020"),
    ],
)
def test_times_become_unix_seconds(values):
    assert read("date", values) == [JANUARY_31, FEBRUARY_1]


def test_times_keep_their_precision():
    assert read("time", ["1547589356557", "2020-01-31 00:00:00.125", "3"]) == [
        1547589356.557,
        JANUARY_31 + 0.125,
        3,
    ]


@pytest.mark.parametrize(
    ("value", "date_format"),
    [
        ("01/02/2020", "%d/%m/%Y"),
        ("02/01/2020", "%m/%d/%Y"),
        ("2/1/20", "%m/%d/%y"),
        ("20200201", "%Y%m%d"),
        ("20200201000000", "%Y%m%d%H%M%S"),
        ("43862", "excel"),
    ],
)
def test_an_ambiguous_date_needs_its_format(value, date_format):
    with pytest.raises(DataError, match=f"line 2: the time '{value}' .*--date_format"):
        read("date", [value])
    assert read("date", [value], date_format=date_format) == [FEBRUARY_1]


def test_an_ambiguous_date_is_not_skipped_as_a_bad_row():
    with pytest.raises(DataError, match="day or month first"):
        read("date", ["01/02/2020"], bad_rows="skip")


def test_the_first_rows_settle_the_date_order_for_the_whole_file(monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 60)
    values = ["31/01/2020", *["01/02/2020"] * 12]
    assert read("date", values) == [JANUARY_31, *[FEBRUARY_1] * 12]
    with pytest.raises(DataError, match="line 15: the time '01/31/2020'"):
        read("date", [*values, "01/31/2020"])


def test_a_stated_unit_overrides_the_size_of_the_number():
    assert read("time", ["1500"], date_format="ms") == [1.5]


@pytest.mark.parametrize("date_format", ["DD/MM/YYYY", "%Q"])
def test_a_wrong_date_format_is_refused(date_format):
    with pytest.raises(SettingsError, match="--date_format"):
        read("date", ["01/02/2020"], date_format=date_format)


def test_numbers_that_can_mean_only_one_thing_need_no_option():
    values = ["4,5", " 3 ", "0,125", "1.234,5", "1,234.5", "1,234,567", "1\xa0234,5", "-.5"]
    assert read("rating", values) == [4.5, 3, 0.125, 1234.5, 1234.5, 1234567, 1234.5, -0.5]


def test_the_decimal_option_settles_groups_of_three_digits():
    with pytest.raises(DataError, match=r"line 3: .*--decimal"):
        read("rating", ["4,5", "1.234"])
    assert read("rating", ["1.234", "1,234"], decimal="comma") == [1234, 1.234]
    assert read("rating", ["1.234", "1,234"], decimal="point") == [1.234, 1234]
    with pytest.raises(DataError, match=r"'4\.5' is no number"):
        read("rating", ["4.5"], decimal="comma")
