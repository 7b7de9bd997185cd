"""Each fast path against plain autograd from the same start."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from synthetic import experiment, random_rows

from recbole_cdr_plugin.core.attributes import Attribute
from recbole_cdr_plugin.networks import ranking_factors as ranking
from recbole_cdr_plugin.networks import rating_factors as rating
from recbole_cdr_plugin.networks.losses import allowing_own_offsets
from recbole_cdr_plugin.networks.sides import build_sides
from recbole_cdr_plugin.solvers.adam import Adam
from recbole_cdr_plugin.trainer import bridging, published

ROWS = random_rows(1, 40, 25)


def fresh(kind, base):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    attributes = [[Attribute("tags", random.integers(0, 3, (n, 2)) * [1, 0] + [0, 3], 4)] for n in ROWS.shape]
    factors = kind(*build_sides(base, ROWS.shape, 3, kind is rating.RatingFactors, attributes))
    with torch.no_grad():
        factors.note_rows(ROWS)
        factors.items.vectors.normal_()
        factors.users.vectors.normal_()
    return factors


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
    scores = (factors.profiles(ROWS.owners) * factors.features(ROWS.columns)).sum(1)
    return (scores - torch.tensor(ROWS.values)).square().sum()


@pytest.mark.parametrize("base", ["MF", "GMF", "DNN", "FM"])
def test_each_half_sweep_is_the_minimum_that_autograd_finds(base):
    fast = fresh(rating.RatingFactors, base)
    slow = deepcopy(fast)
    users, items = slow.users, slow.items

    def own_bias():  # in an FM the id's pairs with its attributes count with it
        return users()[:, -1] - users.prior(1.0, 1.0).center[:, -1]

    minimise(
        lambda: (
            squared_error(slow)
            + users.vectors.square().sum()
            + rating.USER_BIAS_PENALTY * own_bias().square().sum()
        ),
        [users.vectors, users.bias],
    )
    with torch.no_grad():
        fast.fit_users(ROWS)
        held = items()[:, -1]
    torch.testing.assert_close(fast.users()[1:], users()[1:], atol=5e-3, rtol=0)

    def item_loss():
        scores = (slow.profiles(ROWS.owners) * slow.features(ROWS.columns))[:, :-1].sum(1) + held[
            ROWS.columns
        ]
        return (scores - torch.tensor(ROWS.values)).square().sum() + items.vectors.square().sum()

    minimise(item_loss, [items.vectors])
    with torch.no_grad():
        fast.fit_items(ROWS)
    torch.testing.assert_close(fast.items()[1:, :-1], items()[1:, :-1], atol=1e-2, rtol=0)
    torch.testing.assert_close(fast.items()[1:, -1], held[1:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("is_bridged", [False, True])
def test_a_served_profile_is_the_ridge_solution_with_its_own_slope(is_bridged):
    factors, users = fresh(rating.RatingFactors, "MF"), np.arange(40)
    with torch.no_grad():
        factors.items.bias.normal_()
        start = torch.randn(40, 5) if is_bridged else torch.eye(5)[-1].expand(40, 5)
        found = factors.fold_in(ROWS, users, start) if is_bridged else factors.current(ROWS, users, True)
        own = ROWS.take(np.array([7]))
        x = factors.features().double().numpy()[own.columns]
    weight = rating.BRIDGE_WEIGHT if is_bridged else 1
    penalty = np.diag([weight] * 3 + [weight * rating.USER_BIAS_PENALTY, rating.SLOPE_PENALTY])
    wanted = np.linalg.solve(x.T @ x + penalty, x.T @ own.values + penalty @ start[7].numpy())
    np.testing.assert_allclose(found[7], wanted, atol=1e-4)


def test_biases_converge_to_the_ridge_solution(monkeypatch):
    monkeypatch.setattr(rating, "BIAS_SWEEPS", 40)
    factors = fresh(rating.RatingFactors, "MF")
    with torch.no_grad():
        factors.fit_biases(ROWS)
    design = np.c_[np.eye(40)[ROWS.owners], np.eye(25)[ROWS.columns]]
    penalties = np.diag([rating.USER_BIAS_PENALTY] * 40 + [rating.ITEM_BIAS_PENALTY] * 25)
    wanted = np.linalg.solve(design.T @ design + penalties, design.T @ ROWS.values)[40:]
    np.testing.assert_allclose(factors.items.bias.detach()[:, 0], wanted, atol=1e-4)


def test_ranking_half_sweep_minimises_the_loss_over_all_pairs():
    factors = fresh(ranking.RankingFactors, "MF")
    clicks = torch.zeros(ROWS.shape)
    clicks[ROWS.owners, ROWS.columns] = 1
    residual = clicks - clicks.sum(1, keepdim=True) * clicks.sum(0) / clicks.sum()
    weights = (clicks.sum(0) > 0) / (clicks.sum(0) + ranking.SMOOTHING)
    users, items = factors.users.vectors.detach().clone().requires_grad_(), factors.items.vectors.detach()
    minimise(
        lambda: ((residual - users @ items.T) ** 2 * weights).sum() + ranking.PENALTY * (users**2).sum(),
        [users],
    )
    with torch.no_grad():
        factors.fit_users(ROWS)
    torch.testing.assert_close(factors.users.vectors[1:], users[1:], atol=2e-3, rtol=0)


def test_fm_scores_every_pair_of_features():
    factors = fresh(rating.RatingFactors, "FM")
    with torch.no_grad():
        for parameter in factors.parameters():
            parameter.normal_()
    vectors, linear = [], 0
    for side, number in (factors.users, 5), (factors.items, 7):
        members = side.members.take(np.array([number]))
        shares = torch.tensor(members.values)[:, None]
        vectors += [side.vectors[number], *(side.attribute_vectors[members.columns] * shares)]
        linear = linear + side.bias[number, 0] + (side.attribute_bias[members.columns] * shares).sum()
    pairs = sum(a @ b for n, a in enumerate(vectors) for b in vectors[:n])
    torch.testing.assert_close(
        factors.profiles(np.array([5]))[0] @ factors.features(np.array([7]))[0], linear + pairs
    )


@pytest.mark.parametrize("objective", ["rating", "ranking"])
def test_per_user_bridge_loss_has_the_gradient_of_the_per_rating_loss(task, objective, monkeypatch):
    run = experiment(**task, objective=objective, embedding_size=4, epochs=2)
    monkeypatch.setattr(bridging, "OWN_OFFSET_PENALTY", 1e12)
    model = run.model
    cohort = bridging.in_both(model.prepared_cohort(run.dataset.split.training.final))
    rows = cohort.target
    with torch.no_grad():
        users, features = model.read(cohort), model.target.features()
        loss = bridging.BridgeFit(model)._task_loss(rows, cohort.users, None)
    scores = model.target.from_bridge(model.bridge(users)) @ features.T
    if objective == "rating":
        plain = (scores[rows.owners, rows.columns] - torch.tensor(rows.values)).square().sum()
    else:
        clicks = torch.zeros(rows.shape)
        clicks[rows.owners, rows.columns] = 1
        plain = (scores - clicks).square().sum()
    weights = list(model.bridge.parameters())
    fast, slow = (torch.autograd.grad(value, weights) for value in (loss(model.bridge(users)).sum(), plain))
    for one, other in zip(fast, slow):
        torch.testing.assert_close(one, other, atol=2e-2 + 2e-3 * other.abs().max().item(), rtol=0)


def test_own_offset_is_the_best_penalised_shift():
    torch.manual_seed(0)
    table = torch.cat([torch.randn(9, 2), torch.ones(9, 1), torch.randn(9, 1)], 1)
    errors = table @ (extended := torch.tensor([0.3, -1.0, 0.5, -1.0]))
    shift = -errors.sum() / (9 + 5)
    gram = allowing_own_offsets((table.T @ table)[None], 2, 5.0)[0]
    torch.testing.assert_close(extended @ gram @ extended, (errors + shift).square().sum() + 5 * shift**2)


def test_left_out_bias_is_the_bias_refitted_without_the_rating(monkeypatch):
    monkeypatch.setattr(rating, "BIAS_SWEEPS", 40)
    factors = fresh(rating.RatingFactors, "MF")
    with torch.no_grad():
        factors.fit_biases(ROWS)
        found = factors.left_out(ROWS, np.arange(40), factors.curvature(ROWS))[1][:, -1]
    beyond = ROWS.values - factors.items.bias.detach().numpy()[ROWS.columns, 0]
    user_biases = np.bincount(ROWS.owners, beyond, 40) / (ROWS.counts + rating.USER_BIAS_PENALTY)
    for row in range(len(ROWS)):
        others = (ROWS.columns == ROWS.columns[row]) & (np.arange(len(ROWS)) != row)
        wanted = (ROWS.values - user_biases[ROWS.owners])[others].sum() / (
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
    fast = experiment(**settings).model.state_dict()
    monkeypatch.setattr(published, "can_compile", lambda context: False)
    slow = experiment(**settings).model.state_dict()
    for name in fast.keys() - {"user_vectors"}:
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
