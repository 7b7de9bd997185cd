import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import experiment, planted, vectors, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.runs.outputs import tested_rows as rows_tested


def held_out(run):
    return set(rows_tested(run).user_id)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from([0, 1, 1.5, 2e9, 1e13]))))
def test_rows_are_oldest_first_and_the_latest_repeat_counts(entries):
    frame = pd.DataFrame(entries, columns=["user", "item", "time"], dtype=float).assign(
        value=range(len(entries))
    )
    owners, columns = (frame[name].to_numpy(int) for name in ("user", "item"))
    rows = Interactions.from_entries(owners, columns, frame.value.to_numpy(), (4, 4), frame.time.to_numpy())
    wanted = frame.sort_values(["user", "time", "value"]).drop_duplicates(["user", "item"], keep="last")
    assert rows.values.tolist() == wanted.value.tolist()
    assert rows.users.tolist() == wanted.user.tolist()


def test_split_depends_only_on_the_data_and_split_seed(task, frames, tmp_path):
    first = held_out(experiment("Mean", **task))
    shuffled = write(tmp_path, *(frame.sample(frac=1, random_state=1) for frame in frames))
    assert len(first) == 100
    assert held_out(experiment("TGT", **shuffled, seed=1, recipe="paper", epochs=1)) == first
    assert held_out(experiment("Popularity", **task)) == first
    assert held_out(experiment("Mean", **task, split_seed=1)) != first


@pytest.mark.parametrize(
    "chosen",
    [{}, {"model": "CMF"}, {"recipe": "paper", "epochs": 2}, {"objective": "ranking", "embedding_size": 4}],
)
def test_test_users_target_rows_change_no_prediction(frames, task, tmp_path, chosen):
    first = experiment(**task, **chosen)
    target = frames[1].copy()
    is_test = target.user_id.isin(held_out(first))
    target.loc[is_test, "rating"] = np.random.default_rng(0).integers(-5, 20, is_test.sum())
    target.loc[is_test, "timestamp"] = 0
    target.loc[is_test, "item_id"] = target.item_id[is_test].to_numpy()[::-1]
    second = experiment(**write(tmp_path, frames[0], target), **chosen)
    assert all(map(np.array_equal, vectors(first), vectors(second)))
    assert first.result["test_result"] != second.result["test_result"]


def test_an_item_in_both_domains_is_hidden_from_held_out_users(frames, tmp_path):
    source, target = frames
    task = write(tmp_path, pd.concat([source, target.groupby("user_id").head(3)]), target)
    split = experiment("Mean", **task).dataset.split
    assert split.counts["source_rows_hidden_for_test"] == 3 * 100
    assert split.counts["source_rows_hidden_for_validation"] == 3 * 60
    for question in (split.test, split.valid):
        assert not any(
            item.startswith("t") for item in split.schema.source_ids[question.histories.source.items]
        )
    assert experiment("Mean", **task, recipe="paper").dataset.split.counts["source_rows_hidden_for_test"] == 0


def test_listed_test_users(task, tmp_path):
    (tmp_path / "users.csv").write_text("User ID\nu3\nu7\n")
    assert held_out(experiment("Mean", **task, test_users="users.csv")) == {"u3", "u7"}
    with pytest.raises(cdr.CdrError, match="such as 'nobody'"):
        experiment("Mean", **task, test_users=["u3", "nobody"])


def test_sizes_overlap_and_repeats_are_reported(task, tmp_path):
    write(tmp_path, *planted(30, 12, 4))
    with open(tmp_path / "books/books.inter", "a") as file:
        file.write("NA\tNA\t1\t1\nNA\tNA\t2\t2\n")
    text = str(experiment("Mean", **task | {"data_path": str(tmp_path)}).dataset)
    assert "source books: 31 users, 13 items, 121 rows (1 repeats dropped)" in text
    assert "30 shared users, 6 for testing" in text


@pytest.mark.parametrize(
    ("respell", "cause"),
    [
        (str.upper, "letter case"),
        (" {}".format, "spaces"),
        ("{}.0".format, 'trailing ".0"'),
        ("x{}".format, "look like"),
    ],
)
def test_no_shared_users_names_the_cause(tmp_path, respell, cause):
    source, target = planted(20, 10, 3)
    task = write(tmp_path, source, target.assign(user_id=target.user_id.map(respell)))
    with pytest.raises(cdr.CdrError, match=cause):
        experiment(**task)


def test_a_user_needs_only_one_of_several_sources(frames, task, tmp_path):
    source, target = frames
    is_even = source.user_id.str[1:].astype(int) % 2 == 0
    tens = source[~is_even].assign(rating=source.rating * 2)  # the same item ids, on another scale
    run = experiment(**write(tmp_path, source[is_even], target, music=tens))
    assert run.result["counts"]["shared_users"] == 500
    assert run.model.schema.n_source_items == 2 * 61
    assert run.result["test_result"]["rmse"] < 0.95 * run.result["baselines"]["Bias"]["rmse"]


def test_shuffled_histories_carry_nothing(task):
    result = experiment(**task, shuffle_histories=True).result
    assert result["test_result"]["rmse"] == pytest.approx(result["baselines"]["Bias"]["rmse"], rel=0.05)
