"""RecBole-CDR's config files, markets that share only items, and several targets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recbole.config import Config
from recbole.data import create_dataset
from synthetic import clubs, experiment, ndcg, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main

SETUP = """
state: INFO
field_separator: "\\t"
source_domain:
  dataset: books
  data_path: here/
  USER_ID_FIELD: reader
  ITEM_ID_FIELD: isbn
  RATING_FIELD: stars
  NEG_PREFIX: neg_
  load_col: {inter: [reader, isbn, stars]}
  user_inter_num_interval: "[2,6)"
  item_inter_num_interval: "(20,inf)"
  val_interval: {stars: "[1,1];(2,inf)"}
  drop_filter_field: True
target_domain:
  dataset: films
  data_path: there/
  user_inter_num_interval: "[3,inf)"
train_epochs: ["BOTH:2"]
neg_sampling: {uniform: 2}
learner: adam
weight_decay: 0.0
eval_args: {split: {RS: [8, 1, 1]}, split_valid: {RS: [0.8, 0.2]}, group_by: user, order: RO, mode: full}
valid_metric: MRR@10
"""


def write_atomic(path, frame, header):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, sep="\t", index=False, header=header.split())


@pytest.fixture
def setup():
    source, target = clubs()
    write_atomic("here/books/books.inter", source, "reader:token isbn:token stars:float")
    write_atomic("there/films/films.inter", target, "user_id:token item_id:token rating:float")
    Path("theirs.yaml").write_text(SETUP)
    return source, target


def test_its_file_runs_and_keeps_the_rows_that_recbole_keeps(setup):
    assert main(["train", "--model=CLFM", "--config_files=theirs.yaml", "--output_dir=run"]) == 0
    result = json.loads(Path("run/result.json").read_text())
    settings, counts = result["settings"], result["counts"]
    assert (settings["epochs"], settings["neg_sampling"], counts["split_by"]) == (2, {"uniform": 2}, "row")
    usual = {"item_inter_num_interval": "[5,inf)", "val_interval": {"rating": "[3,inf)"}}
    usual["load_col"] = {"inter": ["user_id", "item_id", "rating"]}
    for ours in counts["sources"][0], counts["target"]:
        given = usual | settings["domain_settings"][ours["name"]]
        theirs = create_dataset(Config("BPR", ours["name"], config_dict=given))
        assert (ours["rows"], ours["users"]) == (len(theirs), theirs.user_num - 1)
    assert len(cdr.Recommender("run").recommend("u1")) == 10


def test_it_runs_through_recboles_entry_point_and_in_a_grid(setup):
    from recbole.quick_start import run_recbole

    ours = cdr.train("CMF", "theirs.yaml", output_dir=False).result
    assert {"train_epochs", "eval_args.split_valid"} <= set(ours["unused_settings"])
    assert (
        run_recbole("CMF", config_file_list=["theirs.yaml"], saved=False)["test_result"]
        == ours["test_result"]
    )
    table = cdr.run_benchmark({"tasks": ["theirs.yaml"], "models": ["CMF"], "control": False}, "out", 0).table
    assert table["ndcg@10"][0] == ours["test_result"]["ndcg@10"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"weight_decay": 0.1}, "reg_weight"),
        ({"train_epochs": ["SOURCE:3", "TARGET:3"]}, '"BOTH:100"'),
        ({"target_val_interval": {"rating": "[3,"}}, "no interval"),
        ({"target_user_inter_num_interval": "[500,inf)"}, "No row of .* passes its filters"),
        ({"target_domain": {"dataset": "films", "benchmark_filename": ["a"]}}, "valid_file and test_file"),
        ({"target_domain": {"dataset": "films", "colour": 1}}, "key of target_domain"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_replacement(setup, settings, cause):
    with pytest.raises(cdr.CdrError, match=cause):
        cdr.train("CoNet", "theirs.yaml", **settings)


@pytest.mark.parametrize("rename", [lambda user: f"reader {user}", lambda user: f"u{int(user[1:]) ^ 1}"])
def test_a_link_file_says_who_is_who(setup, rename):
    source = setup[0]
    links = pd.DataFrame({"theirs": source.user_id.unique()}).assign(own=lambda rows: rows.theirs.map(rename))
    before = cdr.train("CMF", "theirs.yaml", output_dir=False).result
    write_atomic(
        "here/books/books.inter",
        source.assign(user_id=source.user_id.map(rename)),
        "reader:token isbn:token stars:float",
    )
    write_atomic("users.link", links, "user_id:token reader:token")
    settings = {"user_link_file_path": "users.link", "output_dir": False}
    assert cdr.train("CMF", "theirs.yaml", **settings).result["test_result"] == before["test_result"]
    write_atomic("users.link", links[:100], "user_id:token reader:token")
    assert 0 < cdr.train("CMF", "theirs.yaml", **settings).result["counts"]["shared_users"] <= 100


def markets(ids="p{}".format, n_items=240):
    """One catalogue in 24 clubs. The small market has too few users to show which items go together."""
    random = np.random.default_rng(0)
    club_of, fame = random.permutation(n_items) % 24, random.normal(size=n_items)

    def market(prefix, n_users):
        chance = (
            6 * (club_of == np.arange(n_users)[:, None] % 24) + fame + random.gumbel(size=(n_users, n_items))
        )
        items = np.argsort(-chance, axis=1)[:, :6].ravel()
        users = [f"{prefix}{user}" for user in np.repeat(np.arange(n_users), 6)]
        return pd.DataFrame({"user_id": users, "item_id": list(map(ids, items))})

    return market("large", 1200), market("small", 96)


@pytest.mark.parametrize("model", ["CMF", "ALS", "CrossRank"])
def test_a_large_market_improves_a_small_ones_lists(model):
    large, small = markets()
    is_test = small.index % 6 < 2
    unrelated = large.assign(item_id=np.random.default_rng(0).permutation(large.item_id))
    figures = []
    for source in large, unrelated:
        task = {"source_domain": source, "target_domain": small[~is_test], "objective": "ranking"}
        run = cdr.train(model, **task, test_ratio=0, output_dir=False)
        figures.append(ndcg(run.recommender.recommend(small), small[is_test]))
    assert figures[0] > 1.15 * figures[1]


def test_running_numbers_are_one_catalogue_only_if_the_rows_say_so():
    large, small = markets(str)
    task = {"source_domain": large, "objective": "ranking", "output_dir": False}
    bigger = pd.concat([small, large[:3000].assign(user_id="other " + large.user_id[:3000])])
    assert cdr.train("CMF", **task, target_domain=bigger).result["counts"]["split_by"] == "row"
    renumbered = bigger.assign(item_id=(bigger.item_id.astype(int) * 7 % 240).astype(str))
    with pytest.raises(cdr.CdrError, match=r"share no users.*--same_items"):
        cdr.train("CMF", **task, target_domain=renumbered)
    with pytest.raises(cdr.CdrError, match="EMCDR needs shared users"):
        cdr.train("EMCDR", **task, target_domain=bigger)


def test_each_target_and_the_reverse_get_the_run_that_they_would_get_alone():
    source, target = clubs(120)
    task = write("data", source, target) | {"objective": "ranking"}
    cdr.convert(clubs(120, seed=1)[1], "music", "data")
    words = [f"--{key}={value}" for key, value in (task | {"target_domain": "films,music"}).items()]
    assert main(["train", "--model=CMF", *words, "--reverse", "--output_dir=runs"]) == 0
    directions = [("books", "films"), ("books", "music"), (["films", "music"], "books")]
    for name, (sources, target) in zip(
        ["books-to-films", "books-to-music", "films+music-to-books"], directions
    ):
        alone = experiment("CMF", **task | {"source_domain": sources, "target_domain": target}).result
        assert json.loads(Path(f"runs/{name}/result.json").read_text())["test_result"] == alone["test_result"]
        assert len(cdr.Recommender(f"runs/{name}").recommend("u1")) == 10
    with pytest.raises(cdr.CdrError, match="`cdr train` alone"):
        cdr.run_benchmark(task | {"models": ["CMF"], "reverse": True})
