"""Untidy but ordinary files read as the clean ones, and the guards let ordinary data through."""

import json
from pathlib import Path

import pytest

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables import formats
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table

HEADER = "user_id,item_id,rating,timestamp\n"
FIRST, SECOND = "u1,7,4,1580428800", "u2,8,3,1580515200"
BODY = f"{FIRST}\n{SECOND}\n"
ROWS = [("u1", "7", 4, 1580428800), ("u2", "8", 3, 1580515200)]
RECORDS = [dict(zip((USER, ITEM, RATING, TIME), row), text="good") for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def read(content, required=(USER, ITEM), name="f.csv", **options):
    Path(name).write_text(content, "utf-8")
    table = read_table(name, required, [RATING, TIME], ReadOptions(**options))
    return list(zip(*table.to_pydict().values()))


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}{FIRST},\n{SECOND}\n",
        f'{HEADER}{FIRST}\n{SECOND},, ,""\n',
        f"{HEADER.strip()},\n{FIRST}\n{SECOND},\n",
        f"{HEADER.replace(',', ', ')}{FIRST.replace(',', ', ')}\n{SECOND}\n",
        f'{HEADER.strip()},note\n{FIRST},"a"\n{SECOND},"b"\n'.replace(",", ", ").replace(' "', '"'),
        f"Exported:,2021\nBy:,me\n{HEADER}{BODY}",
        f"// Ratings\n# of 2020\n\n{JSON_LINES}",
        f"// Ratings\n{json.dumps(RECORDS)}",
        JSON_LINES.replace("}", "},"),
        JSON_LINES.replace("}", ",}"),
        JSON_LINES.replace('"good"', "NaN"),
        JSON_LINES.replace("good", r"cut \ud83d"),
        json.dumps(RECORDS).replace("good", r"cut \ud83d"),
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(content):
    assert read(content) == ROWS


def test_half_a_character_leaves_whole_ones_alone():
    line = r'{"item_id": "\ud83d\ude00 \\ud83d", "text": "\ud83d"}'
    assert read(line, [ITEM]) == [("\U0001f600 \\ud83d",)]


def test_lines_below_a_comment_keep_their_numbers():
    with pytest.raises(DataError, match="line 4: "):
        read(f"# Ratings\n{JSON_LINES}cut\n")


@pytest.mark.parametrize(
    "title", ["Ratings\n", "Shop report,,,\n,,,\n", "# Exported: 2021\n# By me\n", "sep=,\n"]
)
def test_a_title_above_a_file_without_a_header(title, caplog):
    assert read(title + BODY, columns=HEADER.strip()) == ROWS
    assert read(title + BODY, [ITEM], columns="-,item_id") == [("7",), ("8",)]
    assert read((title + BODY).replace(",", "\t"), name="u.data") == ROWS
    assert "above the table" in caplog.text


def test_movielens_with_a_separator_after_each_row():
    assert read(BODY.replace("\n", ",\n").replace(",", "\t"), name="u.data") == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "Exported:,2021\nitem_id,title\n1,a\n2,b\n",
        "Exported:,2021\nisbn,title,year\n1,a,1990\n2,b,1991\n",
        "Catalogue\nsku;title\n1;a, b, c\n2;d, e, f\n",
        "id,0,1\n1,0.5,0.25\n2,1.5,2.5\n",
    ],
)
def test_the_header_of_a_catalogue_is_found(content):
    assert read(content, [ITEM]) == [("1",), ("2",)]


def test_ids_that_only_look_like_rounded_numbers_stay():
    ids = ["1e5", "12E4567", "1E10", "0e0", "1.5", "9" * 30]
    assert read("\n".join([ITEM, *ids]), [ITEM]) == [(each,) for each in ids]


@pytest.mark.parametrize("review", ["Good\nabout 1,000 or 2,000 pages", "很好,不错\n好,推荐,值得"])
def test_a_review_with_commas_may_span_lines(review):
    assert read(f'user_id,item_id,review\nu1,7,"{review}"\nu2,8,x\n') == [("u1", "7"), ("u2", "8")]


@pytest.mark.parametrize("times", [[1999, 2020], [202001, 202012], [0, 30, 86400], [*range(79_950, 80_050)]])
def test_years_periods_and_positions_stay_whatever_the_first_block_holds(times, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 60)
    assert read("item_id,time\n" + "".join(f"i,{time}\n" for time in times), [ITEM]) == [
        ("i", t) for t in times
    ]


def test_loose_json_is_mended_only_outside_its_strings():
    assert read('{"item_id": "a\\" [NaN,}", "price": NaN,}', [ITEM]) == [('a" [NaN,}',)]


def test_a_json_key_may_hold_a_quote():
    assert read('{"the \\"id\\"": 1}', [ITEM], item_column='the "id"') == [("1",)]


@pytest.mark.parametrize("depth", [300, 600, 900, 5000])
def test_a_deeply_nested_id_is_refused(depth):
    with pytest.raises(DataError):
        read('{"item_id": ' + "[" * depth + "]" * depth + "}", [ITEM])


@pytest.mark.parametrize(("first", "second"), [("ann9,7", "bob,8"), ("ann,heat", "bob,up")])
def test_two_stray_quotes_are_found_whatever_the_ids(first, second):
    with pytest.raises(DataError, match="line 2: a stray quote"):
        read(f'user_id,item_id,note\n{first},"Best\n{second},12"\n')
