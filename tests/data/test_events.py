import numpy as np
import pandas as pd
import pytest
from synthetic import clubs, experiment

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main

WEIGHTS = {"view": 1, "cart": 3, "purchase": 10}
TASK = {"source_domain": "books", "target_domain": "films", "objective": "ranking", "output_dir": False}


def shop():
    """Users buy in their club, look at each purchase again afterwards, and view items at random."""
    random = np.random.default_rng(0)
    for prefix, bought in zip("st", clubs()):
        bought = bought.drop(columns="rating").assign(action="Purchase")
        browsed = bought.assign(item_id=[f"{prefix}{i}" for i in random.integers(60, size=len(bought))])
        yield pd.concat([bought, bought.assign(action="view"), browsed.assign(action=" VIEW")])


@pytest.fixture
def logs():
    logs = list(shop())
    for name, log in zip(("books", "films"), logs):
        cdr.convert(log, name, event_weights=WEIGHTS)
    return logs


@pytest.mark.parametrize("model", ["CrossRank", "PTUPCDR", "CMF"])
def test_a_purchase_counts_for_more_than_a_view(logs, model):
    recommender = cdr.train(model, **TASK, embedding_size=4).recommender
    for bought, viewed in (0, 2), (2, 0):
        items = [f"s{15 * club + place}" for club in (bought, viewed) for place in range(3)]
        history = pd.DataFrame({"item_id": items, "event": ["purchase"] * 3 + ["view"] * 3})
        listed = recommender.recommend("new", 3, history=history).item_id
        assert (listed.str[1:].astype(int) // 15 == bought).all()


def test_a_viewed_item_is_listed_and_a_bought_one_is_not(logs):
    own = logs[1].query("user_id == 'u1'")
    bought = set(own.query("action == 'Purchase'").item_id)
    everything = {f"t{item}" for item in range(60)}
    recommender = cdr.Recommender(cdr.train(**TASK | {"output_dir": "run"}, test_ratio=0).folder)
    assert set(recommender.recommend("u1", 60).item_id) == everything - bought
    seen_again = pd.DataFrame({"item_id": sorted(everything), "event": "view"})
    assert set(recommender.recommend("u1", 60, target_history=seen_again).item_id) == everything - bought
    strict = cdr.train(**TASK, test_ratio=0, owned_events=["view", "purchase"]).recommender
    assert set(strict.recommend("u1", 60).item_id) == everything - set(own.item_id)


def test_only_the_chosen_events_are_hits(logs):
    users = [f"u{user}" for user in range(40)]
    tested = logs[1][logs[1].user_id.isin(users)].drop_duplicates(["user_id", "item_id"])
    counts = [
        len(experiment("Popularity", **TASK, test_users=users, success_events=events).test.interactions)
        for events in (None, ["view", "purchase"])
    ]
    assert counts == [40 * 6, len(tested)]


def test_frames_take_the_weights_as_a_setting(logs):
    source, target = (log.rename(columns={"action": "event"}) for log in logs)
    frames = TASK | {"source_domain": source, "target_domain": target, "event_weights": WEIGHTS}
    assert cdr.train(**frames).result["test_result"] == cdr.train(**TASK).result["test_result"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"owned_events": "view"}, "lacks 'purchase'"),
        ({"success_events": "purchse"}, "Did you mean.*purchase"),
        ({"event_weights": "view=1"}, "without a weight: 'purchase'"),
        ({"event_weights": "view=0"}, "above 0"),
        ({"objective": "rating"}, "has no ratings"),
    ],
)
def test_wrong_settings_are_refused(logs, settings, cause):
    with pytest.raises(cdr.CdrError, match=cause):
        cdr.train(**TASK | settings)


def test_event_settings_are_refused_without_events(task):
    with pytest.raises(cdr.CdrError, match="needs a domain with an `event` field"):
        cdr.train(**task, objective="ranking", owned_events="purchase")


def test_convert_keeps_each_event_of_a_moment_and_names_those_without_a_weight(capsys):
    rows = ["ann,a,5,cart", "ann,a,5,purchase", "ann,a,5,purchase", "ann,a,6,view", "bob,a,7,refund"]
    with open("log.csv", "w") as file:
        print("user,item,time,kind", *rows, sep="\n", file=file)
    words = [
        "convert",
        "log.csv",
        "--domain=d",
        "--event_column=kind",
        "--event_weights=view=1,cart=3,purchase=10",
    ]
    assert main(words) != 0 and "without a weight: 'refund'" in capsys.readouterr().err
    assert main([*words, "--drop=kind=refund"]) == 0
    assert list(pd.read_csv("atomic_data/d/d.inter", sep="\t")["event_weight:float"]) == [3, 10, 1]


@pytest.mark.parametrize(
    "drop", ["rating=0,-1,n/a,Status=returned", {"stars": [0, -1, "N/A"], "status": "RETURNED"}]
)
def test_rows_are_dropped_by_value_before_they_are_parsed(drop):
    stars = ["4", "0.0", "-1", "N/A", "10", "5"]
    frame = pd.DataFrame(
        {"user": "ann", "item": list("abcdef"), "stars": stars, "status": [*"xxxxx", "Returned "]}
    )
    assert cdr.convert(frame, "d", drop=drop).dropped == {"by_value": 4}
    assert list(pd.read_csv("atomic_data/d/d.inter", sep="\t")["item_id:token"]) == ["a", "e"]
