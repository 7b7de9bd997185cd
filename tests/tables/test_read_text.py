"""Delimited and JSON files as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.tables import formats
from recbole_cdr_plugin.tables.options import ReadOptions
from recbole_cdr_plugin.tables.reader import read_table

HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "007,Zoë,4.5,1580428800\nNA,7,3,1580515200\n"
CLEAN = HEADER + BODY
ROWS = [("007", "Zoë", 4.5, 1580428800.0), ("NA", "7", 3.0, 1580515200.0)]
RECORDS = [dict(zip(("reviewerID", "asin", "overall", "unixReviewTime"), row)) for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def read(content, required=(USER, ITEM), optional=(RATING, TIME), name="f.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(zip(*read_table(name, required, optional, ReadOptions(**options)).to_pydict().values()))


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16 with its mark": CLEAN.encode("utf-16"),
    "UTF-16 big-endian, gzipped": gzip.compress(("\ufeff" + CLEAN).encode("utf-16-be")),
    "UTF-32 with its mark": CLEAN.encode("utf-32"),
    "JSON in UTF-16": JSON_LINES.encode("utf-16"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "title padded with commas": "Ratings,,,\n,,,\n" + CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "gzip under any name": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal comma": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "space after separators": CLEAN.replace("Zoë", '"Zoë"').replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "header words": " User ID ,Movie-Id,STARS,Time\n" + BODY,
    "atomic header": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "other columns": ',y,note,ts,iid,uid\n0,4.5,"a,\nb",1580428800,Zoë,007\n1,3,,1580515200,7,NA\n',
    "a long note": HEADER.replace("\n", ",note\n") + BODY.replace("\n", ',"' + "long\n" * 30_000 + '"\n'),
    "blank rows": CLEAN.replace("\nNA", "\n\n,,,\n  \n,\nNA") + ",,,,,\n\n",
    "title": "Ratings by user, 2020\nUser:,me\n\n" + CLEAN,
    "separator after each row": HEADER + BODY.replace("\n", ",\n"),
    "header again": CLEAN.replace("\nNA", "\n" + HEADER + "NA"),
    "MovieLens .dat": BODY.replace(",", "::"),
    "JSON Lines": JSON_LINES,
    "JSON with blank lines": JSON_LINES.replace("\n", "\n\n"),
    "JSON whose types change": JSON_LINES.replace('"7"', "7").replace("3.0", '"3"'),
    "JSON array": json.dumps(RECORDS, indent=2),
    "Python literals": "\n".join(map(repr, RECORDS)),
}


@pytest.fixture(params=[formats.BLOCK_CHARACTERS, 200], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_as_the_clean_file(form):
    assert read(SAVED_FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            BODY,
            "--columns=user_id,item_id,rating,timestamp or --columns=item_id,",
            {"columns": HEADER.strip()},
        ),
        (BODY.replace(",", ";").replace(".", ","), "--columns", {"columns": ["user", "item", "y", "time"]}),
        (CLEAN.replace("user_id", "Kunde"), "no user column .* --user_column", {"user_column": "kunde"}),
        ("a,b,y,ts\n" + BODY, "--user_column", {"user_column": "a", "item_column": "b"}),
        (CLEAN.replace(",", "~"), "--separator", {"separator": "~"}),
        (CLEAN.replace(",", "→"), "--separator", {"separator": "→"}),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN + "x,y,good,1\nx,y\n", "line [45]: .*--bad_rows=skip", {"bad_rows": "skip"}),
        (CLEAN.replace("4.5", '"4,500"'), "line 2: .*'4,500'.*--decimal", {"decimal": "comma"}),
        (
            "uid,customer_id,item_id,y,ts\nx," + BODY.replace("\nNA", "\nx,NA"),
            "several columns .* 'uid', 'customer_id'",
            {"user_column": "customer_id"},
        ),
        (
            CLEAN.replace("\n", ',"so good\n').replace('"so good', "note", 1),
            "line 2: .*--quotes=text",
            {"quotes": "text"},
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(content, message, options):
    with pytest.raises(DataError, match=message):
        read(content)
    assert read(content, **options) == ROWS


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("u,i,good,1,", "the rating 'good' is no number"),
        ("u,i,inf,1,", "the rating 'inf' is no number"),
        ("u,i,,1,", "the rating is missing"),
        (" ,i,4,1,", "the user is missing"),
        ("u,i,4,soon,", "the time 'soon' is no"),
        ("u,i,4,5,1,x", "'u,i,4,5,1,x' has 6 cells, not 5"),
        ("u,4,1", "'u,4,1' has 3 cells, not 5"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(row, problem, any_block_size):
    good = "u,i,4,1,\n" * 60
    note = "\n".join(["long"] * 50)
    content = f'Title\n\n{HEADER.strip()},note\n{good}\nu,i,4,1,"{note}"\n{good}{row}\n{good}'
    line = content.splitlines().index(row) + 1
    with pytest.raises(DataError, match=f"f.csv, line {line}: {problem}"):
        read(content)
    assert len(read(content, bad_rows="skip")) == 181


@pytest.mark.parametrize("line", ['{"asin": "cut', '{"asin": "i"}', '{"other": 1}', "[1]"])
def test_a_bad_json_line_is_reported_with_its_line(line, any_block_size):
    with pytest.raises(DataError, match="line 22: "):
        read(JSON_LINES * 10 + "\n" + line + "\n" + JSON_LINES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "cut short"),
        (gzip.compress(CLEAN.encode())[:-8] + b"\0" * 8, "damaged"),
        (b"PK\x03\x04 no workbook", "unpack it"),
        (b"PAR1\x15 no table", "damaged"),
        (json.dumps(RECORDS[0], indent=2), "one whole object on each line"),
        (JSON_LINES.replace("007", r"\ud800"), "line 1: .*hex escape"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,  # gzip's hold the time of day
)
def test_a_broken_file_is_refused_with_its_cause(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_path_that_is_no_file_is_refused():
    with pytest.raises(DataError, match="does not exist"):
        read_table("absent.csv", [USER])
    with pytest.raises(DataError, match="cannot be read"):
        read_table(".", [USER])


def test_columns_may_not_contradict_a_header():
    assert read(CLEAN, columns="user_id,item_id") == ROWS
    with pytest.raises(DataError, match="contradicts"):
        read(CLEAN, columns="item_id,user_id")


def test_columns_can_be_skipped_swapped_and_switched_off():
    assert read(BODY, columns="item_id,user_id,-,timestamp")[0] == ("Zoë", "007", 1580428800.0)
    assert read(CLEAN, rating_column="none", time_column="none") == [row[:2] for row in ROWS]
    with pytest.raises(DataError, match="no column 'starz'"):
        read(CLEAN, rating_column="starz")
    with pytest.raises(SettingsError, match="both the user and the item"):
        read(CLEAN, user_column="item_id")


@pytest.mark.parametrize("above", ["", "user_id\n", "ID\n", "Mailing list\n\nUser ID\n", "# By me\nuid\n"])
def test_a_list_of_ids_needs_no_header(above):
    assert read(above + "007\n\nuser\na b\n007\n", [USER], ()) == [("007",), ("user",), ("a b",), ("007",)]


def test_a_mark_inside_cells_is_not_taken_for_the_separator():
    assert read("u,i,a|b|c\nv,j,a|b\nw,k,a|b|c\n", columns="user,item") == [
        ("u", "i"),
        ("v", "j"),
        ("w", "k"),
    ]
    with pytest.raises(DataError, match="--separator=tab"):
        read("auth|1\nauth|2\n", [USER], ())
    assert read("auth|1\nauth|2\n", [USER], (), separator="tab") == [("auth|1",), ("auth|2",)]


def test_a_list_of_items_is_not_taken_for_users():
    with pytest.raises(DataError, match="no user column"):
        read("item_id\n1\n", [USER], ())


@pytest.mark.parametrize("content", [HEADER, HEADER.strip()])
def test_a_header_alone_gives_an_empty_table(content):
    Path("f.csv").write_text(content)
    table = read_table("f.csv", [USER, ITEM], [RATING])
    assert (len(table), [str(kind) for kind in table.schema.types]) == (0, ["string", "string", "double"])


def test_spaces_around_an_id_are_kept_and_pointed_out(caplog):
    padded = CLEAN.replace("007", " 007 ")
    assert read(padded)[0][0] == " 007 "
    assert "--id_spaces=trim" in caplog.text
    assert read(padded, id_spaces="trim") == ROWS


@pytest.mark.parametrize(
    "options", [{"decimal": "dot"}, {"encoding": "klingon"}, {"encoding": "hex"}, {"separator": ""}]
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(SettingsError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


IDS = st.text(
    st.one_of(
        st.sampled_from("\"',;\t|: \n\ufeff\\{0"), st.characters(codec="utf-8", exclude_characters="\r\0")
    ),
    min_size=1,
    max_size=6,
).filter(str.strip)


@settings(max_examples=150)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_id_comes_back_unchanged(pairs, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([(USER, ITEM), *pairs])
    assert read(content.getvalue()) == pairs
    assert read("".join(json.dumps({USER: user, ITEM: item}) + "\n" for user, item in pairs)) == pairs
