import numpy as np
import pandas as pd
import pytest
from synthetic import clubs, experiment, ndcg, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.settings.models import MODELS

START, DAY = 1.4e9, 86400
CUT = START + 80 * DAY
CASES = [
    (name, objective)
    for name, entry in MODELS.items()
    for objective in entry.objectives
    if entry.kind != "sequential"
]


def timed(n_users=300):
    random = np.random.default_rng(0)
    source, target = (
        rows.assign(timestamp=START + DAY * random.integers(100, size=len(rows))) for rows in clubs(n_users)
    )
    arrives_late = target.user_id.str.endswith("7")
    return source, target.assign(timestamp=target.timestamp.where(~arrives_late, CUT + DAY))


def with_another_future(rows, seed):
    """Later rows move to other users, items and ratings, and some repeat the past or bring new ids."""
    random, past = np.random.default_rng(seed), rows[rows.timestamp < CUT]
    later = rows[rows.timestamp >= CUT]
    later = later.assign(**{field: random.permutation(later[field]) for field in ("item_id", "rating")})
    repeats = past.sample(200, random_state=seed).assign(timestamp=CUT, rating=1)
    strangers = later[:50].assign(user_id="a" + later.user_id[:50], item_id="a" + later.item_id[:50])
    return pd.concat([strangers, past, later[20:], repeats])


@pytest.fixture(scope="module")
def two_futures(tmp_path_factory):
    frames = timed()
    changed = [with_another_future(rows, seed) for seed, rows in enumerate(frames)]
    return [
        write(tmp_path_factory.mktemp("future"), *pair) | {"split_by": "time"} for pair in (frames, changed)
    ]


@pytest.mark.parametrize(("model", "objective"), [*CASES, ("BPR", "ranking")])
def test_no_row_from_the_cut_on_changes_a_test_prediction(two_futures, model, objective):
    answers = []
    for task in two_futures:
        run = experiment(model, **task, objective=objective, test_from=CUT, epochs=2, embedding_size=32)
        schema = run.split.schema
        known = schema.relevant(run.split.final)
        users, items = np.indices((schema.n_users, schema.n_items))[:, 1:, 1:].reshape(2, -1)
        answers.append(run.model.scorer.predict(known, users, items))
    np.testing.assert_array_equal(*answers)


def test_the_test_is_the_one_that_the_manual_defines():
    source, target = timed()
    task = write("data", source, target) | {"split_by": "time", "test_from": "2014-08-01 16:53:20"}
    result = cdr.train("Popularity", **task, test_ratio=0, output_dir=False).result
    past, later = target[target.timestamp < CUT], target[target.timestamp >= CUT]
    later = later[later.user_id.isin(source[source.timestamp < CUT].user_id)]
    cold = later[~later.user_id.isin(past.user_id)]
    best = past.item_id.value_counts().sort_index().sort_values(ascending=False, kind="stable").index[:10]
    lists = pd.DataFrame({"user_id": cold.user_id.unique()}).merge(
        pd.DataFrame({"item_id": best, "rank": range(1, 11)}), how="cross"
    )
    assert result["counts"]["test_rows"] == len(cold)
    assert result["test_result"]["ndcg@10"] == pytest.approx(ndcg(lists, cold), abs=1e-4)
    assert result["groups"]["warm"]["users"] == later.user_id.nunique() - cold.user_id.nunique()


def test_time_is_the_default_for_lists_and_the_saved_model_has_the_last_period():
    source, target = timed()
    release = target[target.timestamp >= CUT + 15 * DAY].assign(item_id="released late")
    run = cdr.train(
        "Trending", source_domain=source, target_domain=pd.concat([target, release]), output_dir=False
    )
    assert run.result["counts"]["split_by"] == "time" and run.result["test_rows_on_new_items"] > 0.1
    assert run.recommender.recommend("stranger", 1).item_id[0] == "released late"


def test_trending_follows_a_fashion_that_popularity_misses():
    source, target = timed(600)
    days = (target.timestamp - START) // DAY
    in_fashion = target.assign(item_id="f" + (days // 35).astype(int).astype(str) + target.item_id.str[-1])
    in_fashion = pd.concat(
        [in_fashion, in_fashion[days < 35].assign(user_id="x" + in_fashion.user_id[days < 35])]
    )
    result = cdr.train("Popularity", source_domain=source, target_domain=in_fashion, output_dir=False).result
    assert result["baselines"]["Trending"]["ndcg@10"] > 0.3 > 3 * result["test_result"]["ndcg@10"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"test_from": "2030-01-01"}, "leaves no rows on one side"),
        ({"test_from": "1/2/2014"}, "must be a date"),
    ],
)
def test_a_cut_that_cannot_be_made_is_refused(two_futures, settings, cause):
    with pytest.raises(cdr.CdrError, match=cause):
        cdr.train("Popularity", **two_futures[0], **settings)


@pytest.mark.parametrize("split_by", ["time", "row", "user"])
def test_the_shuffled_control_answers_the_same_questions(two_futures, split_by):
    task = two_futures[0] | {"split_by": split_by, "objective": "ranking"}
    real, control = (experiment("Popularity", **task, shuffle_histories=on).test for on in (False, True))
    assert real.interactions.digest == control.interactions.digest
    assert real.histories.source.digest != control.histories.source.digest
    results = cdr.run_benchmark(task | {"models": ["CMF"], "embedding_size": 4}, "out", 0)
    assert not results.failures and ("Trending" in set(results.table.model)) == (split_by == "time")
