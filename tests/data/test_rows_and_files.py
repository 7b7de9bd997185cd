"""Splits by row and by given files, and sampled negatives."""

import numpy as np
import pytest
from recbole.config import Config
from recbole.data import create_dataset
from synthetic import clubs, experiment, ndcg, planted, write

import recbole_cdr_plugin as cdr


@pytest.mark.parametrize(
    "split",
    [{"RS": [8, 1, 1]}, {"RS": [0.5, 0.3, 0.2]}, {"LS": "valid_and_test"}, {"LS": "test_only"}],
    ids=str,
)
def test_rows_in_time_order_are_split_as_recbole_splits_them(split):
    source, target = planted(80, 30, 12)
    target["timestamp"] = target.timestamp.rank() + 10_000_000  # RecBole holds times as float32
    task = write("data", source, target.sample(frac=0.4, random_state=0)) | {"split_by": "row"}
    eval_args = {"split": split, "order": "TO", "group_by": "user"}
    ours = experiment("Popularity", **task, eval_args=eval_args).split
    fields = {"inter": ["user_id", "item_id", "timestamp"]}
    config = Config(
        "BPR", "films", config_dict={"data_path": "data", "eval_args": eval_args, "load_col": fields}
    )
    train, _, test = create_dataset(config).build()
    rows = ours.test.by_user_number(ours.schema.n_users, ours.schema.n_items)
    for own, theirs in (ours.final.target, train), (rows, test):
        ids = [theirs.id2token(field, theirs.inter_feat[field].numpy()) for field in ("user_id", "item_id")]
        assert set(
            zip(ours.schema.users.tokens[own.users], ours.schema.target.items.tokens[own.items])
        ) == set(zip(*ids))


@pytest.fixture
def given():
    """Each user's first row is for the test and the second for validation."""
    source, target = clubs()
    place = target.groupby("user_id").cumcount()
    files = {"test_file": target[place == 0], "valid_file": target[place == 1]}
    return {"source_domain": source, "target_domain": target[place > 1], "objective": "ranking", **files}


def test_validation_rows_join_no_model_and_no_test_list(given):
    run = cdr.train("Popularity", **given, output_dir=False)
    lists = run.recommender.recommend(given["test_file"])
    assert lists.merge(given["valid_file"][["user_id", "item_id"]]).empty
    wanted = pytest.approx(ndcg(lists, given["test_file"]), abs=1e-4)
    assert run.result["test_result"]["ndcg@10"] == wanted
    alone = cdr.train("Popularity", **given | {"valid_file": None}, output_dir=False)
    assert alone.recommender.recommend("new").equals(run.recommender.recommend("new"))


def test_a_test_file_with_training_rows_is_refused(given):
    with pytest.raises(cdr.CdrError, match="3 rows of test_file are training rows"):
        cdr.train("Popularity", **given | {"test_file": given["target_domain"][:3]})


@pytest.mark.parametrize("mode", ["uni20", "pop20"])
def test_sampled_negatives_give_the_hit_rate_that_their_odds_imply(given, mode):
    from scipy.stats import binom

    run = cdr.train(
        "CMF", **given, eval_args={"mode": mode}, average_over="row", topk=1, metrics="Hit", output_dir=False
    )
    lists = run.recommender.recommend(given["test_file"], 60)
    counts = given["target_domain"].item_id.value_counts()
    lists["odds"] = lists.item_id.map(counts) if mode == "pop20" else 1
    ahead = lists.groupby("user_id").odds.cumsum() - lists.odds
    lists["beaten"] = ahead / (lists.groupby("user_id").odds.transform("sum") - lists.odds)
    chances = binom.pmf(0, 20, lists.merge(given["test_file"]).beaten)
    assert run.result["test_result"]["hit@1"] == pytest.approx(chances.mean(), abs=0.06)


def test_the_median_lowers_the_absolute_error_of_skewed_ratings():
    source, target = (rows.assign(rating=np.minimum(np.ceil(rows.rating + 1.5), 5)) for rows in planted())
    mean, median = (
        cdr.train(source_domain=source, target_domain=target, point_estimate=kind, output_dir=False)
        for kind in ("mean", "median")
    )
    assert median.result["test_result"]["mae"] < 0.95 * mean.result["test_result"]["mae"]
    assert median.recommender.predict(target[:200]).prediction.isin(target.rating).all()
