import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import random_rows

from recbole_cdr_plugin.kernels import least_squares
from recbole_cdr_plugin.kernels.least_squares import Design, Prior, conjugate_gradient, grams, solve


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 34), st.booleans(), st.booleans(), st.sampled_from([9, 200]))
def test_both_backends_equal_numpy(seed, d, compiled, own_centers, n_items):
    torch.manual_seed(seed)
    rows = random_rows(seed, 19, n_items, 0.5)
    features, offsets, mixing = torch.randn(n_items, d), torch.randn(n_items), torch.randn(d, d)
    prior = Prior(mixing @ mixing.T / d + torch.eye(d), torch.randn(19 if own_centers else 1, d))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(least_squares, "is_compiled", lambda tensor: compiled)
        patch.setattr(least_squares, "FLOATS_AT_ONCE", 3000)  # several parts
        solved = solve(rows, Design(features, offsets), prior).numpy()
        summed = grams(rows, Design(features, offsets)).numpy()
    for owner in range(19):
        own = rows.take(np.array([owner]))
        x, y = features.double().numpy()[own.items], own.values - offsets.numpy()[own.items]
        p, c = prior.precision.double().numpy(), prior.center[owner if own_centers else 0].numpy()
        np.testing.assert_allclose(solved[owner], np.linalg.solve(x.T @ x + p, x.T @ y + p @ c), atol=2e-4)
        np.testing.assert_allclose(summed[owner], np.c_[x, y].T @ np.c_[x, y], atol=2e-3)


def test_threads_change_nothing(monkeypatch):
    rows, design = random_rows(0, 300, 50), Design(torch.randn(50, 5))
    prior = Prior(torch.eye(5), torch.zeros(1, 5))
    alone = solve(rows, design, prior)
    monkeypatch.setattr("recbole_cdr_plugin.kernels.compiled._WORK_PER_THREAD", 10)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 3)
    assert torch.equal(solve(rows, design, prior), alone)


def test_conjugate_gradient_solves():
    torch.manual_seed(0)
    root, right = torch.randn(8, 8), torch.randn(8, 2)
    matrix = root @ root.T + torch.eye(8)
    found = conjugate_gradient(lambda x: matrix @ x, right, lambda x: x, torch.zeros(8, 2), 40)
    torch.testing.assert_close(found, torch.linalg.solve(matrix, right), atol=3e-3, rtol=0)
