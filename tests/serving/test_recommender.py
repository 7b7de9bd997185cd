import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import planted, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main


@pytest.fixture(scope="module")
def rater(rating_run):
    return cdr.Recommender(rating_run.folder)


@pytest.fixture(scope="module")
def ranker(ranking_run):
    return cdr.Recommender(ranking_run.folder)


@pytest.fixture(scope="module")
def tested(ranking_run):
    return pd.read_parquet(ranking_run.folder / "test_rows.parquet")


@pytest.fixture(scope="module")
def cold(tested):
    return tested.user_id[0]


@pytest.fixture(scope="module")
def warm(frames, tested):
    return next(user for user in frames[1].user_id if user not in set(tested.user_id))


def rows_of(frame, user, name):
    return frame[frame.user_id == user].assign(user_id=name)


def test_every_answer_says_what_it_rests_on(rater, cold, warm):
    pairs = pd.DataFrame(
        {"user_id": [cold, warm, "?", cold, "?", cold], "item_id": ["t1", "t1", "t1", "?", "?", "t1"]}
    )
    answer = rater.predict(pairs)
    bases = ["bridge", "target_ratings", "fallback_user", "fallback_item", "fallback_user_and_item", "bridge"]
    assert answer.basis.tolist() == bases
    assert answer[["user_id", "item_id"]].equals(pairs)
    assert answer.prediction.between(0.5, 5).all()
    assert rater.predict(pairs[:0]).empty and rater.recommend([]).empty


@pytest.mark.parametrize("served", ["rater", "ranker"])
def test_a_known_history_under_a_new_id_gives_the_same_answers(request, served, frames, cold, warm):
    model = request.getfixturevalue(served)
    for user, later in (cold, None), (warm, rows_of(frames[1], warm, "new")):
        known, owned = model.recommend([user]), rows_of(frames[1], user, "new")
        history = rows_of(frames[0], user, "new")
        new = model.recommend(["new"], history=history, target_history=later, excluded=owned)
        assert new[["item_id", "basis"]].equals(known[["item_id", "basis"]])
        np.testing.assert_allclose(new.score, known.score, atol=1e-4)


def test_later_ratings_move_a_user_towards_them(rater, cold):
    pairs = pd.DataFrame({"user_id": cold, "item_id": ["t1", "t2", "t3"]})
    low, high = (rater.predict(pairs, target_history=pairs.assign(rating=r)) for r in (0.5, 5.0))
    assert (low.prediction < rater.predict(pairs).prediction).all()
    assert (high.prediction > rater.predict(pairs).prediction).all()
    assert set(high.basis) == {"target_ratings"}


def test_unknown_history_items_are_counted(ranker, caplog):
    history = pd.DataFrame({"user_id": ["a", "a", "b"], "item_id": ["s1", "?", "!"]})
    answer = ranker.recommend(["a", "b"], 1, history)
    assert answer.basis.tolist() == ["bridge", "fallback_user"]
    assert answer.attrs["unknown_history_items"] == 2 and "2 history rows" in caplog.text


def test_lists_leave_out_what_is_owned_or_barred(ranker, frames, warm):
    everything = ranker.recommend([warm], 1000)
    assert set(everything.item_id) == set(frames[1].item_id) - set(rows_of(frames[1], warm, warm).item_id)
    assert everything["rank"].tolist() == list(range(1, 41)) and everything.score.is_monotonic_decreasing
    best = everything.item_id.tolist()
    assert ranker.recommend([warm], 3, excluded=best[:2]).item_id.tolist() == best[2:5]
    assert (
        ranker.recommend([warm], 3, allowed=best[::-7], excluded=best[4:5]).item_id.tolist() == best[11:26:7]
    )


def test_a_users_list_does_not_depend_on_the_batch(ranker, cold):
    together = ranker.recommend([f"u{n}" for n in range(500)])
    assert together[together.user_id == cold].reset_index(drop=True).equals(ranker.recommend([cold]))


def test_metrics_equal_those_of_the_served_lists(ranker, ranking_run, tested, frames):
    # Under their own ids, the test users own their test items.
    history = frames[0].assign(user_id="new " + frames[0].user_id)
    tested = tested.assign(user_id="new " + tested.user_id)
    lists = ranker.recommend(tested[["user_id"]], history=history).groupby("user_id").item_id.agg(list)
    discounts, figures = 1 / np.log2(np.arange(2, 12)), []
    for user, wanted in tested.groupby("user_id").item_id.agg(set).items():
        hits = np.isin(lists[user], list(wanted))
        ndcg = discounts @ hits / discounts[: len(wanted)].sum()
        figures.append(
            [hits.sum() / len(wanted), ndcg, hits.any() / (hits.argmax() + 1), hits.any(), hits.mean()]
        )
    assert list(ranking_run.result["test_result"].values()) == pytest.approx(np.mean(figures, 0), abs=1e-4)


def test_exported_vectors_reproduce_the_ranking(ranker, ranking_run, cold, frames):
    users, items = (pd.read_parquet(path) for path in cdr.export(ranking_run.folder, "vectors"))
    for user, row in (cold, users.user_id == cold), ("?", users.user_id.isna()):
        scores = np.stack(items.vector) @ users.vector[row].item()
        scores[items.item_id.isin(rows_of(frames[1], user, user).item_id)] = -np.inf
        assert items.item_id[np.argsort(-scores)[:10]].tolist() == ranker.recommend([user]).item_id.tolist()


def test_explain_weighs_the_latest_items_and_shows_titles(tmp_path):
    source, target = planted(60, 30, 8)
    titles = source[["item_id"]].drop_duplicates()
    cdr.convert(titles.assign(title='The "' + titles.item_id + '"'), "books", tmp_path, kind="item")
    task = write(tmp_path, source, target)
    shown = cdr.Recommender(cdr.train(**task, history_length=5).folder).explain(["u1"])
    assert set(shown.item_id) == set(rows_of(source, "u1", "").nlargest(5, "timestamp").item_id)
    assert shown.weight.sum() == pytest.approx(1, abs=1e-5) and shown.weight.is_monotonic_decreasing
    assert shown.title.tolist() == [f'The "{item}"' for item in shown.item_id]
    with pytest.raises(cdr.CdrError, match="Only PTUPCDR"):
        cdr.Recommender(cdr.train("EMCDR", **task).folder).explain(["u1"])


def test_several_sources_take_a_history_each(frames, tmp_path):
    source, target = frames
    is_music = source.item_id.str[1:].astype(int) % 2 == 0
    cdr.train(
        **write(tmp_path, source[~is_music], target, music=source[is_music]),
        test_users=["u1"],
        output_dir="run",
    )
    rows_of(source[is_music], "u1", "new").to_csv("music.csv", index=False)
    rows_of(source[~is_music], "u1", "new").to_csv("books.csv", index=False)
    asking = ["recommend", "run", "--user=new", "--user=u1", "--output=lists.csv", "--excluded=own.csv"]
    rows_of(target, "u1", "new").to_csv("own.csv", index=False)
    assert main([*asking, "--history=music.csv"]) == 1
    assert main([*asking, "--history.music=music.csv", "--history.books", "books.csv"]) == 0
    lists = pd.read_csv("lists.csv").groupby("user_id").item_id.agg(list)
    assert lists["new"] == lists["u1"]


def test_difsr_is_saved_and_continues_a_history(tmp_path):
    steps = [(f"u{user}", f"i{(user + step) % 12}", step) for user in range(120) for step in range(6)]
    cdr.convert(pd.DataFrame(steps, columns=["user_id", "item_id", "timestamp"]), "loop", tmp_path)
    small = {
        "hidden_size": 16,
        "inner_size": 16,
        "hidden_dropout_prob": 0.0,
        "learning_rate": 0.02,
        "topk": [1],
    }
    run = cdr.train(
        "DIFSR",
        dataset="loop",
        data_path=tmp_path,
        **small,
        valid_metric="NDCG@1",
        train_batch_size=64,
        epochs=8,
    )
    assert run.result["test_result"]["recall@1"] > 0.9 > run.result["baselines"]["Popularity"]["recall@1"]
    history = pd.DataFrame({"user_id": "new", "item_id": ["i4", "i2", "i3"], "timestamp": [3, 1, 2]})
    answer = cdr.Recommender(run.folder).recommend(["new", "u0", "?"], 1, history)
    assert answer.item_id[:2].tolist() == ["i5", "i6"]
    assert answer.basis.tolist() == ["history", "history", "fallback_user"]


IDS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n"), min_size=1, max_size=6).filter(
    str.strip
)


@settings(max_examples=8)
@given(st.lists(IDS, min_size=12, max_size=12, unique=True))
def test_any_id_passes_through_convert_train_and_predict(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("ids")
    ids = list(dict.fromkeys(["007", "7", "NA", '"q"', "a,b", "a\tb", "é", "e\u0301", "=1+1", *drawn]))
    pairs = pd.DataFrame([(user, item) for user in ids for item in ids], columns=["user_id", "item_id"])
    rated = pairs.assign(rating=np.repeat(np.arange(len(ids)) / 2, len(ids)))
    rated.to_csv(folder / "rated.csv", index=False)
    task = write(folder, folder / "rated.csv", folder / "rated.csv")
    cdr.train("TGT", **task, test_ratio=0, output_dir=folder / "run")
    assert (
        main(["predict", str(folder / "run"), f"--pairs={folder}/rated.csv", f"--output={folder}/out.csv"])
        == 0
    )
    answer = pd.read_csv(folder / "out.csv", dtype={"user_id": str, "item_id": str}, na_filter=False)
    assert answer[["user_id", "item_id"]].equals(pairs)
    assert set(answer.basis) == {"target_ratings"}
    assert answer.groupby("user_id", sort=False).prediction.mean().is_monotonic_increasing


def test_a_ranking_model_says_that_its_scores_are_no_ratings(ranking_run, caplog):
    cdr.Recommender(ranking_run.folder).predict(pd.DataFrame({"user_id": ["u1"], "item_id": ["t1"]}))
    assert "scores, not ratings" in caplog.text
