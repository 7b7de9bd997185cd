"""What every model of the catalogue must do, for each of its objectives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from synthetic import briefly, clubs

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.settings.models import MODELS

CASES = [(name, objective) for name, entry in MODELS.items() for objective in entry.objectives]
SOURCE, TARGET = (
    rows.assign(timestamp=np.random.default_rng(0).permutation(len(rows))) for rows in clubs(160)
)


def train(name, objective, folder):
    domains = {"source_domain": SOURCE, "target_domain": TARGET}
    if MODELS[name].kind == "sequential":
        cdr.convert(TARGET, "films", folder)
        domains = {"dataset": "films", "data_path": folder}
    return cdr.train(name, briefly(2), **domains, objective=objective, output_dir=folder / "run")


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def run(case, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("contract"))
        return train(*case, folder)


def test_the_same_seed_gives_the_same_answers(case, run, tmp_path):
    again = train(*case, tmp_path)
    assert again.result["test_result"] == run.result["test_result"]
    assert again.recommender.recommend(TARGET).equals(run.recommender.recommend(TARGET))


def test_lists_are_full_ordered_and_without_owned_items(run):
    lists = run.recommender.recommend([*TARGET.user_id.unique(), "unknown"], 20)
    assert (lists.groupby("user_id").size() == 20).all() and np.isfinite(lists.score).all()
    assert (lists.groupby("user_id").score.diff().dropna() <= 0).all()
    assert lists.merge(TARGET).empty and not lists.duplicated(["user_id", "item_id"]).any()


def test_a_filter_and_the_batch_change_no_score(run):
    model = run.recommender
    whole = model.recommend(TARGET, 60).query("user_id == 'u1'")
    kept = whole[3::4]
    for allowed in kept.item_id, kept[["user_id", "item_id"]]:
        np.testing.assert_allclose(model.recommend("u1", 60, allowed=allowed).score, kept.score, atol=1e-4)


def test_unknown_ids_and_empty_questions_are_answered(run):
    pairs = pd.DataFrame({"user_id": ["u1", "?", "u1", "?"], "item_id": ["t1", "t1", "?", "?"]})
    answer = run.recommender.predict(pairs)
    assert np.isfinite(answer.prediction).all() and answer.basis[2:].str.startswith("fallback").all()
    assert run.recommender.predict(pairs[:0]).empty and run.recommender.recommend([]).empty


def test_it_survives_pickling(run):
    assert pickle.loads(pickle.dumps(run.recommender)).recommend("u1").equals(run.recommender.recommend("u1"))


def test_a_new_history_is_used_or_refused_by_name(case, run):
    history = (TARGET if "dataset" in run.result["settings"] and case[0] == "DIFSR" else SOURCE).query(
        "user_id == 'u1'"
    )
    try:
        lists = run.recommender.recommend("new", history=history.assign(user_id="new"))
    except cdr.CdrError as error:
        assert f"{case[0]} knows only its training rows" in str(error)
    else:
        assert len(lists) == 10 and (lists.basis[0] != "fallback_user" or not MODELS[case[0]].needs_source)
