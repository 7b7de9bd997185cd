"""With no options, no model answers wrongly in silence."""

import numpy as np
import pandas as pd
import pytest
from synthetic import clubs, ndcg, planted, served, write

import recbole_cdr_plugin as cdr

LISTS = {"objective": "ranking", "test_ratio": 0}


def hold_out(target, n_users=100):
    is_test = target.user_id.str[1:].astype(int) < n_users
    return target[~is_test], target[is_test]


def lists_for(model, rows, **options):
    return model.recommend(rows[["user_id"]], **options)


@pytest.mark.parametrize(("dislike", "settings"), [(0, {}), (-1, {}), (2, {"threshold": {"rating": 4}})])
def test_rows_that_are_no_likes_teach_nothing(dislike, settings):
    source, target = (rows.assign(rating=5) for rows in clubs())
    train, test = hold_out(target)

    def with_dislikes(rows):
        others = rows.assign(item_id=rows.item_id.to_numpy()[::-1], rating=dislike)
        return pd.concat([others, rows]).drop_duplicates(["user_id", "item_id"], keep="last")

    plain = lists_for(served(source, train, **LISTS, **settings), test)
    model = served(with_dislikes(source), with_dislikes(train), **LISTS, **settings)
    assert lists_for(model, test).item_id.equals(plain.item_id)
    history = with_dislikes(source).query("user_id == 'u1'").assign(user_id="new")
    assert model.recommend("new", history=history).item_id.equals(model.recommend("u1").item_id)


def test_ratings_that_are_all_zero_are_refused():
    source, target = clubs(40)
    with pytest.raises(cdr.CdrError, match="above 0"):
        served(source, target.assign(rating=0), **LISTS)


@pytest.mark.parametrize("model", ["PTUPCDR", "CMF", "TGT", "Bias", "Mean"])
def test_a_rating_model_lists_as_well_as_popularity(model):
    source, target = clubs(n_items=400, per_user=8)
    target.loc[target.groupby("item_id").rating.transform("size") < 8, "rating"] = 5  # the obscure are loved
    train, test = hold_out(target)
    popular = ndcg(lists_for(served(source, train, model="Popularity", test_ratio=0), test), test)
    rater = served(source, train, model=model, test_ratio=0)
    lists = lists_for(rater, test)
    assert ndcg(lists, test) > 0.95 * popular
    assert rater.predict(lists).prediction.between(1, 5).all()
    users, items = (table.to_pandas().set_index(table.column_names[0]) for table in rater.vectors())
    products = np.stack(users.vector[lists.user_id]) * np.stack(items.vector[lists.item_id])
    np.testing.assert_allclose(products.sum(1), lists.score, atol=1e-4)


def test_held_out_rows_are_owned_too():
    source, target = clubs()
    assert lists_for(served(source, target, objective="ranking"), target).merge(target).empty
    run = cdr.train("MF", dataset="films", data_path="data", objective="ranking")
    assert lists_for(cdr.Recommender(run.folder), target).merge(target).empty


@pytest.mark.parametrize("bought_twice", [0.3, 0])
def test_one_catalogue_in_two_domains_is_noticed(bought_twice):
    rows = clubs(n_items=120, per_user=12)[1]
    draw = np.random.default_rng(0).random(len(rows))
    home, abroad = rows[draw < 0.5 + bought_twice], rows[draw >= 0.5]
    model = served(home, abroad, **LISTS)
    assert lists_for(model, rows).merge(home).empty
    history = home.assign(user_id="new " + home.user_id)
    assert lists_for(model, history, history=history).merge(history).empty
    assert len(lists_for(served(home, abroad, **LISTS, same_items=False), rows).merge(home))


@pytest.mark.parametrize("numbering", ["by first appearance", "by popularity"])
def test_unrelated_items_with_equal_ids_change_nothing(numbering):
    def numbered(rows):
        items = rows.item_id.unique() if "first" in numbering else rows.item_id.value_counts().index
        return rows.assign(item_id=pd.Index(items).get_indexer(rows.item_id).astype(str))

    source, target = map(numbered, planted(300, 200, 20))
    same = cdr.train("EMCDR", **write("same", source, target)).result
    distinct = cdr.train(
        "EMCDR", **write("distinct", source.assign(item_id="s" + source.item_id), target)
    ).result
    assert same["test_result"] == distinct["test_result"]
    stated = cdr.train("Mean", **write("same", source, target), same_items=True).result
    assert (
        same["counts"]["source_rows_hidden_for_test"] == 0 < stated["counts"]["source_rows_hidden_for_test"]
    )


@pytest.mark.parametrize("model", ["PTUPCDR", "EMCDR", "CMF"])
@pytest.mark.parametrize("n_shared", [5, 30])
def test_few_shared_users_leave_a_model_near_its_baseline(model, n_shared):
    source, target = clubs(600, n_items=200, per_user=8)
    source["user_id"] = np.random.default_rng(0).permutation(source.user_id)  # there is nothing to learn
    source = source[source.user_id.str[1:].astype(int) < 200 + n_shared]
    train, test = hold_out(target, 200)
    ours, popular = (served(source, train, model=name, **LISTS) for name in (model, "Popularity"))
    assert ndcg(lists_for(ours, test), test) > 0.95 * ndcg(lists_for(popular, test), test)
    ours, bias = (served(source, train, model=name, test_ratio=0).predict(test) for name in (model, "Bias"))
    assert (
        np.square(ours.prediction - test.rating.array).mean()
        < 1.03 * np.square(bias.prediction - test.rating.array).mean()
    )


def test_own_rows_that_mislead_are_given_no_weight():
    source, target = clubs(800, per_user=5)
    fads = clubs(800, per_user=5, seed=1)[1]
    fad_of = np.random.default_rng(0).permutation(800)[fads.user_id.str[1:].astype(int)]
    # A user's first purchases use up a small fad, so they point at nothing that comes later.
    fads["item_id"] = [f"fad{user % 40}-{row % 5}" for row, user in enumerate(fad_of)]
    train, test = hold_out(pd.concat([fads, target]))
    early, late = test[test.item_id.str[0] == "f"], test[test.item_id.str[0] == "t"]
    model = served(source, train, model="PTUPCDR", **LISTS)
    cold, warm = lists_for(model, late, excluded=early), lists_for(model, late, target_history=early)
    assert ndcg(warm, late) >= 0.99 * ndcg(cold, late)


@pytest.mark.parametrize(
    ("respell", "cause"),
    [
        (lambda u: u.replace("u", "u00"), "zeros"),
        (str.upper, "case"),
        ("{} ".format, "spaces"),
        ("{}.0".format, ".0"),
    ],
)
def test_ids_in_two_spellings_stop_the_run_until_settled(respell, cause):
    source, target = clubs(100)
    source["user_id"] = [respell(user) if int(user[1:]) < 25 else user for user in source.user_id]
    task = write("data", source, target)
    with pytest.raises(cdr.CdrError, match=f"25 user ids .*{cause}.*--user_matching=loose"):
        cdr.train("Mean", **task)
    assert cdr.train("Mean", **task, user_matching="exact").result["counts"]["shared_users"] == 75
    run = cdr.train("EMCDR", **task, user_matching="loose")
    assert run.result["counts"]["shared_users"] == 100
    both = cdr.Recommender(run.folder).recommend(["u7", respell("u7")], 3)
    assert both.score[:3].tolist() == both.score[3:].tolist() and "fallback_user" not in set(both.basis)
