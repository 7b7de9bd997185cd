import numpy as np
import pandas as pd
import pytest
from synthetic import briefly, experiment, planted, vectors, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.runs.outputs import tested_rows as rows_tested
from recbole_cdr_plugin.settings.models import MODELS

CROSS = [name for name, entry in MODELS.items() if entry.kind in ("bridge", "factors") and entry.needs_source]
BASES = ["MF", "GMF", "DNN", "FM"]
SHARED = {}


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("model", CROSS)
def test_tuned_models_carry_the_planted_taste_across(described, model, base):
    rated = experiment(model, SHARED, **described, base_model=base, epochs=2).result
    assert rated["test_result"]["rmse"] < 0.92 * rated["baselines"]["Bias"]["rmse"]
    ranked = experiment(
        model, SHARED, **described, base_model=base, epochs=2, objective="ranking", embedding_size=3
    ).result
    assert ranked["test_result"]["ndcg@10"] > 1.05 * ranked["baselines"]["Popularity"]["ndcg@10"]


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("model", [*CROSS, "TGT"])
def test_paper_recipe_learns_and_reports_last_and_best_epoch(described, model, base):
    result = experiment(model, SHARED, **described, recipe="paper", base_model=base, epochs=3).result
    losses = pd.DataFrame(result["curves"]).groupby("stage").loss
    assert (losses.last() < losses.first()).all()
    assert all(
        result["best_epoch_on_test_set"][name] <= value for name, value in result["test_result"].items()
    )


@pytest.mark.parametrize(
    "chosen",
    [
        *({"model": model} for model in [*CROSS, "TGT", "Mean", "Bias"]),
        {"base_model": "FM"},
        {"base_model": "DNN", "recipe": "paper"},
        {"model": "CMF", "base_model": "FM", "recipe": "paper"},
        {"model": "EMCDR", "mapping_hidden_size": 8},
        {"model": "EMCDR", "mapping_hidden_size": 8, "recipe": "paper"},
        {"bridge_loss": "mapping"},
        {"bridge_loss": "mapping", "recipe": "paper"},
        {"history_encoder": "DIFSR"},
        {"history_encoder": "DIFSR", "recipe": "paper"},
        {"valid_ratio": 0},
    ],
    ids=str,
)
def test_saved_model_gives_the_tested_predictions(described, chosen):
    run = cdr.train(**described, **chosen, config_files=briefly(), output_dir="run")
    tested, model = pd.read_parquet("run/test_rows.parquet"), cdr.Recommender("run")
    error = model.predict(tested).prediction - tested.rating
    assert run.result["test_result"] == pytest.approx(
        {"mae": error.abs().mean(), "rmse": np.sqrt((error**2).mean())}, abs=1e-4
    )
    history = pd.DataFrame({"user_id": "new", "item_id": ["s1", "s2"], "rating": [5.0, 4.0]})
    later = history.assign(item_id=["t1", "t2"])
    answers = [model.predict(later, history=history, target_history=rows) for rows in (None, later)]
    assert all(np.isfinite(answer.prediction).all() for answer in answers)


def test_personal_bridges_beat_one_bridge_where_users_differ(tmp_path):
    task = write(tmp_path, *planted(1200, two_bridges=True))
    personal = experiment("PTUPCDR", SHARED, **task).result["test_result"]["rmse"]
    for hidden in (0, 20):
        common = experiment("EMCDR", SHARED, **task, mapping_hidden_size=hidden).result["test_result"]["rmse"]
        assert personal < 0.85 * common


def test_baselines_are_what_their_names_say(task, frames):
    mean, popular = (experiment(name, **task) for name in ("Mean", "Popularity"))
    tested = rows_tested(mean)
    training = frames[1][~frames[1].user_id.isin(tested.user_id)]
    np.testing.assert_allclose(tested.prediction, training.rating.mean(), rtol=1e-6)
    counts = training.item_id.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    assert popular.split.schema.target.items.tokens[popular.outcome.lists[0]].tolist() == list(
        counts.index[:10]
    )
    assert mean.result["baselines"]["Bias"] == experiment("Bias", **task).result["test_result"]


def test_another_rating_scale_gives_the_same_model(task, frames, tmp_path):
    scaled = write(tmp_path, *(frame.assign(rating=frame.rating * 20 - 7) for frame in frames))
    plain, wide = (rows_tested(experiment("EMCDR", **chosen)).prediction for chosen in (task, scaled))
    np.testing.assert_allclose(wide, plain * 20 - 7, atol=0.05)
    assert wide.min() >= 3 and wide.max() <= 93


@pytest.mark.parametrize("objective", ["rating", "ranking"])
def test_warm_beats_cold_and_the_bridge_beats_nothing(tmp_path, objective):
    task = write(tmp_path, *planted(1200, 60, 8, drift=1.0))
    chosen = {**task, "warm_start": True, "objective": objective, "embedding_size": 4, "test_ratio": 0.4}
    bridged, alone = (experiment(model, **chosen).result["warm_start"] for model in ("PTUPCDR", "TGT"))
    metric, sign = ("rmse", 1) if objective == "rating" else ("ndcg@10", -1)
    assert sign * bridged["warm"][metric] < sign * bridged["cold"][metric]
    assert sign * bridged["warm"][metric] < sign * alone["warm"][metric]
    assert bridged["split"] == "by time"


def test_warm_start_without_times_says_so(frames, tmp_path):
    task = write(tmp_path, *(frame.drop(columns="timestamp") for frame in frames))
    assert "at random" in str(cdr.train("TGT", **task, warm_start=True))


def test_ranking_trains_on_logs_and_follows_a_threshold(task, frames, tmp_path):
    logs = write(tmp_path, *(frame[["user_id", "item_id"]] for frame in frames))
    result = experiment(**logs, objective="ranking", embedding_size=4).result
    assert result["test_result"]["ndcg@10"] > 1.1 * result["baselines"]["Popularity"]["ndcg@10"]
    with pytest.raises(cdr.CdrError, match="objective=ranking"):
        experiment(**logs)
    assert rows_tested(experiment(**task, objective="ranking", threshold={"rating": 4})).rating.min() == 4


def test_fm_scores_items_that_nobody_rated(tmp_path):
    source, target = planted(n_items=200, picky=False)
    quality = target.groupby("item_id").rating.mean()
    cdr.convert(
        pd.qcut(quality, 3, labels=list("abc")).astype(str).rename("grade").reset_index(),
        "films",
        tmp_path,
        kind="item",
    )
    is_new = target.item_id.str[1:].astype(int) % 4 == 0
    task, errors = write(tmp_path, source, target[~is_new]), {}
    for base in ("MF", "FM"):
        answer = cdr.Recommender(cdr.train(**task, base_model=base, test_ratio=0).folder).predict(
            target[is_new]
        )
        errors[base] = np.mean((answer.prediction - target.rating[is_new].to_numpy()) ** 2)
    assert errors["FM"] < 0.97 * errors["MF"]
    assert set(answer.basis) == {"target_ratings+item_attributes"}


def test_shared_stages_give_the_figures_of_separate_runs(task):
    shared = {}
    experiment("EMCDR", shared, **task)
    n_fitted = len(shared)
    np.testing.assert_array_equal(
        vectors(experiment("PTUPCDR", shared, **task))[0], vectors(experiment(**task))[0]
    )
    assert len(shared) == n_fitted
    experiment("EMCDR", shared, **task, seed=1)
    assert len(shared) > n_fitted


def test_a_ranking_curve_is_a_positive_loss_that_falls(ranking_run):
    losses = pd.DataFrame(ranking_run.result["curves"]).query("stage == 'target'").loss
    assert losses.min() > 0 and losses.is_monotonic_decreasing
