"""A loaded model answers as it was trained, whatever happens to its files or its process."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from synthetic import clubs, served, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.serving import saved
from recbole_cdr_plugin.serving.snapshot import Snapshot


@pytest.fixture(scope="module")
def ranker(ranking_run):
    return cdr.Recommender(ranking_run.folder)


@pytest.fixture
def history(frames):
    return frames[0].query("user_id == 'u1'").assign(user_id="new")


def test_it_needs_no_file_after_loading(ranking_run, ranker, history):
    model = cdr.Recommender(shutil.copytree(ranking_run.folder, "run"))
    Path("run/model.safetensors").write_bytes(b"")
    assert model.recommend("new", history=history).equals(ranker.recommend("new", history=history))


def test_a_load_during_an_overwrite_is_wholly_old_or_new(task, frames):
    def train(model):
        cdr.train(model, **task, output_dir="run", overwrite=True, tensorboard_dir=False)

    train("Mean")
    writer = threading.Thread(target=lambda: [train(model) for model in ["Bias", "Mean"] * 8])
    writer.start()
    while writer.is_alive():
        model = cdr.Recommender("run")
        is_flat = model.predict(frames[1][:5]).prediction.nunique() == 1
        assert is_flat == (model.settings["model"] == "Mean")


def test_saved_arrays_are_read_as_safetensors_reads_them():
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind) for kind in "?bBhHiIlLefd"}
    arrays |= {"scalar": np.array(1.5), "empty": np.zeros((0, 4), np.float32)}
    saved.save(Snapshot({}, arrays), Path("run"))
    found, expected = saved.load_snapshot(Path("run")).arrays, load_file("run/model.safetensors")
    assert found.keys() == expected.keys() == arrays.keys()
    for name in arrays:
        np.testing.assert_array_equal(found[name], expected[name], strict=True)


def test_it_goes_to_a_process_pool(ranker, history):
    wanted = ranker.recommend("new", history=history)
    assert pickle.loads(pickle.dumps(ranker)).recommend("new", history=history).equals(wanted)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_answers_with_several_threads():
    source, target = clubs(3000, n_items=8000, per_user=10)
    cdr.train("EMCDR", **write("data", source, target), objective="ranking", output_dir="run")
    source[:10].assign(user_id="new").to_csv("history.csv", index=False)
    script = """
import os, signal, recbole_cdr_plugin as cdr
model = cdr.Recommender("run")
model.recommend("new", history="history.csv")
if not os.fork():
    signal.alarm(30)
    os._exit(len(cdr.Recommender("run").recommend("new", history="history.csv")))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 10
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)


def test_ratings_on_another_scale_are_refused(rating_run, frames):
    model, (source, target) = cdr.Recommender(rating_run.folder), frames
    for factor in 2, 0.2, -1:
        for name, rows in ("history", source), ("target_history", target):
            with pytest.raises(cdr.CdrError, match=r"from 0\.5 to 5\. Put them on that scale"):
                model.predict(target, **{name: rows.assign(rating=rows.rating * factor)})


def test_counts_have_no_top():
    source, target = (rows.assign(rating=np.random.default_rng(0).zipf(2, len(rows))) for rows in clubs())
    history = source[:3].assign(user_id="new", rating=1e6)
    assert (
        len(served(source, target, model="EMCDR", objective="ranking").recommend("new", history=history))
        == 10
    )


def test_times_on_another_clock_are_refused(ranker, history):
    with pytest.raises(cdr.CdrError, match="times that are dates"):
        ranker.recommend("new", history=history.assign(timestamp=range(len(history))))


def test_a_history_of_a_user_in_another_spelling_is_refused(ranker, history):
    with pytest.raises(cdr.CdrError, match="Spell them alike"):
        ranker.recommend("NEW", history=history)


def test_one_persons_export_needs_no_user_column(ranker, history):
    export = history.drop(columns="user_id")
    assert ranker.recommend("new", history=export).equals(ranker.recommend("new", history=history))
    with pytest.raises(cdr.CdrError, match="user column"):
        ranker.recommend(["new", "other"], history=export)


def test_filters_with_a_user_column_are_each_users_own(ranker):
    best = ranker.recommend("a", 5).item_id.tolist()
    own = pd.DataFrame({"user_id": ["a", "a", "b"], "item_id": [best[3], best[0], best[1]]})
    assert ranker.recommend(["a", "b"], 2, excluded=own).item_id.tolist() == [best[n] for n in (1, 2, 0, 2)]
    allowed = ranker.recommend(["a", "b", "c"], 2, allowed=own)
    assert allowed.item_id.tolist() == [best[n] for n in (0, 3, 1)] and allowed["rank"].tolist() == [1, 2, 1]


def test_nothing_allowed_gives_no_rows(ranker):
    for nothing in [], pd.DataFrame({"item_id": []}), ["unknown"]:
        assert ranker.recommend("u1", allowed=nothing).empty


def test_text_is_one_id_unless_it_names_a_file(ranker):
    assert ranker.recommend("u1").equals(ranker.recommend(["u1"]))
    Path("who").write_text("user_id\nu1\n")
    assert ranker.recommend("who").equals(ranker.recommend(["u1"]))
    with pytest.raises(cdr.CdrError, match="does not exist"):
        ranker.recommend("absent.csv")


def test_lists_have_titles_which_stay_text():
    source, target = clubs(40)
    items = target[["item_id"]].drop_duplicates()
    cdr.convert(items.assign(title="=" + items.item_id), "films", "data", kind="item")
    cdr.train("Popularity", **write("data", source, target), output_dir="run")
    lists = cdr.Recommender("run").recommend("u1")
    assert lists.title.equals("=" + lists.item_id)
    assert main(["recommend", "run", "--user=u1", "--output=lists.csv"]) == 0
    assert pd.read_csv("lists.csv").title.equals("'=" + lists.item_id)


def test_an_output_is_what_its_name_says(ranking_run, ranker):
    readers = {"tsv": pd.read_table, "json": pd.read_json, "parquet": pd.read_parquet, "txt": pd.read_csv}
    asking = ["recommend", str(ranking_run.folder), "--user=u1"]
    for suffix, read in readers.items():
        assert main([*asking, f"--output=lists.{suffix}"]) == 0
        assert read(f"lists.{suffix}").item_id.equals(ranker.recommend("u1").item_id)
    for suffix in "xlsx", "csv.gz":
        assert main([*asking, f"--output=lists.{suffix}"]) == 1 and not Path(f"lists.{suffix}").exists()


def test_a_name_that_the_output_cannot_spell_does_not_crash(frames):
    frames[0].to_csv("books.csv", index=False)
    command = [sys.executable, "-m", "recbole_cdr_plugin", "convert", "books.csv", "--domain=图书"]
    printed = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert printed.returncode == 0 and b"Wrote" in printed.stdout


def test_a_model_whose_code_is_not_named_warms_up_for_its_known_users(ranking_run):
    model = cdr.Recommender(ranking_run.folder)
    model.settings["model"] = "elsewhere:Bridge"
    model.warm_up()
    assert model.recommend("u1").equals(ranking_run.recommender.recommend("u1"))
