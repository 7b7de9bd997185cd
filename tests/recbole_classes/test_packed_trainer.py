from copy import deepcopy
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from sequence_fixtures import SMALL, prepare, write_shop

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.recbole import packed_trainer as packed

# Batches of one window or a few, so that a process's share is sometimes empty.
WITHOUT_NOISE = {"sampled_negatives": None, "train_batch_size": 8, "learning_rate": 0.001, "epochs": 1}


def test_recbole_trains_saves_and_reloads_it_by_name():
    from recbole.quick_start import load_data_and_model, run_recbole  # only after the plugin, also in workers

    write_shop()
    result = run_recbole("DIFSR", "shop", config_dict=SMALL | {"epochs": 15, "sampled_negatives": 4})
    assert result["test_result"]["recall@1"] > 0.9  # the last item alone would give 0.5
    (checkpoint,) = Path("saved").iterdir()
    config, model, *_, test = load_data_and_model(checkpoint)
    assert packed.PackedTrainer(config, model).evaluate(test) == result["test_result"]


def test_fit_stops_early_and_keeps_the_best_weights(monkeypatch):
    write_shop(20)
    run = prepare(epochs=20, eval_step=2, stopping_step=1)
    scores, weights = iter([0.1, 0.3, 0.2, 0.25]), {}
    monkeypatch.setattr(run.trainer, "_valid_epoch", lambda data: (score := next(scores), {"ndcg@20": score}))

    def remember(epoch, score):
        weights[epoch] = deepcopy(run.model.state_dict())

    assert run.trainer.fit(run.train, run.valid, saved=False, callback_fn=remember) == (0.3, {"ndcg@20": 0.3})
    torch.testing.assert_close(run.model.state_dict(), weights[3], rtol=0, atol=0)
    assert [epoch["valid"] for epoch in run.trainer.context.curves] == [
        None,
        0.1,
        None,
        0.3,
        None,
        0.2,
        None,
        0.25,
    ]
    assert set(run.trainer.context.seconds) == {"sequence", "validation"}
    assert not Path("saved").exists()


def test_the_last_epoch_is_always_validated():
    write_shop(20)
    run = prepare(epochs=3, eval_step=2)
    _, best = run.trainer.fit(run.train, run.valid, saved=False)
    assert [epoch["valid"] is not None for epoch in run.trainer.context.curves] == [False, True, True]
    assert run.trainer.evaluate(run.valid) == best


def test_divergence_stops_the_run():
    write_shop(20)
    run = prepare(learning_rate=1e30)
    with pytest.raises(TrainingError, match="diverged"):
        run.trainer.fit(run.train, run.valid, saved=False)


def test_the_rate_warms_up_and_decays():
    factors = [packed.rate_factor(progress, 0.2) for progress in (0, 0.1, 0.2, 0.6, 1)]
    assert factors == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_bfloat16_needs_the_setting_and_the_hardware(monkeypatch):
    write_shop(20)

    def loss(wanted, native):
        monkeypatch.setattr(packed, "has_native_bfloat16", lambda device: native)
        run = prepare(enable_amp=wanted)
        run.trainer.fit(run.train, saved=False)
        return run.trainer.context.curves[-1]["loss"]

    exact, reduced = loss(False, True), loss(True, True)
    assert loss(True, False) == exact != reduced
    assert reduced == pytest.approx(exact, rel=0.01)


def train_and_score():
    run = prepare(**WITHOUT_NOISE)
    run.trainer.fit(run.train, run.valid, saved=False)
    scores = run.model.full_sort_predict(run.test._dataset[:]).detach()
    return run.model.state_dict(), scores, run.trainer.context.curves[0]["loss"]


def train_as_rank(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    torch.save(train_and_score(), f"rank{rank}.pt")
    dist.destroy_process_group()


def test_two_processes_end_with_equal_weights_and_agree_with_one(tmp_path):
    write_shop(20)
    torch.multiprocessing.spawn(train_as_rank, (tmp_path,), nprocs=2)
    first, second = torch.load("rank0.pt"), torch.load("rank1.pt")
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first[1:], train_and_score()[1:], rtol=1e-3, atol=1e-3)
