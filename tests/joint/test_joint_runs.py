"""The joint models as users meet them."""

import numpy as np
import pytest
from joint_fixtures import JOINT
from synthetic import clubs

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.settings.models import MODELS
from recbole_cdr_plugin.settings.resolve import resolve

SOURCE, TARGET = (
    rows.assign(timestamp=np.random.default_rng(0).permutation(len(rows))) for rows in clubs(80)
)
TASK = {"source_domain": SOURCE, "target_domain": TARGET.query("user_id != 'u0'"), "epochs": 1}
NAMED = {"source_domain": "books", "target_domain": "films"}


@pytest.mark.parametrize("name", JOINT)
def test_the_catalogue_says_whom_a_saved_model_serves(name):
    model, entry = cdr.Recommender(cdr.train(name, **TASK, test_ratio=0).folder), MODELS[name]
    lists = model.recommend(["u1", "u0", "unknown"], 5).set_index("user_id")
    cold = "source_ratings" if entry.serves_cold_users else "fallback_user"
    assert lists.basis[::5].tolist() == ["target_ratings", cold, "fallback_user"]
    assert lists.score["unknown"].tolist() == TASK["target_domain"].item_id.value_counts()[:5].tolist()
    assert lists.score["u0"].tolist() != lists.score["unknown"].tolist() or not entry.serves_cold_users
    history = SOURCE.query("user_id == 'u0'").assign(user_id="new")
    if entry.takes_histories:
        np.testing.assert_allclose(model.recommend("new", 5, history).score, lists.score["u0"], atol=1e-6)
    else:
        with pytest.raises(cdr.CdrError, match=f"{name} knows only its training rows"):
            model.recommend("new", history=history)
        with pytest.raises(cdr.CdrError, match=f"{name} .* no warm start"):
            resolve([], NAMED | {"model": name, "warm_start": True})


@pytest.mark.parametrize("name", JOINT)
@pytest.mark.parametrize(
    "split", [{"split_by": "user", "eval_args": {"mode": "uni9"}}, {"split_by": "row"}], ids=["user", "row"]
)
def test_it_runs_on_the_other_splits(name, split):
    assert 0 < cdr.train(name, **TASK, **split, output_dir=False).result["test_result"]["ndcg@10"] <= 1


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "CLFM", "embedding_size": 16},
        {"model": "CoNet", "mlp_hidden_size": []},
        {"model": "CoNet", "neg_sampling": {"hard": 1}},
        {"model": "DTCDR", "neg_sampling": {"uniform": 0}},
        {"model": "NATR", "alpha": 0.5},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(cdr.CdrError, match=list(settings)[1]):
        resolve([], NAMED | settings)


def test_recbole_does_not_call_neg_sampling_deprecated(caplog):
    run = cdr.train("CLFM", **TASK, neg_sampling={"popularity": 2}, output_dir=False)
    assert run.result["settings"]["neg_sampling"] == {"popularity": 2} and "deprecated" not in caplog.text
