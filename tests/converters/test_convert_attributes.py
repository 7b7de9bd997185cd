"""Tables about items and users into `.item` and `.user` files."""

import json
from pathlib import Path

import pandas as pd
import pytest

from recbole_cdr_plugin.converters.convert import convert
from recbole_cdr_plugin.core.errors import DataError, SettingsError

MOVIES = (
    "movieId,Movie Title,genres,releaseYear,zip,studio\n"
    '1,"""Toy""\nStory",Comedy|Sci Fi,1995,01234,A\n'
    "2,Old,Drama,2000,1,A\n"
    "2,Amélie,Drama,n/a,2,B\n"
)


def converted(content, kind="item", **options):
    Path("f").write_text(content, "utf-8")
    report = convert("f", "d", kind=kind, **options)
    return [line.split("\t") for line in report.written["d"].path.read_text("utf-8").splitlines()], report


@pytest.mark.parametrize(
    ("write", "record"),
    [
        (
            repr,
            {
                "asin": "007",
                "categories": [["CDs & Vinyl", "Pop"], ["CDs & Vinyl"]],
                "brand": "EMI",
                "price": 1299.5,
            },
        ),
        (
            json.dumps,
            {"asin": "007", "category": ["CDs & Vinyl", "Pop"], "brand": "EMI", "price": "$1,299.50"},
        ),
        (
            json.dumps,
            {"parent_asin": "007", "categories": ["CDs & Vinyl", "Pop"], "store": "EMI", "price": 1299.5},
        ),
    ],
    ids=["2014", "2018", "2023"],
)
def test_amazon_metadata_of_every_year_gives_the_same_fields(write, record):
    bare = {next(iter(record)): "8", "price": "from 3", "related": {"also": ["007"]}}
    rows, report = converted(f"{write(record | {'title': 'Help!', 'description': 'x'})}\n{write(bare)}\n")
    assert rows == [
        ["item_id:token", "title:token", "categories:token_seq", "brand:token", "price:float"],
        ["007", "Help!", "CDs_&_Vinyl Pop", "EMI", "1299.5"],
        ["8", "", "", "", ""],
    ]
    assert "Left price empty in 1 row with no number, such as 'from 3'." in report.notes


def test_a_brand_far_down_amazon_metadata_is_found():
    bare = "".join(f'{{"asin": "{number}", "categories": [["Pop"]]}}\n' for number in range(1200))
    rows, _ = converted(bare + '{"asin": "last", "brand": "EMI"}\n')
    assert (rows[1], rows[-1]) == (["0", "Pop", ""], ["last", "", "EMI"])


def test_types_follow_the_values_and_the_last_row_of_an_id_counts():
    rows, report = converted(MOVIES)
    assert rows == [
        [
            "item_id:token",
            "title:token",
            "genres:token_seq",
            "release_year:float",
            "zip:token",
            "studio:token",
        ],
        ["1", '"""Toy"" Story"', "Comedy Sci_Fi", "1995", "01234", "A"],
        ["2", "Amélie", "Drama", "", "2", "B"],
    ]
    assert report.dropped == {"repeated": 1}


def test_fields_chooses_and_types_the_attributes():
    rows, _ = converted(MOVIES, fields="releaseYear:token,genres")
    assert rows[0] == ["item_id:token", "release_year:token", "genres:token_seq"]
    with pytest.raises(SettingsError, match="Did you mean 'genres'"):
        converted(MOVIES, fields="genre")


def test_an_atomic_header_keeps_its_types():
    content = "item_id:token\tyear:token\ttags:token_seq\tvector:float_seq\n1\t1995\ta b\t0.5 0.5\n"
    assert converted(content)[0] == [line.split("\t") for line in content.splitlines()]


def test_a_list_of_numbers_keeps_its_repeats():
    rows, _ = converted('{"item_id": 1, "vector": [0.5, 0.5, -1], "tags": [3, 3]}\n')
    assert rows == [["item_id:token", "vector:float_seq", "tags:token_seq"], ["1", "0.5 0.5 -1", "3"]]


def test_full_width_digits_are_a_number():
    assert converted("item_id,price\n1,１２．５\n")[0][1] == ["1", "12.5"]


def test_users_of_a_headerless_file():
    rows, report = converted("1::F::25::0123\n", kind="user", columns="user_id,gender,age,-")
    assert rows == [["user_id:token", "gender:token", "age:float"], ["1", "F", "25"]]
    assert report.written["d"].path.name == "d.user"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item_id\n1\n", "no attributes"),
        ("item_id,note\n1,\n", "no attributes"),
        ("item_id,price\n1,2\nTotal,2\n", "row of totals"),
        ("item_id,Size,size\n1,2,3\n", "two columns called 'size'"),
        ('item_id,price\n1,"1,299"\n', "--decimal"),
    ],
)
def test_an_unusable_table_is_refused(content, message):
    with pytest.raises(DataError, match=message):
        converted(content)


def test_stock_recbole_loads_what_is_written():
    from recbole.config import Config
    from recbole.data import create_dataset

    convert(pd.DataFrame({"user": ['"u"', "a\tb"], "item": [1, 2], "stars": [4.5, 3]}), "d")
    items = pd.DataFrame(
        {"id": [1, 2], "name": ['"Heat', "Up"], "tags": [["a b", "c"], []], "price": [2.5, None]}
    )
    convert(items, "d", kind="item")
    settings = {"data_path": "atomic_data", "load_col": None, "use_gpu": False}
    dataset = create_dataset(Config("BPR", "d", config_dict=settings))
    tokens = {field: list(values[1:]) for field, values in dataset.field2id_token.items()}
    assert tokens == {
        "user_id": ['"u"', "a\tb"],
        "item_id": ["1", "2"],
        "title": ['"Heat', "Up"],
        "tags": ["a_b", "c"],
    }
    assert dataset.inter_feat["rating"].tolist() == [4.5, 3]
