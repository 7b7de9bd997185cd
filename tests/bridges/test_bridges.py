"""Each bridge's mathematics against a plain calculation."""

import numpy as np
import pytest
import torch
from scipy.linalg import orthogonal_procrustes
from synthetic import experiment

from recbole_cdr_plugin.bridges import objectives
from recbole_cdr_plugin.bridges.losses import allowing_own_offsets
from recbole_cdr_plugin.bridges.tuned_fit import EPOCH_STEPS
from recbole_cdr_plugin.kernels.adam import Adam


def fitted_parts(task, name, **settings):
    """The estimator, its shared training users, and what its bridge reads of them."""
    run = experiment(name, **task, embedding_size=4, epochs=1, **settings)
    model = run.model.estimator
    shared = model.standardization(run.split.final).shared()
    return model, shared, model.features(shared)


@pytest.mark.parametrize("objective", ["rating", "ranking"])
def test_per_user_bridge_loss_has_the_gradient_of_the_per_rating_loss(task, objective, monkeypatch):
    run = experiment(**task, objective=objective, embedding_size=4, epochs=2)
    monkeypatch.setattr(objectives, "OWN_OFFSET_PENALTY", 1e12)
    model = run.model.estimator
    shared = model.standardization(run.split.final).shared()
    rows = shared.target
    with torch.no_grad():
        users, features = model.features(shared), model.target.item_vectors()
        loss = model._bridge_fit.task_loss(rows, shared.users, None)
    scores = model.target.user_vectors(model.target.decode(model.bridge(users))) @ features.T
    if objective == "rating":
        plain = (scores[rows.users, rows.items] - torch.tensor(rows.values)).square().sum()
    else:
        clicks = torch.zeros(rows.shape)
        clicks[rows.users, rows.items] = 1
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


@torch.no_grad()
def test_direct_weights_are_each_items_ridge_regression_on_what_the_bridge_leaves(task):
    with torch.enable_grad():
        model, shared, users = fitted_parts(task, "LinearBridge", objective="ranking")
    inputs, target = model.bridge.inputs(users).double().numpy(), model.target
    explained = target.user_vectors(target.decode(model.bridge(users))) @ target.item_vectors().T
    residual = shared.target.pattern().toarray() - explained.numpy()
    penalty, on_constant = model._bridge_fit.direct_penalties
    penalties = np.where(inputs.std(0) + np.abs(inputs.mean(0) - 1) < 1e-6, on_constant, penalty)
    wanted = np.linalg.solve(inputs.T @ inputs + np.diag(penalties), inputs.T @ residual)
    np.testing.assert_allclose(model.direct.T, wanted, atol=2e-4)


def test_sscdrs_triplet_loss_is_a_hinge_on_unit_vectors(task):
    model, _, users = fitted_parts(task, "SSCDR", triplet_weight=0.7)
    bridge, users, targets = model.bridge, users[:6], torch.randn(6, 6, generator=torch.manual_seed(0))
    liked = [
        items[ratings[:n].argmax()] for items, ratings, n in zip(users.items, users.ratings, users.lengths)
    ]

    def distance(user, item):
        factors = users.item_table[item, :4]
        vector = torch.cat([factors / factors.norm() * users.factors[user].norm(), users.offsets[user]])
        mapped, wanted = (
            (bridge.linear(vector) + bridge.layers(vector) * bridge.network_scale)[:4],
            targets[user, :4],
        )
        return (mapped / mapped.norm() - wanted / wanted.norm()).square().sum()

    hinges = sum(
        max(0, 1 + distance(user, liked[user]) - distance(user, liked[user - 1])) for user in range(6)
    )
    torch.testing.assert_close(
        bridge.extra_loss(users, targets), 0.7 * targets[:, :4].square().mean() * hinges
    )


def test_dcdcsr_mixes_the_target_with_the_procrustes_fit_of_the_source(task):
    model, shared, users = fitted_parts(task, "DCDCSR")
    source, target = (
        part.detach().double().numpy() for part in (users.factors, model.target.fitted(shared.users).factors)
    )
    centred = source - source.mean(0)
    rotation, strength = orthogonal_procrustes(centred, target - target.mean(0))
    aligned = centred @ rotation * strength / np.square(centred).sum() + target.mean(0)
    share = (shared.target.counts / shared.both.counts)[:, None]
    found = model._bridge_fit.mapping_targets(shared, users)[:, :4]
    np.testing.assert_allclose(found, share * target + (1 - share) * aligned, atol=1e-4)


@pytest.mark.parametrize("objective", ["rating", "ranking"])
def test_the_linear_bridge_is_ptupcdr_without_its_network(task, objective):
    chosen = {**task, "objective": objective, "embedding_size": 4}
    still = experiment("PTUPCDR", **chosen, learning_rate=1e-9, epochs=1).result["test_result"]
    assert experiment("LinearBridge", **chosen).result["test_result"] == pytest.approx(still, abs=2e-4)


@pytest.mark.parametrize("valid_ratio", [0.15, 0])
def test_an_epoch_samples_many_users_only_if_validation_decides_the_end(task, monkeypatch, valid_ratio):
    orders, epoch = [], Adam.epoch
    monkeypatch.setattr(
        Adam, "epoch", lambda adam, loss, order, size: orders.append(order) or epoch(adam, loss, order, size)
    )
    experiment(**task, user_batch_size=4, epochs=2, valid_ratio=valid_ratio)
    expected = 4 * EPOCH_STEPS if valid_ratio else 400
    assert {len(set(order)) for order in orders} == {expected}
    assert (set(orders[0]) != set(orders[1])) == bool(valid_ratio)
