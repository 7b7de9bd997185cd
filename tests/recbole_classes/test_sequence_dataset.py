import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recbole.data import create_dataset
from recbole.data.dataset import SequentialDataset
from sequence_fixtures import INTER_HEADER, configure, write_shop, write_table

from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.sequential.windows import draw_batches


def histories(dataset):
    starts, items = dataset.sequences()
    tokens = np.split(dataset.schema.target.items.tokens[items], starts[1:-1])
    return {user: list(history) for user, history in zip(dataset.schema.users.tokens[1:], tokens[1:])}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"user_inter_num_interval": "[4,inf)", "rm_dup_inter": "first"},
        {"eval_args": {"split": {"RS": [8, 1, 1]}, "order": "TO", "group_by": "user", "mode": "full"}},
    ],
)
def test_rows_and_split_are_those_of_recbole(settings):
    rng = np.random.default_rng(0)  # repeats, tied times, and histories from one item to dozens
    write_table("inter", zip(rng.geometric(0.08, 400), rng.integers(40, size=400), rng.integers(9, size=400)))
    config = configure(**settings, load_col={"inter": ["user_id", "item_id", "timestamp"]})
    ours, stock = create_dataset(config), SequentialDataset(config)
    assert list(ours.schema.target.items.tokens) == list(stock.field2id_token["item_id"])
    assert list(ours.schema.users.tokens) == list(stock.field2id_token["user_id"])
    for our_part, stock_part in zip(ours.build(), stock.build(), strict=True):
        for field in ("user_id", "item_id", "item_id_list", "item_length"):
            assert torch.equal(our_part[:][field], stock_part[:][field])
            assert torch.equal(our_part[3][field], stock_part[3][field])


def test_odd_ids_survive_and_close_times_keep_their_order():
    now = 1_700_000_000
    rows = [("NA", "null", now + 2), ("007", "7", now), ("NA", "007", now + 1.5), ("NA", "NA", now + 1)]
    write_table("inter", [*rows, ("", "lost", now), ("7", "", now), ("NA", "7", now + 3)])
    dataset = create_dataset(configure())
    targets = [
        dataset.schema.target.items.tokens[part[:]["item_id"].numpy()].tolist() for part in dataset.build()
    ]
    assert targets == [["007"], ["null"], ["7"]]
    assert histories(dataset) == {"NA": ["NA", "007", "null", "7"], "007": ["7"]}


def test_without_times_the_file_gives_the_order():
    write_table("inter", [("u", "c"), ("v", "a"), ("u", "a"), ("u", "b")], "user_id:token\titem_id:token")
    assert histories(create_dataset(configure())) == {"u": ["c", "a", "b"], "v": ["a"]}


def test_undated_rows_count_as_oldest():
    write_table("inter", [("u", "a", 1), ("u", "b", ""), ("u", "c", 9)])
    assert histories(create_dataset(configure())) == {"u": ["b", "a", "c"]}


@pytest.mark.parametrize(
    ("fields", "names"),
    [(None, ["brand", "tags", "price"]), (["tags"], ["tags"]), ("tags", ["tags"]), ([], [])],
)
def test_item_attributes_chooses_the_fields(fields, names):
    write_shop()
    assert [
        each.name for each in create_dataset(configure(item_attributes=fields)).schema.item_attributes
    ] == names


def test_attributes_follow_the_items_numbering():
    write_shop()
    dataset = create_dataset(configure())
    brands = dataset.schema.item_attributes[0].codes[
        dataset.schema.target.items.encode(["i1", "i9", "i2", "i5", "i29"]), 0
    ]
    assert brands[0] == brands[1] != brands[2] and brands[3] == brands[4] == 0


@pytest.mark.parametrize(
    ("header", "settings", "error", "message"),
    [
        (INTER_HEADER, {"data_path": "elsewhere"}, DataError, "does not exist"),
        (INTER_HEADER, {"item_attributes": ["brand"]}, SettingsError, "no usable field"),
        (INTER_HEADER, {"user_inter_num_interval": "[5,inf)"}, DataError, "two items"),
        (INTER_HEADER.replace("user_id", "buyer"), {}, DataError, "no column user_id"),
        (INTER_HEADER.replace("float", "token"), {}, DataError, "must be a float"),
        (INTER_HEADER, {"benchmark_filename": ["train", "test"]}, SettingsError, "whole histories"),
        (INTER_HEADER, {"eval_args": {"order": "RO"}}, SettingsError, "order: TO"),
    ],
)
def test_unusable_input_is_named(header, settings, error, message):
    write_table("inter", [("u", "a", 1), ("u", "b", 2)], header)
    with pytest.raises(error, match=message):
        create_dataset(configure(**settings))


@given(st.lists(st.integers(1, 20), min_size=1, max_size=20), st.integers(1, 8), st.integers(1, 40))
def test_an_epoch_has_each_target_once(n_targets, max_length, batch_size):
    firsts = np.cumsum([1, *(n + 1 for n in n_targets)])
    places = np.concatenate([first + np.arange(n) for first, n in zip(firsts, n_targets)])
    batches = draw_batches(places, max_length, batch_size, np.random.default_rng(0))
    windows = dict(torch.cat(batches).tolist())
    assert sorted(first + n for first, length in windows.items() for n in range(length)) == places.tolist()
    assert max(windows.values()) <= max_length
    assert all(windows[first] == n for first, n in zip(firsts, n_targets) if n <= max_length)
    assert all(0 < batch[:, 1].sum() < batch_size + max_length for batch in batches)
