"""Users are in four clubs. The source tells the clubs well, and the target is too sparse to."""

import numpy as np
import pytest
from joint_fixtures import JOINT, club_lists, estimator, fitted, histories

from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.settings.models import MODELS

N_USERS, N_SOURCE_ITEMS = 241, 41
CLUBS = np.arange(N_USERS) % 4
QUICK = {
    "embedding_size": 16,
    "learning_rate": 0.01,
    "train_batch_size": 512,
    "neg_sampling": {"uniform": 1},
    "epochs_without_validation": 40,
    "source_epochs": 10,
    "mlp_hidden_size": [16, 8],
}
LINK_USERS = [name for name in JOINT if name != "CLFM"]


def club_share(scorer, train, users):
    """Of the users' first five new items, the share that is of their club. Chance gives a quarter."""
    asked = train.take(users)
    lists, _ = scorer.top_k(asked, 5, asked.target, train.target.item_counts > 0)
    return (lists % 4 == CLUBS[users, None]).mean()


@pytest.mark.parametrize("name", LINK_USERS)
def test_the_true_source_beats_a_shuffled_one(name):
    random, warm, cold = np.random.default_rng(0), np.arange(1, 201), np.arange(201, N_USERS)
    source = club_lists(CLUBS, N_SOURCE_ITEMS, 6, random)
    target = [*club_lists(CLUBS, 161, 2, random)[:201], *[[]] * len(cold)]
    shuffled = [[], *(source[user] for user in random.permutation(np.arange(1, N_USERS)))]
    shares = []
    for lists in source, shuffled:
        train = histories(lists, target, N_SOURCE_ITEMS, 161)
        model = fitted(name, train, **QUICK)
        shares.append([club_share(model.scorer(), train, users) for users in (warm, cold)])
    warm_gain, cold_gain = np.subtract(*shares)
    assert warm_gain > 0.1
    assert cold_gain > 0.1 if MODELS[name].serves_cold_users else cold_gain == 0


@pytest.mark.parametrize("name", [name for name in LINK_USERS if name != "CDRIB"])
def test_a_large_market_helps_a_small_one_through_shared_items(name):
    random, n_items, small = np.random.default_rng(0), 81, np.arange(1, 61)
    source = [*[[]] * 61, *club_lists(CLUBS, n_items, 8, random)[61:]]
    target = [*club_lists(CLUBS, n_items, 2, random)[:61], *[[]] * (N_USERS - 61)]
    train, shares = histories(source, target, n_items, n_items), []
    context = Context(validate=lambda scorer: club_share(scorer, train, small[:20]))
    for twins in np.arange(n_items), np.r_[0, 1 + random.permutation(n_items - 1)]:
        model = estimator(name, train, twins, **QUICK, epochs=120)
        model.fit(train, HeldOut(train, train.target), context)
        shares.append(club_share(model.scorer(), train, small[20:]))
    assert shares[0] > shares[1] + 0.1
