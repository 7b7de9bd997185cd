"""CrossRank's parts against dense calculations."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank import content, factors, folds, neighbours, training
from recbole_cdr_plugin.crossrank.network import MetaNetwork
from recbole_cdr_plugin.crossrank.rows import Layout
from recbole_cdr_plugin.crossrank.terms import fit_encoder
from recbole_cdr_plugin.crossrank.walks import Walk
from recbole_cdr_plugin.kernels import walks
from recbole_cdr_plugin.kernels.selection import (
    SAMPLE_STEP,
    UNUSED,
    bin_numbers,
    largest,
    largest_allowed,
    sample_items,
)

N_USERS, N_ITEMS = 80, 30


def random_domain(rng):
    users, items = (rng.random((N_USERS, N_ITEMS)) < 0.2).nonzero()
    values, times = rng.integers(1, 6, len(users)), rng.random(len(users))
    return Interactions.from_entries(users, items, values, (N_USERS, N_ITEMS), times)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return Histories(np.arange(N_USERS), random_domain(rng), random_domain(rng))


@pytest.fixture(scope="module")
def shard(data):
    columns = N_ITEMS + np.arange(N_ITEMS, dtype=np.int32)
    return Layout(columns, N_ITEMS, np.linspace(0, 1, 100), np.full(N_ITEMS, 3, np.float32), 3.0).shard(data)


@pytest.fixture(scope="module")
def rows(shard):
    return shard.rows


def dense(rows, entries):
    matrix = np.zeros((rows.n_users, rows.n_columns))
    matrix[rows.users, rows.columns] = entries
    return matrix


def dense_cosines(rows):
    strengths = dense(rows, rows.strengths)
    weights = np.sqrt(neighbours.TYPICAL_LENGTH / np.maximum(rows.lengths, 1))
    norms = np.sqrt((strengths**2).sum(axis=0) + 1)
    cosines = (strengths.T * weights) @ strengths / np.outer(norms, norms)
    np.fill_diagonal(cosines, 0)
    return cosines[:, :N_ITEMS]


@pytest.mark.parametrize("width", [8, 19])
def test_a_folded_in_user_solves_the_weighted_least_squares(shard, rows, width):
    confidences = 30 * rows.strengths
    model = factors.fit_factors(shard, confidences, width, 4, np.random.default_rng(0))
    items, users = model.embeddings.astype(float), model.fold_in(rows, confidences)
    for user, extra in enumerate(dense(rows, confidences)):
        penalty = factors.REGULARIZATION * np.sqrt((rows.lengths[user] + 1) / (model.mean_length + 1))
        gram = (items.T * (1 + extra)) @ items + penalty * np.eye(width)
        expected = np.linalg.solve(gram, items.T @ ((1 + extra) * (extra > 0)))
        np.testing.assert_allclose(users[user], expected, atol=2e-3)


def test_walks_add_up_the_cosines_of_the_history(shard, rows):
    table = neighbours.fit_neighbours(shard, N_ITEMS, window=N_ITEMS)
    items = np.tile(np.arange(N_ITEMS, dtype=np.int32), (N_USERS, 1))
    scores = Walk.start(table, rows).scores(items, N_ITEMS)
    strengths, cosines = dense(rows, rows.strengths), dense_cosines(rows)
    steps = strengths[:, :, None] * cosines
    seeds = steps.sum(axis=1) * (strengths[:, :N_ITEMS] == 0)
    expected = {
        walks.SOURCE_SUM: steps[:, N_ITEMS:].sum(axis=1),
        walks.SOURCE_BEST: steps[:, N_ITEMS:].max(axis=1),
        walks.TARGET_SUM: steps[:, :N_ITEMS].sum(axis=1),
        walks.SECOND_STEP: seeds @ cosines[:N_ITEMS],
    }
    for walk, values in expected.items():
        np.testing.assert_allclose(scores[:, walk], values, rtol=1e-4, atol=1e-6)


def test_a_window_bounds_what_a_heavy_user_adds():
    size = 5000
    heavy = Interactions.from_entries(np.zeros(size, int), np.arange(size), np.ones(size), (1, size))
    layout = Layout(size + np.arange(1, dtype=np.int32), size, np.zeros(0), np.ones(1), 1.0)
    shard = layout.shard(Histories(np.arange(1), Interactions.empty(1, 1), heavy))
    table = neighbours.fit_neighbours(shard, 50, window=10)
    assert np.count_nonzero(table.similarities[:, :, 0], axis=1).max() == 9


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 100])
def test_bin_numbers_agree_with_searchsorted(n_edges):
    rng = np.random.default_rng(0)
    edges = np.sort(rng.integers(0, 50, n_edges)).astype(float)
    values = np.r_[rng.integers(-2, 53, 300), np.nan, np.inf, -np.inf]
    np.testing.assert_array_equal(bin_numbers(edges, values), np.searchsorted(edges, values, "right"))


@pytest.mark.parametrize("share_allowed", [0.05, 0.5, 1])
@pytest.mark.parametrize("misleading", [0, 1])
def test_largest_allowed_agrees_with_sorting(share_allowed, misleading):
    rng = np.random.default_rng(0)
    values, allowed = rng.random(5000), rng.random(5000) < share_allowed
    values[::SAMPLE_STEP] += misleading
    expected = np.sort(np.argsort(-values * allowed)[:200])
    np.testing.assert_array_equal(largest_allowed(values, allowed, 200), expected)


def test_largest_agrees_with_sorting():
    values = np.random.default_rng(0).random(500, np.float32)
    assert set(largest(values, 20)) == set(np.argsort(-values)[:20])


def test_weighted_samples_estimate_a_sum_without_bias():
    rng, n_draws = np.random.default_rng(0), 4000
    weights, values = (rng.random(200, np.float32) ** 4 + 0.02), rng.random(200)
    items, labels = np.zeros((n_draws, 30), np.int32), np.zeros((n_draws, 30), np.float32)
    log_weights = sample_items(np.tile(weights, (n_draws, 1)), rng.random(n_draws), items, labels)
    assert (np.exp(log_weights) * values[items]).sum(axis=1).mean() == pytest.approx(values.sum(), rel=0.01)


def test_the_content_ridge_solves_its_normal_equations():
    rng = np.random.default_rng(0)
    texts = ItemContent([" ".join(rng.choice([f"word{n}" for n in range(12)], 3)) for _ in range(50)])
    terms, outputs = fit_encoder(texts).encode(texts), rng.standard_normal((50, 2), np.float32)
    path = content.fit_content_path(terms, outputs, np.ones(50))
    design = np.zeros(terms.shape)
    design[terms.users, terms.items] = terms.values
    gram = design.T @ design + content.REGULARIZATION * np.eye(12)
    np.testing.assert_allclose(np.linalg.norm(design, axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(
        path.coefficients, np.linalg.solve(gram, design.T @ (outputs - outputs.mean(0))), atol=1e-4
    )


def random_network(rng):
    shapes = training._initialize(3, 5, rng)
    return MetaNetwork(**{name: rng.standard_normal(p.shape, np.float32) / 3 for name, p in shapes.items()})


def torch_scores(p, users, features):
    codes = torch.tanh(users @ p["encoder"] + p["encoder_bias"])
    biases = p["hidden_bias"] + codes @ p["hidden_bias_by_code"]
    hidden = torch.relu(p["hidden"] @ features + biases[:, :, None])
    linear, output = p["linear"] + codes @ p["linear_by_code"], p["output"] + codes @ p["output_by_code"]
    return (linear[:, :, None] * features).sum(1) + (output[:, :, None] * hidden).sum(1)


def test_scores_and_gradients_are_those_of_autograd():
    rng = np.random.default_rng(0)
    network = random_network(rng)
    users, features = rng.standard_normal((6, 3), np.float32), rng.standard_normal((6, 5, 70), np.float32)
    labels, log_weights = np.zeros((6, 70), np.float32), rng.random((6, 70), np.float32)
    labels[:, :2], log_weights[:, :2], log_weights[:, -3:] = (1, 0.5), 0, UNUSED
    parameters = {name: torch.tensor(p, requires_grad=True) for name, p in asdict(network).items()}
    scores = torch_scores(parameters, torch.tensor(users), torch.tensor(features))
    others = torch.logsumexp((scores + torch.tensor(log_weights))[:, 2:], 1, keepdim=True)
    losses = torch.nn.functional.softplus(others - scores[:, :2]) * torch.tensor(labels[:, :2])
    losses.sum(1).mean().backward()
    np.testing.assert_allclose(network.score(users, features), scores.detach(), atol=1e-5)
    for name, gradient in training.gradients(network, users, features, log_weights, labels).items():
        np.testing.assert_allclose(gradient, parameters[name].grad, atol=1e-5)


def test_the_average_network_gives_the_mean_score():
    rng = np.random.default_rng(1)
    members = [random_network(rng) for _ in range(3)]
    inputs = rng.standard_normal((4, 3), np.float32), rng.standard_normal((4, 5, 9), np.float32)
    expected = np.mean([member.score(*inputs) for member in members], axis=0)
    np.testing.assert_allclose(MetaNetwork.average(members).score(*inputs), expected, atol=1e-5)


def test_a_cut_leaves_nothing_later_in_either_domain(data):
    for fold in folds.time_folds(data, 4, 100, np.random.default_rng(0)):
        known = fold.histories
        assert max(known.source.times.max(), known.target.times.max()) < fold.interactions.times.min()


def test_random_folds_hold_out_cold_and_warm_users(data):
    untimed = replace(data, target=replace(data.target, times=None))
    assert not folds.can_cut_by_time(untimed)
    for fold in folds.random_folds(untimed, np.ones(N_ITEMS, bool), 3, 100, np.random.default_rng(0)):
        assert not np.isin(fold.interactions.pairs, fold.histories.target.pairs).any()
        assert set(fold.histories.target.counts[fold.interactions.users] > 0) == {False, True}
