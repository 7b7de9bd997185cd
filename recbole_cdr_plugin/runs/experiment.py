"""Train and test one model in memory, beside its baselines. Nothing here writes a run's folder."""

import logging
import time
from collections.abc import Mapping, MutableMapping
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from recbole.data import data_preparation
from recbole.utils import init_seed

from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.data.split import Split
from recbole_cdr_plugin.host.registry import model_part
from recbole_cdr_plugin.recbole.configuring import literal_config
from recbole_cdr_plugin.recbole.dataloader import CrossDomainDataLoader
from recbole_cdr_plugin.recbole.datasets import CrossDomainDataset
from recbole_cdr_plugin.recbole.evaluation import metrics
from recbole_cdr_plugin.runs.warm_start import warm_start_results
from recbole_cdr_plugin.scoring.outcome import Outcome
from recbole_cdr_plugin.settings.models import baselines_for
from recbole_cdr_plugin.settings.resolve import is_cross_domain

logger = logging.getLogger("recbole_cdr_plugin")
Shared = MutableMapping[str, Any] | None


@dataclass
class Experiment:
    config: Any
    dataset: Any
    loaders: Any  # training, validation and test
    model: Any = None
    trainer: Any = None
    outcome: Outcome | None = None  # of the test users, across domains
    result: dict[str, Any] = field(default_factory=dict)
    refitted: "Experiment | None" = None  # on all rows, after a test on the next period

    @property
    def served(self) -> "Experiment":
        return self.refitted or self

    @property
    def item_counts(self) -> np.ndarray:
        """Each item's training interactions, also for those that only the test has."""
        counts = self.split.final.target.item_counts
        return np.pad(counts, (0, self.test.interactions.n_items - len(counts) if self.test else 0))

    @property
    def split(self) -> Split:
        return self.loaders[0]._dataset.split

    @property
    def test(self) -> HeldOut | None:
        """Across domains: what the test asks."""
        return getattr(self.loaders[2]._dataset, "held_out", None)


def run_experiment(
    settings: dict[str, Any],
    shared: Shared = None,
    with_baselines: bool = True,
    frames: Mapping[str, Any] | None = None,
) -> Experiment:
    """`settings` are complete. Runs with the same `shared` mapping fit common stages once."""
    started = time.perf_counter()
    experiment = _prepare(settings, frames)
    seconds = {"data": time.perf_counter() - started}
    _fit(experiment, shared)
    result = experiment.result
    result["seconds"] = seconds | result["seconds"]
    if is_cross_domain(settings):
        result["counts"] = experiment.dataset.counts
    if settings.get("warm_start") and result["test_result"]:
        result["warm_start"] = warm_start_results(experiment.trainer, experiment.split.test)
    if with_baselines and result["test_result"]:
        baselines = _baselines(experiment, shared)
        result["baselines"] = {name: own["test_result"] for name, own in baselines.items()}
        for kind, group in result.get("groups", {}).items():
            group["baselines"] = {name: own["groups"][kind]["test_result"] for name, own in baselines.items()}
    return experiment


def for_serving(settings: dict[str, Any], frames: Mapping[str, Any]) -> Experiment:
    """A shop must not serve a model that lacks the period that it was tested on."""
    experiment = run_experiment(settings, frames=frames)
    if "test_from" in experiment.split.counts:
        logger.info("Refitting on all rows, for serving.")
        on_all = {"split_by": "time", "test_ratio": 0.0, "test_from": None, "tensorboard_dir": False}
        experiment.refitted = run_experiment(settings | on_all, frames=frames)
        experiment.result["seconds"]["refit on all rows"] = sum(
            experiment.refitted.result["seconds"].values()
        )
    return experiment


def _prepare(settings: dict[str, Any], frames: Mapping[str, Any] | None) -> Experiment:
    config = literal_config(settings["model"], None, settings)
    init_seed(config["seed"], config["reproducibility"])
    if is_cross_domain(settings):
        dataset = CrossDomainDataset(config, frames)
        logger.info(dataset)
        return Experiment(config, dataset, [CrossDomainDataLoader(config, part) for part in dataset.build()])
    dataset = model_part(config["model"], "Dataset")(config)
    logger.info(f"{config['dataset']}: {dataset.user_num - 1:,} users, {len(dataset):,} rows")
    with TemporaryDirectory() as nothing:  # RecBole would unpickle any loaders that it finds cached
        config["dataloaders_save_path"] = str(Path(nothing) / "none")
        loaders = data_preparation(config, dataset)
    config["dataloaders_save_path"] = None
    return Experiment(config, dataset, loaders)


def _fit(experiment: Experiment, shared: Shared, verbose: bool = True) -> None:
    config, (train, valid, test), held_out = experiment.config, experiment.loaders, experiment.test
    init_seed(config["seed"] + config["local_rank"], config["reproducibility"])
    experiment.model = model = model_part(config["model"], "Model")(config, train._dataset).to(
        config["device"]
    )
    experiment.trainer = trainer = model_part(config["model"], "Trainer")(config, model)
    context, by_epoch = trainer.context, []
    context.shared = shared

    def look_at_test(*_: object) -> None:
        by_epoch.append(trainer.evaluate(test))

    watch = look_at_test if held_out and config["recipe"] == "paper" else None
    trainer.fit(train, valid, verbose, False, config["show_progress"], watch)
    experiment.outcome = trainer.outcome(held_out) if held_out else None
    tested = trainer.metrics(experiment.outcome) if held_out else trainer.evaluate(test)
    experiment.result = {
        "model": config["model"],
        "test_result": tested or {},
        "best_valid_result": trainer.best_valid_result,
        "chosen_on_validation": context.chosen,
        "unused_settings": config["unused_settings"],
        "seconds": context.seconds,
        "curves": context.curves,
    }
    if held_out:
        experiment.result |= _details(experiment, held_out)
    if by_epoch:  # what the literature prints; it is chosen on the answers
        experiment.result["best_epoch_on_test_set"] = {
            name: min(e[name] for e in by_epoch) for name in tested
        }


def _details(experiment: Experiment, test: HeldOut) -> dict[str, Any]:
    trainer, split, outcome = experiment.trainer, experiment.split, experiment.outcome
    is_new = experiment.item_counts[test.interactions.items] == 0
    details: dict[str, Any] = {"test_rows_on_new_items": round(float(is_new.mean()), 4)}
    if outcome and experiment.config["eval_args"]["mode"]["test"] == "full":
        details["lists"] = outcome.variety(int(np.count_nonzero(experiment.item_counts)))
    for kind, group in split.groups.items():
        if users := split.schema.to_predict(group):
            figures = {"users": len(users), "test_result": trainer.metrics(trainer.outcome(users))}
            details.setdefault("groups", {})[kind] = figures
    return details


def _baselines(experiment: Experiment, shared: Shared) -> dict[str, dict[str, Any]]:
    """The plain answers for the same test users."""
    if experiment.config["model"] == "DIFSR":
        return {"Popularity": {"test_result": _most_popular_next(experiment)}}
    results = {}
    for name in baselines_for(experiment.config["objective"], experiment.split.predicts_future):
        config = copy(experiment.config)
        quiet = {"show_progress": False, "tensorboard_dir": False, "log_wandb": False}
        config.final_config_dict = config.final_config_dict | quiet | {"model": name, "model_spec": name}
        baseline = Experiment(config, experiment.dataset, experiment.loaders)
        _fit(baseline, shared, verbose=False)
        results[name] = baseline.result
    return results


def _most_popular_next(experiment: Experiment) -> dict[str, float]:
    dataset, (train, _, test) = experiment.dataset, (loader._dataset for loader in experiment.loaders)
    counts = np.bincount(train.inter_feat[dataset.iid_field].numpy(), minlength=dataset.item_num)
    best = np.argsort(-counts[1:], kind="stable")[: max(experiment.config["topk"])] + 1
    wanted = test.inter_feat[dataset.iid_field].numpy()
    held_out = Interactions.from_grouped(
        np.arange(len(wanted)), wanted, np.ones(len(wanted)), (len(wanted), len(counts))
    )
    return metrics(experiment.config, Outcome(held_out, lists=np.tile(best, (len(wanted), 1))), counts)
