"""Each fast path against plain autograd from the same start."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from synthetic import experiment, random_rows

from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.estimators.factory import build_sides
from recbole_cdr_plugin.factors import explicit as rating
from recbole_cdr_plugin.factors import implicit as ranking
from recbole_cdr_plugin.factors.model import UserEmbedding
from recbole_cdr_plugin.kernels import packing
from recbole_cdr_plugin.kernels.adam import Adam
from recbole_cdr_plugin.kernels.sharding import Shard
from recbole_cdr_plugin.settings.factors import ImplicitALSConfig

ROWS = random_rows(1, 40, 25)
CONFIG = ImplicitALSConfig()


def fresh(kind, base):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    attributes = [[Attribute("tags", random.integers(0, 3, (n, 2)) * [1, 0] + [0, 3], 4)] for n in ROWS.shape]
    factors = kind(CONFIG, *build_sides(base, ROWS.shape, 3, kind.has_biases, attributes))
    with torch.no_grad():
        factors.count(ROWS)
        factors.items.vectors.normal_()
        factors.users.vectors.normal_()
    return factors


def fitted(factors, users):
    return factors.user_vectors(factors.fitted(users))


def minimise(loss, parameters):
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=500, tolerance_change=1e-12, line_search_fn="strong_wolfe"
    )

    def closure():
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    optimizer.step(closure)


def squared_error(factors):
    scores = (fitted(factors, ROWS.users) * factors.item_vectors(ROWS.items)).sum(1)
    return (scores - torch.tensor(ROWS.values)).square().sum()


@pytest.mark.parametrize("base", ["MF", "GMF", "DNN", "FM"])
def test_each_half_sweep_is_the_minimum_that_autograd_finds(base):
    fast = fresh(rating.ExplicitALS, base)
    slow = deepcopy(fast)
    users, items = slow.users, slow.items

    def own_bias():  # in an FM the id's pairs with its attributes count with it
        return users().joined()[:, -1] - users.prior(1.0, 1.0).center[:, -1]

    minimise(
        lambda: (
            squared_error(slow)
            + users.vectors.square().sum()
            + rating.USER_BIAS_PENALTY * own_bias().square().sum()
        ),
        [users.vectors, users.bias],
    )
    with torch.no_grad():
        fast.fit_users(Shard.of(ROWS))
        held = items().joined()[:, -1]
    torch.testing.assert_close(fast.users().joined()[1:], users().joined()[1:], atol=5e-3, rtol=0)

    def item_loss():
        scores = (fitted(slow, ROWS.users) * slow.item_vectors(ROWS.items))[:, :-1].sum(1) + held[ROWS.items]
        return (scores - torch.tensor(ROWS.values)).square().sum() + items.vectors.square().sum()

    minimise(item_loss, [items.vectors])
    with torch.no_grad():
        fast.fit_items(Shard.of(ROWS))
    torch.testing.assert_close(fast.items().joined()[1:, :-1], items().joined()[1:, :-1], atol=1e-2, rtol=0)
    torch.testing.assert_close(fast.items().joined()[1:, -1], held[1:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("is_bridged", [False, True])
def test_a_served_profile_is_the_ridge_solution_with_its_own_slope(is_bridged):
    factors, users = fresh(rating.ExplicitALS, "MF"), np.arange(40)
    with torch.no_grad():
        factors.items.bias.normal_()
        start = torch.randn(40, 5) if is_bridged else torch.eye(5)[-1].expand(40, 5)
        prior = UserEmbedding(*start.split([3, 1, 1], 1))
        found = factors.fold_in(ROWS, users, prior) if is_bridged else factors.embed(ROWS, users, True)
        found = factors.user_vectors(found)
        own = ROWS.take(np.array([7]))
        x = factors.item_vectors().double().numpy()[own.items]
    weight = rating.PRIOR_WEIGHT if is_bridged else 1
    penalty = np.diag([weight] * 3 + [weight * rating.USER_BIAS_PENALTY, rating.SLOPE_PENALTY])
    wanted = np.linalg.solve(x.T @ x + penalty, x.T @ own.values + penalty @ start[7].numpy())
    np.testing.assert_allclose(found[7], wanted, atol=1e-4)


def test_biases_converge_to_the_ridge_solution(monkeypatch):
    monkeypatch.setattr(rating, "BIAS_SWEEPS", 40)
    factors = fresh(rating.ExplicitALS, "MF")
    with torch.no_grad():
        factors.start(ROWS)
    design = np.c_[np.eye(40)[ROWS.users], np.eye(25)[ROWS.items]]
    penalties = np.diag([rating.USER_BIAS_PENALTY] * 40 + [rating.ITEM_BIAS_PENALTY] * 25)
    wanted = np.linalg.solve(design.T @ design + penalties, design.T @ ROWS.values)[40:]
    np.testing.assert_allclose(factors.items.bias.detach()[:, 0], wanted, atol=1e-4)


def test_ranking_half_sweep_minimises_the_loss_over_all_pairs():
    factors = fresh(ranking.ImplicitALS, "MF")
    clicks = torch.zeros(ROWS.shape)
    clicks[ROWS.users, ROWS.items] = 1
    residual = clicks - clicks.sum(1, keepdim=True) * clicks.sum(0) / clicks.sum()
    weights = (clicks.sum(0) > 0) / (clicks.sum(0) + ranking.SMOOTHING)
    users, items = factors.users.vectors.detach().clone().requires_grad_(), factors.items.vectors.detach()
    minimise(
        lambda: ((residual - users @ items.T) ** 2 * weights).sum() + CONFIG.reg_weight * (users**2).sum(),
        [users],
    )
    with torch.no_grad():
        factors.fit_users(Shard.of(ROWS))
        error = ((residual - factors.users.vectors @ items.T) ** 2 * weights).sum(1) / (
            clicks.sum(1) + ranking.SMOOTHING
        )
        assert factors.mean_loss(ROWS, np.arange(40)) == pytest.approx(error.mean().item(), rel=1e-3)
    torch.testing.assert_close(factors.users.vectors[1:], users[1:], atol=2e-3, rtol=0)


def test_fm_scores_every_pair_of_features():
    factors = fresh(rating.ExplicitALS, "FM")
    with torch.no_grad():
        for parameter in factors.parameters():
            parameter.normal_()
    vectors, linear = [], 0
    for side, number in (factors.users, 5), (factors.items, 7):
        members = side.members.take(np.array([number]))
        shares = torch.tensor(members.values)[:, None]
        vectors += [side.vectors[number], *(side.attribute_vectors[members.items] * shares)]
        linear = linear + side.bias[number, 0] + (side.attribute_bias[members.items] * shares).sum()
    pairs = sum(a @ b for n, a in enumerate(vectors) for b in vectors[:n])
    torch.testing.assert_close(
        fitted(factors, np.array([5]))[0] @ factors.item_vectors(np.array([7]))[0], linear + pairs
    )


def test_left_out_bias_is_the_bias_refitted_without_the_rating(monkeypatch):
    monkeypatch.setattr(rating, "BIAS_SWEEPS", 40)
    factors = fresh(rating.ExplicitALS, "MF")
    with torch.no_grad():
        factors.start(ROWS)
        found = factors.left_out(ROWS, np.arange(40), factors.curvature(ROWS))[1][:, -1]
    beyond = ROWS.values - factors.items.bias.detach().numpy()[ROWS.items, 0]
    user_biases = np.bincount(ROWS.users, beyond, 40) / (ROWS.counts + rating.USER_BIAS_PENALTY)
    for row in range(len(ROWS)):
        others = (ROWS.items == ROWS.items[row]) & (np.arange(len(ROWS)) != row)
        wanted = (ROWS.values - user_biases[ROWS.users])[others].sum() / (
            others.sum() + rating.ITEM_BIAS_PENALTY
        )
        assert found[row] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("base", ["MF", "GMF", "DNN", "FM"])
def test_lazy_adam_and_the_meta_kernel_equal_dense_adam(described, base, monkeypatch):
    # Small batches leave most rows untouched for many steps.
    settings = {
        **described,
        "recipe": "paper",
        "base_model": base,
        "epochs": 2,
        "train_batch_size": 40,
        "meta_batch_size": 512,
    }
    fast = experiment(**settings).model.estimator.state_dict()
    monkeypatch.setattr(packing, "can_compile", lambda weights: False)
    slow = experiment(**settings).model.estimator.state_dict()
    for name in fast:
        torch.testing.assert_close(
            fast[name], slow[name], atol=4e-3, rtol=0, msg=lambda m, n=name: f"{n}: {m}"
        )


def test_our_adam_is_torchs():
    ours, theirs = (torch.nn.Parameter(torch.arange(4.0)) for _ in range(2))
    adam, stock = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(20):
        adam.step(ours.sin().sum())
        stock.zero_grad()
        theirs.sin().sum().backward()
        stock.step()
    torch.testing.assert_close(ours, theirs)
