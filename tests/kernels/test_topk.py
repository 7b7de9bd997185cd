import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import random_rows

from recbole_cdr_plugin.kernels.topk import ItemIndex


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(1, 12),
    st.integers(2, 150),
    st.integers(1, 40),
    st.sampled_from([1, 11, 135]),
)
def test_lists_equal_a_full_stable_sort(seed, width, n_items, k, n_users):
    random = np.random.default_rng(seed)
    # Small whole numbers make the products exact, and ties common.
    users = random.integers(-2, 3, (n_users, width)).astype(np.float32)
    items = (random.integers(-2, 3, (n_items, width)) * 2 ** random.integers(0, 4, (n_items, 1))).astype(
        np.float32
    )
    excluded = random_rows(seed, n_users, n_items)
    candidates = np.unique(random.integers(1, n_items, n_items))
    found, scores = ItemIndex(items, candidates, users).best(users, excluded, k)
    for user in range(n_users):
        left = np.setdiff1d(candidates, excluded.take(np.array([user])).items)
        wanted = left[np.argsort(-(items[left] @ users[user]), kind="stable")][:k]
        assert found[user].tolist() == [*wanted, *[0] * (k - len(wanted))]
        np.testing.assert_array_equal(scores[user, : len(wanted)], items[wanted] @ users[user])
