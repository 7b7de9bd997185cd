"""Batches, tables, graphs and the loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from joint_fixtures import JOINT, club_lists, estimator, fitted, histories, rows
from torch import nn

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.joint import training
from recbole_cdr_plugin.joint.batches import Sampler
from recbole_cdr_plugin.joint.domains import TARGET, Domains
from recbole_cdr_plugin.joint.graph import NeighbourSum
from recbole_cdr_plugin.joint.tables import RowAdam, Table

RANDOM, CLUBS = np.random.default_rng(0), np.arange(40) % 4
SOURCE_LISTS, TARGET_LISTS = club_lists(CLUBS, 21, 3, RANDOM), club_lists(CLUBS, 21, 3, RANDOM)
TRAIN = histories(SOURCE_LISTS, [*TARGET_LISTS[:35], [], [], [], [], []], 21, 21)
EVERYONE = HeldOut(TRAIN, rows(TARGET_LISTS, 21))
SMALL = {"embedding_size": 8, "share_embedding_size": 4, "epochs": 2}


@pytest.mark.parametrize("distribution", ["uniform", "popularity"])
def test_a_pass_has_each_row_once_and_negatives_that_the_user_lacks(distribution):
    taken = rows([[], [1], *[[2]] * 4, [3], [4]], 6)
    sampler = Sampler(taken, {distribution: 500}, np.random.default_rng(0))
    drawn = np.vstack([sampler.draw(3), sampler.draw(4)])
    assert sorted(drawn[:, 0] * 6 + drawn[:, 1]) == sorted(taken.pairs)
    assert (drawn[:, 2:] != drawn[:, 1:2]).mean() > 0.999
    shares = np.bincount(drawn[drawn[:, 0] == 1][0, 2:], minlength=6) / 500
    expected = [0, 0, 1 / 3, 1 / 3, 1 / 3, 0] if distribution == "uniform" else [0, 0, 4 / 6, 1 / 6, 1 / 6, 0]
    np.testing.assert_allclose(shares, expected, atol=0.06)


def test_a_user_who_has_every_item_does_not_hang_the_sampler():
    assert Sampler(rows([[], [1, 2]], 3), {"uniform": 1}, np.random.default_rng(0)).draw(5).shape == (5, 3)


def test_row_adam_is_torchs_sparse_adam():
    torch.manual_seed(0)
    table = Table(torch.arange(8), 3)
    peer = nn.Embedding.from_pretrained(table.weight.clone(), freeze=False, padding_idx=0, sparse=True)
    optimizers = RowAdam(table, 0.01), torch.optim.SparseAdam(peer.parameters(), 0.01)
    for _ in range(5):
        reads, aim = torch.randint(8, (2, 2, 2)), torch.randn(2, 2, 3)
        peer.zero_grad()
        for module, optimizer in zip((table, peer), optimizers):
            sum((module(numbers) - aim).square().sum() for numbers in reads).backward()
            optimizer.step()
    torch.testing.assert_close(table.weight, peer.weight.detach(), atol=1e-5, rtol=0)


def test_a_neighbour_sum_and_its_gradient_are_the_dense_matrixs():
    users = Domains.of(TRAIN, np.zeros(21, int), "cpu").users[TARGET]
    edges = torch.tensor(TRAIN.target.pattern().toarray())
    dense = edges / edges.sum(1, keepdim=True).clamp(min=1) / edges.sum(0).clamp(min=1).sqrt()
    vectors, back = torch.randn(21, 3, requires_grad=True), torch.randn(40, 3)
    found = NeighbourSum(users, 1, 0.5)(vectors)
    torch.testing.assert_close(found, dense @ vectors)
    torch.testing.assert_close(torch.autograd.grad(found, vectors, back)[0], dense.T @ back)


def test_it_stops_early_at_the_best_weights_and_refits_for_as_long(monkeypatch):
    monkeypatch.setattr(training, "LEAST_PATIENCE", 0)
    figures, seen = iter([1, 3, 2, 3, 9]), []

    def validate(scorer):
        seen.append(scorer.scores(TRAIN))
        return next(figures)

    model = estimator("DTCDR", TRAIN, eval_step=2, stopping_step=1)
    context = Context(validate=validate)
    model.fit(TRAIN, EVERYONE, context)
    assert [point["valid"] for point in context.curves] == [None, 1, None, 3, None, 2, None, 3]
    assert context.chosen == {"epochs": 4} and np.array_equal(model.scores(TRAIN), seen[1])
    model.refit(TRAIN, context)
    assert [point["stage"] for point in context.curves[8:]] == ["joint refit"] * 4


def test_validation_users_whom_the_model_cannot_score_choose_nothing():
    context = Context(validate=lambda scorer: 0.0)
    estimator("CLFM", TRAIN, epochs_without_validation=7).fit(
        TRAIN, EVERYONE.take(np.arange(35, 40)), context
    )
    assert [point["valid"] for point in context.curves] == [None] * 7 and not context.chosen


def test_divergence_is_an_error():
    with pytest.raises(TrainingError, match="diverged"):
        fitted("CLFM", TRAIN, learning_rate=1e30, epochs=5)


def test_natrs_source_is_frozen():
    short, long = (fitted("NATR", TRAIN, source_epochs=2, epochs=epochs).state() for epochs in (2, 5))
    same = {name for name in short if name.startswith("weights") and np.array_equal(short[name], long[name])}
    assert same == {"weights.source.users.weight", "weights.source.items.weight"}


@pytest.mark.parametrize("name", JOINT)
def test_fitting_and_loading_leave_the_callers_random_state(name):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    model, loaded = fitted(name, TRAIN, **SMALL), estimator(name, TRAIN, **SMALL)
    loaded.load_state(model.state())
    assert torch.equal(before[0], torch.get_rng_state()) and (before[1] == np.random.get_state()[1]).all()
    assert np.array_equal(loaded.scorer().scores(TRAIN), model.scorer().scores(TRAIN))


def train_all(rank=0):
    """Only the first process's validation says that the first epoch is best. CLFM's batches have one row."""
    scores = {}
    for name in JOINT:
        size = {"train_batch_size": 2 if name == "CLFM" else 512, "dropout_prob": 0, "drop_rate": 0}
        train = replace(TRAIN, target=TRAIN.target.without(np.arange(3, 40))) if name == "CLFM" else TRAIN
        model = estimator(name, train, **SMALL, **size, eval_step=1)
        figures = iter([1, 2] if rank else [2, 1])
        model.fit(train, EVERYONE, Context(validate=lambda _, figures=figures: next(figures)))
        scores[name] = torch.tensor(model.scorer().scores(train)[train.target.counts > 0])
    return scores


def train_as_rank(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    torch.save(train_all(rank), f"rank{rank}.pt")
    dist.destroy_process_group()


def test_two_processes_end_alike_and_agree_with_one(tmp_path):
    torch.multiprocessing.spawn(train_as_rank, (tmp_path,), nprocs=2)
    first, second, alone = torch.load("rank0.pt"), torch.load("rank1.pt"), train_all()
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for name in set(JOINT) - {"UniCDR"}:  # its masks are drawn for each process's own rows
        assert (first[name] - alone[name]).abs().max() < 0.02 * alone[name].std(), name
