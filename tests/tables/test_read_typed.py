"""DataFrames, Parquet files and workbooks."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table

CLEAN = {USER: ["7", "12"], ITEM: ["007", "NA"], RATING: [4.5, 3.0], TIME: [1580428800.0, 1580518800.5]}
MOMENTS = pd.to_datetime(CLEAN[TIME], unit="s")


def read(source, **options):
    return read_table(source, [USER, ITEM], [RATING, TIME], ReadOptions(**options)).to_pydict()


@pytest.mark.parametrize(
    "change",
    [
        {},
        {USER: [7, 12]},
        {USER: [7.0, 12.0]},
        {USER: pd.array([7, 12], "Int64")},
        {USER: pd.Categorical([7, 12]), ITEM: pd.Categorical(CLEAN[ITEM])},
        {ITEM: pd.array(CLEAN[ITEM], "string[pyarrow]")},
        {RATING: np.array([4.5, 3], np.float32)},
        {RATING: ["4,5", "3"]},
        {RATING: [Decimal("4.5"), Decimal(3)]},
        {TIME: [1580428800000, 1580518800500]},
        {TIME: MOMENTS},
        {TIME: MOMENTS.tz_localize("UTC").tz_convert("Asia/Tokyo")},
    ],
)
def test_column_types_do_not_matter(change):
    frame = pd.DataFrame(CLEAN | change)
    frame.to_parquet("f.parquet")
    assert read(frame) == read(frame, bad_rows="stop") == read("f.parquet") == CLEAN


def test_frames_of_other_shapes():
    frame = pd.DataFrame(CLEAN)
    assert read(frame.assign(user_id=["7", 12])) == CLEAN
    assert read(frame.rename(columns={RATING: "Stars"})) == CLEAN
    assert read(frame.assign(timestamp=[date(2020, 1, 31), MOMENTS[1].to_pydatetime()])) == CLEAN
    assert read(frame.assign(timestamp=MOMENTS.to_period("ms"))) == CLEAN
    assert read(frame.assign(timestamp=MOMENTS - pd.Timestamp(0))) == CLEAN
    assert read(frame.set_index(USER)) == CLEAN
    assert read(frame.set_axis(range(4), axis=1), columns=list(CLEAN)) == CLEAN
    assert read(frame[:0]) == {name: [] for name in CLEAN}
    assert read(frame[[ITEM, USER]]) == {USER: CLEAN[USER], ITEM: CLEAN[ITEM]}


def test_long_integer_ids_keep_every_digit():
    frame = pd.DataFrame(CLEAN | {USER: [2**63 + 1, 1], ITEM: [10**30, 1]})
    for result in (read(frame), read(frame, bad_rows="stop")):
        assert (result[USER][0], result[ITEM][0]) == (str(2**63 + 1), str(10**30))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({USER: ["7", None]}, "row 1: the user is missing"),
        ({USER: ["7", ""]}, "row 1: the user is missing"),
        ({USER: [7, np.nan]}, "row 1: the user is missing"),
        ({USER: [7, 1e18]}, "row 1: .* Store ids as text"),
        ({USER: [[7], [8]]}, "row 0: .* is no id"),
        ({USER: ["7", "\ud800"]}, "not valid Unicode"),
        ({RATING: [4, np.nan]}, "row 1: the rating is missing"),
        ({RATING: [4, np.inf]}, "row 1: the rating 'inf' is no number"),
        ({TIME: [MOMENTS[0], pd.NaT]}, "row 1: the time is missing"),
    ],
)
def test_a_bad_cell_is_reported_with_its_row(change, message):
    with pytest.raises(DataError, match=message):
        read(pd.DataFrame(CLEAN | change))


def test_what_is_no_table_is_refused():
    with pytest.raises(DataError, match="not a dict"):
        read(CLEAN)


def write_workbook(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("f.xlsx")
    return "f.xlsx"


SHEET = [
    ["Ratings"],
    [],
    [None, "User", "Item", "Rating", "Date"],
    [None, 7, "007", 4.5, date(2020, 1, 31)],
    [],
    [None, "12", "NA", 3, datetime(2020, 2, 1, 1, 0, 0, 500000)],
]


def test_the_table_is_found_in_a_workbook():
    assert read(write_workbook(notes=[["Read me"]], data=SHEET)) == CLEAN


def test_two_fitting_sheets_need_the_option():
    path = write_workbook(old=SHEET[:4], new=SHEET)
    with pytest.raises(DataError, match=r"'old', 'new'.*--sheet"):
        read(path)
    with pytest.raises(SettingsError, match="Did you mean 'new'"):
        read(path, sheet="neww")
    assert read(path, sheet="new") == CLEAN


def test_a_bad_cell_in_a_workbook_has_the_row_that_excel_shows():
    with pytest.raises(DataError, match="row 7: the rating 'good'"):
        read(write_workbook(data=[*SHEET, [None, 1, 2, "good", date(2020, 1, 1)]]))
