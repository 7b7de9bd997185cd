"""Ratings and events into `.inter` files."""

import errno
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_cdr_plugin.converters import gathering, writer
from recbole_cdr_plugin.converters.convert import convert
from recbole_cdr_plugin.converters.demo import write_demo_domains
from recbole_cdr_plugin.core.atomic import ITEM, RATING, TIME, USER, atomic_path
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.tables import typed
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header

OUTPUT = atomic_path("atomic_data", "d")
HEADER = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
REVIEW = {
    "reviewerID": "A1",
    "asin": "007",
    "reviewText": 'a, "b"\tc',
    "overall": 4.5,
    "reviewTime": "05 2, 2014",
}
SPLIT = "user_id,item_id,rating,domain\nu,1,5,book\nu,1,2,film\nv,2,3,book\n"


def saved(content, name="f.csv"):
    Path(name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return name


def rows_of(domain="d"):
    return list(zip(*read_atomic(atomic_path("atomic_data", domain)).to_pydict().values()))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("reviews_5.json.gz", json.dumps(REVIEW | {"unixReviewTime": 1400630400}), {}),
        (
            "2023.jsonl",
            '{"rating": 4.5, "asin": "red", "parent_asin": "007", "user_id": "A1", '
            '"timestamp": 1400630400000}',
            {},
        ),
        ("2023.csv.gz", "user_id,parent_asin,rating,timestamp\nA1,007,4.5,1400630400000\n", {}),
        ("2014.csv", "A1,007,4.5,1400630400\r\n", {"columns": "user_id,item_id,rating,timestamp"}),
        ("2018.csv", "007,A1,4.5,1400630400\r\n", {"columns": "item_id,user_id,rating,timestamp"}),
        ("u.data", "A1\t007\t4.5\t1400630400\n", {}),
        ("ratings.dat", "A1::007::4.5::1400630400\n", {}),
        ("ratings.csv", "userId,movieId,rating,timestamp\nA1,007,4.5,1400630400\n", {}),
        ("douban.dat", "user_id\tbook_id\trating\tcomment\ttime\nA1\t007\t4.5\t好\t2014-05-21\n", {}),
    ],
)
def test_published_formats_give_one_atomic_file(name, content, options):
    convert(saved(content, name), "d", **options)
    assert OUTPUT.read_text() == HEADER + "A1\t007\t4.5\t1400630400\n"


def test_ids_are_text_and_times_keep_milliseconds():
    report = convert(saved("uid,iid,y,time\n007,i,0.5,1547589356557\n7,i,1,2\nNA,i,2,3\n"), "d")
    assert rows_of() == [("007", "i", 0.5, 1547589356.557), ("7", "i", 1, 2), ("NA", "i", 2, 3)]
    assert "Stock RecBole's own reader takes 1 user id for missing (NA)" in str(report)


def test_the_report_accounts_for_every_row():
    content = "user,item,y,note\nu,i,1,\nu,i,2,\n,,,\nu,j,?,\nv,i,3,\nw,k,4,\n"
    report = convert(saved(content), "d", k_core="1,2", bad_rows="skip")
    assert str(report).splitlines() == [
        "f.csv: read 6 rows (user_id from 'user', item_id from 'item', rating from 'y').",
        "Dropped 1 row: blank.",
        "Dropped 1 row: bad, under --bad_rows=skip.",
        "Dropped 1 row: repeated (the latest counts).",
        "Dropped 1 row: of users or items below --k_core.",
        "Columns not used: 'note'.",
        "No time was read. If one of those is the time, give --time_column=NAME.",
        "Skipped line 5: the rating '?' is no number.",
        f"Wrote {OUTPUT}: 2 rows, 2 users, 1 item, ratings from 2 to 3.",
    ]


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("k_core", [None, 4])
def test_repeats_and_k_core_agree_with_pandas(has_times, k_core, monkeypatch):
    for module, size in (
        (gathering, "LEAST_ROWS_PER_FOLD"),
        (typed, "BATCH_ROWS"),
        (writer, "ROWS_PER_WRITE"),
    ):
        monkeypatch.setattr(module, size, 70)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.random((900, 2)) ** 3 * 120).astype(int).astype(str), columns=[USER, ITEM])
    frame[RATING] = rng.random(900)
    if has_times:
        frame[TIME] = rng.integers(0, 4, 900)
    expected = frame.drop_duplicates([USER, ITEM, *[TIME] * has_times], keep="last")
    repeated = len(frame) - len(expected)
    for field, other in [(USER, ITEM), (ITEM, USER)] * 20:
        expected = expected[expected.groupby(field)[other].transform("nunique") >= (k_core or 1)]
    report = convert(frame, "d", k_core=k_core)
    assert rows_of() == list(expected.itertuples(index=False, name=None))
    assert (report.dropped["repeated"], report.written["d"].users) == (repeated, expected[USER].nunique())


def test_a_log_with_no_rating_gets_no_rating_column():
    convert(saved("visitorid,itemid,event\nu,i,view\n"), "d")
    assert OUTPUT.read_text() == "user_id:token\titem_id:token\nu\ti\n"


def test_a_domain_column_splits_the_file():
    convert(saved(SPLIT))
    assert (rows_of("book"), rows_of("film")) == ([("u", "1", 5), ("v", "2", 3)], [("u", "1", 2)])


def test_one_domain_of_many_must_be_asked_for():
    with pytest.raises(DataError, match="--domain_column"):
        convert(saved(SPLIT), "film")
    report = convert("f.csv", "film", domain_column="domain")
    assert (list(report.written), report.dropped["other_domain"]) == (["film"], 2)
    assert convert("f.csv", "d", domain_column="none").dropped["repeated"] == 1


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "..", ".", "C:", "x" * 300])
def test_a_domain_is_a_plain_folder_name(name):
    with pytest.raises(SettingsError, match="no plain folder name"):
        convert(saved(SPLIT), name)
    with pytest.raises(SettingsError, match="no plain folder name"):
        convert(saved(SPLIT.replace("film", name)))
    assert not Path("atomic_data").exists()


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("user_id,item_id\nu,i\n", {}, "--domain=NAME"),
        ("user_id,item_id\n", {"domain": "d"}, "no usable rows"),
        ("item_id,title\n1,Heat\n", {"domain": "d"}, "--kind=item"),
        (SPLIT.replace("film", "Book"), {}, "'book' and 'Book'"),
        (SPLIT, {"k_core": 9}, "leaves no rows"),
        (SPLIT, {"k_core": "many"}, "whole number"),
        (SPLIT, {"kcore": 2}, "Did you mean 'k_core'"),
        (SPLIT, {"fields": "title"}, "does not apply"),
        (SPLIT, {"data_path": "f.csv"}, "cannot be written"),
    ],
)
def test_a_wrong_request_is_refused_and_writes_nothing(content, arguments, message):
    with pytest.raises((DataError, SettingsError), match=message):
        convert(saved(content), **arguments)
    assert not Path("atomic_data").exists()


def test_a_full_disk_leaves_every_domain_as_it_was(monkeypatch):
    convert(saved(SPLIT))
    before = {path: path.read_bytes() for path in Path("atomic_data").glob("*/*")}
    write = writer._write

    def fill_up(file, content):
        write(file, content)
        if "film" in file.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(writer, "_write", fill_up)
    with pytest.raises(DataError, match="No space left"):
        convert(saved(SPLIT.replace("u,", "w,")))
    assert {path: path.read_bytes() for path in Path("atomic_data").glob("*/*")} == before


def test_a_source_is_never_overwritten():
    convert(saved("user_id,item_id\nu,i\n"), "d")
    with pytest.raises(DataError, match="its own source"):
        convert(OUTPUT, "d")


@pytest.mark.parametrize("unfit", ["a\nb", "a\rb", "a\0", "[PAD]"])
def test_an_id_that_atomic_files_cannot_hold_is_refused_by_name(unfit):
    with pytest.raises(DataError) as refusal:
        convert(pd.DataFrame({USER: ["u"], ITEM: [unfit]}), "d")
    assert f"item id {unfit!r}" in str(refusal.value)


IDS = st.text(
    st.one_of(
        st.sampled_from("\"',\t \\0\ufeff\x85"), st.characters(codec="utf-8", exclude_characters="\n\r\0")
    ),
    min_size=1,
    max_size=6,
).filter(lambda text: text.strip() and text not in (*writer.MISSING_WORDS, "[PAD]"))


@settings(max_examples=100)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=5, unique=True))
def test_any_id_reaches_both_readers_unchanged(pairs):
    pd.DataFrame(pairs, columns=[USER, ITEM]).to_csv("f.csv", index=False)
    convert("f.csv", "d")
    as_recbole_reads = pd.read_csv(OUTPUT, delimiter="\t", dtype=str, engine="python")
    assert rows_of() == list(as_recbole_reads.itertuples(index=False, name=None)) == pairs


def test_the_missing_words_are_those_of_pandas():
    assert {"", *writer.MISSING_WORDS} == pd._libs.parsers.STR_NA_VALUES


def test_the_demo_splits_movielens_by_genre():
    assert write_demo_domains("atomic_data") == ("ml_other", "ml_drama")
    assert (len(rows_of("ml_other")), len(rows_of("ml_drama"))) == (60_105, 39_895)
    movies = atomic_path("atomic_data", "ml_drama", "item")
    assert list(read_header(movies)) == [ITEM, "title", "year", "genres"]
    assert all("Drama" in genres.split() for genres in read_atomic(movies)["genres"].to_pylist())


def test_converting_imports_neither_torch_nor_recbole():
    script = (
        "import sys; from recbole_cdr_plugin.converters import options; assert 'pyarrow' not in sys.modules;"
        "from recbole_cdr_plugin.converters import convert, demo, download;"
        "print({'torch', 'recbole', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("times", [[-5, 9_999_999_999], [3, 10_000_000_000], [3, 0.5]])
def test_whole_numbers_are_written_as_floats_would_be(times):
    convert(pd.DataFrame({USER: ["u", "v"], ITEM: "i", TIME: times}), "d")
    written = [line.split("\t")[-1] for line in OUTPUT.read_text().splitlines()[1:]]
    assert written == pa.array(times, pa.float64()).cast(pa.string()).to_pylist()
