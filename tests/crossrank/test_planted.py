"""CrossRank on data whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from synthetic import clubs, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main

SOURCE, TARGET = (rows.drop(columns="rating") for rows in clubs(600, 120))
WORDS = ("garden", "jazz", "chess", "surfing")


def club(ids):
    return pd.Series(ids).str[1:].astype(int).to_numpy() // 30


def fitted(source=SOURCE, target=TARGET, **settings):
    given = {"source_domain": source, "target_domain": target, "test_ratio": 0, "output_dir": False}
    return cdr.train("CrossRank", **given | settings)


def history(*items, **columns):
    return pd.DataFrame({"user_id": "new", "item_id": items, **columns})


@pytest.fixture(scope="module")
def model():
    return fitted().recommender


def test_it_serves_cold_warm_and_unknown_users(model):
    cold = model.recommend("new", history=history("s30", "s31", "s33"))
    warm = model.recommend("new", target_history=history("t60", "t61", "t63"))
    assert set(club(cold.item_id)) == {1} and set(club(warm.item_id)) == {2}
    assert {*cold.basis, *warm.basis} == {"paths"}
    unknown = model.recommend("new", 4)
    assert set(unknown.basis) == {"fallback_user"} and set(unknown.item_id) < set(
        TARGET.item_id.value_counts().index[:16]
    )


def test_a_known_user_in_disguise_gets_the_same_list(model):
    own = {"history": SOURCE, "target_history": TARGET}
    disguised = {name: rows.query("user_id == 'u5'").assign(user_id="new") for name, rows in own.items()}
    np.testing.assert_allclose(
        model.recommend("new", **disguised).score, model.recommend("u5").score, atol=1e-4
    )


def test_a_score_is_the_same_in_any_list_and_batch(model, monkeypatch):
    whole = model.recommend(TARGET, 200)
    monkeypatch.setattr("recbole_cdr_plugin.crossrank.model.SHORTLIST", 16)
    allowed = [f"t{item}" for item in range(0, 120, 3)]
    short = model.recommend(["u3", "u1"], 12, allowed=allowed)
    assert len(short) == 24 and len(short.merge(whole, on=["user_id", "item_id", "score"])) == 24
    sample = whole.sample(500, random_state=0)
    np.testing.assert_array_equal(model.predict(sample[["user_id", "item_id"]]).prediction, sample.score)


def test_threads_change_nothing(model, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 3)
    np.testing.assert_allclose(
        fitted().recommender.recommend(TARGET).score, model.recommend(TARGET).score, atol=0.05
    )


@pytest.mark.parametrize("n_shared", [5, 30])
def test_thin_evidence_leaves_the_bestsellers(n_shared):
    rng = np.random.default_rng(0)

    def unrelated(prefix, users):
        chances = 1 / np.arange(2, 202)
        items = rng.choice(200, (len(users), 6), p=chances / chances.sum())
        pairs = {
            "user_id": np.repeat([f"u{user}" for user in users], 6),
            "item_id": [f"{prefix}{item}" for item in items.ravel()],
        }
        return pd.DataFrame(pairs)

    source, target = unrelated("s", range(400)), unrelated("t", range(400 - n_shared, 900))
    run = fitted(source, target)
    popular = cdr.train(
        "Popularity", source_domain=source, target_domain=target, test_ratio=0, output_dir=False
    )
    assert run.recommender.recommend("u0").item_id.equals(popular.recommender.recommend("u0").item_id)
    assert set(run.recommender.recommend("u0").basis) == {"same_for_all"}


def test_it_follows_a_trend():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 400, 6000)
    users = [f"u{user}" for user in rng.integers(0, 900, len(days))]
    on_sale = days // 10 + rng.integers(0, 5, len(days))
    target = pd.DataFrame(
        {"user_id": users, "item_id": [f"t{item}" for item in on_sale], "timestamp": 1.5e9 + 86400 * days}
    )
    source = target.assign(item_id=rng.integers(0, 50, len(days)).astype(str), user_id=rng.permutation(users))
    lists = fitted(source, target).recommender.recommend("new", 3, history=history("7"))
    assert lists.item_id.str[1:].astype(int).min() >= 39


def test_a_stronger_row_counts_for_more():
    rng = np.random.default_rng(0)
    model = fitted(
        *(rows.assign(rating=rng.choice([1, 10], len(rows))) for rows in (SOURCE, TARGET))
    ).recommender
    for stronger, values in enumerate(([10, 10, 1, 1], [1, 1, 10, 10])):
        lists = model.recommend("new", 5, history=history("s0", "s1", "s30", "s31", rating=values))
        assert np.mean(club(lists.item_id) == stronger) >= 0.8


def test_products_of_both_domains_link_them_without_shared_users():
    source = SOURCE.assign(user_id="other" + SOURCE.user_id, item_id="t" + SOURCE.item_id.str[1:])
    source = pd.concat([source, TARGET[:18]])
    lists = fitted(source, same_items=True).recommender.recommend("otheru1")
    assert set(club(lists.item_id)) == {1}


def test_paths_can_be_left_out():
    model = fitted(paths="trend", path_weights="fixed").recommender
    lists = [model.recommend("new", history=history(item)).item_id.tolist() for item in ("s0", "s30")]
    assert lists[0] == lists[1]


def catalogue(prefix, numbers, kind):
    kinds = np.asarray(numbers) // 30 % 4
    texts = [f"The {WORDS[kind]} book, part {number}" for kind, number in zip(kinds, numbers)]
    vectors = [" ".join(f"{value:.1f}" for value in row) for row in np.eye(4)[kinds]]
    columns = {"title": texts} if kind == "title" else {"embedding:float_seq": vectors}
    return pd.DataFrame({"item_id": [f"{prefix}{number}" for number in numbers], **columns})


@pytest.fixture(scope="module", params=["title", "vector"])
def described(request, tmp_path_factory):
    """The items t120, t150, t180 and t210 have content and no rows."""
    folder = tmp_path_factory.mktemp("content")
    task = write(folder, SOURCE, TARGET)
    cdr.convert(
        catalogue("t", [*range(120), 120, 150, 180, 210], request.param), "films", folder, kind="item"
    )
    cdr.train("CrossRank", **task, test_ratio=0, output_dir=folder / "run", tensorboard_dir=False)
    return folder / "run", request.param


def test_an_item_with_only_content_is_listed_for_those_it_suits(described):
    lists = cdr.Recommender(described[0]).recommend(
        ["u0", "u1", "u2"], 1, allowed=["t120", "t150", "t180", "t210"]
    )
    assert lists.item_id.tolist() == ["t120", "t150", "t180"] and set(lists.basis) == {
        "paths+item_attributes"
    }


def test_a_loaded_model_takes_new_items(described, tmp_path, capsys):
    folder, kind = described
    model, new = cdr.Recommender(folder), catalogue("n", [0, 30, 60, 90], kind)
    extended = model.with_items(new)
    assert extended.recommend(["u0", "u3"], 1, allowed=new.item_id).item_id.tolist() == ["n0", "n90"]
    assert extended.recommend("u1", excluded=new.item_id).equals(model.recommend("u1"))
    assert model.recommend("u0", allowed=new.item_id).empty
    assert len(extended.recommend("new", target_history=history("n0", "t1"), reasons=1)) == 10
    new.to_csv(tmp_path / "new.csv", index=False)
    assert (
        main(["recommend", str(folder), "--user=u1", "--topk=200", f"--new_items={tmp_path / 'new.csv'}"])
        == 0
    )
    assert "n30" in capsys.readouterr().out


def test_known_and_meaningless_new_items_are_counted(described, caplog):
    model = cdr.Recommender(described[0]).with_items(
        pd.DataFrame({"item_id": ["t1", "x"], "title": ["jazz", "zzz"]})
    )
    assert "1 of the new items are known" in caplog.text and "1 new item cannot be listed" in caplog.text
    assert model.recommend("u1", allowed=["x"]).empty


def test_export_says_that_the_vectors_are_one_path(described, tmp_path, caplog):
    users, items = (pd.read_parquet(path) for path in cdr.export(described[0], tmp_path))
    products = np.stack(items.vector) @ users.set_index("user_id").vector["u1"]
    assert "one of its paths" in caplog.text and club(items.item_id)[products.argmax()] % 4 == 1


@pytest.mark.parametrize(
    ("vectors", "settings", "message"),
    [
        (["0.1 0.2", "0.3"], {}, "have from 1 to 2 numbers"),
        (["0.1 0.2", "0.3 x"], {}, "no number"),
        (["0.1 0.2", "0.3 0.4"], {"content_fields": "colour"}, "content_fields names 'colour'"),
    ],
)
def test_bad_content_is_refused_with_its_cause(tmp_path, vectors, settings, message):
    task = write(tmp_path, SOURCE, TARGET)
    (tmp_path / "films/films.item").write_text(
        "item_id:token\tv:float_seq\nt0\t{}\nt1\t{}\n".format(*vectors)
    )
    with pytest.raises(cdr.CdrError, match=message):
        cdr.train("CrossRank", **task, **settings, output_dir=False)
