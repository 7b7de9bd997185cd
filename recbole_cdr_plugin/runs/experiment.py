"""Train and test one model in memory, beside its baselines. Nothing here writes a run's folder."""

import logging
import sys
import time
from collections.abc import MutableMapping
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from recbole.data import data_preparation
from recbole.utils import get_model, init_seed

from recbole_cdr_plugin.core.defaults import dataset_name, model_defaults, plugin_models
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.data.dataloader import CrossDomainDataLoader
from recbole_cdr_plugin.data.dataset import CrossDomainDataset
from recbole_cdr_plugin.data.joint import JointDataset
from recbole_cdr_plugin.host.literal import literal_config
from recbole_cdr_plugin.host.registry import model_class, model_part
from recbole_cdr_plugin.runs.settings import is_cross_domain
from recbole_cdr_plugin.runs.warm_start import warm_start_results
from recbole_cdr_plugin.trainer.scoring import Outcome, metrics
from recbole_cdr_plugin.trainer.stock import stock_trainer

logger = logging.getLogger("recbole_cdr_plugin")
BASELINES = {"rating": ("Mean", "Bias"), "ranking": ("Popularity",)}


@dataclass
class Experiment:
    config: Any
    dataset: Any
    loaders: Any  # training, validation and test
    model: Any = None
    trainer: Any = None
    outcome: Outcome | None = None  # of the test users, across domains
    result: dict[str, Any] = field(default_factory=dict)


def run_experiment(
    settings: dict[str, Any], shared: MutableMapping[str, Any] | None = None, with_baselines: bool = True
) -> Experiment:
    """`settings` come from `resolve`. Runs with the same `shared` mapping fit common stages once."""
    started = time.perf_counter()
    experiment = _prepare(settings)
    seconds, config = {"data": time.perf_counter() - started}, experiment.config
    (_fit_own if config["model"] in plugin_models() else _fit_stock)(experiment, shared)
    result, trainer = experiment.result, experiment.trainer
    result |= {"model": config["model"], "best_valid_result": trainer.best_valid_result}
    result["seconds"] = seconds | result["seconds"]
    if isinstance(experiment.dataset, CrossDomainDataset):
        result["counts"] = experiment.dataset.split.counts
    if config["warm_start"] and result["test_result"]:
        result["warm_start"] = warm_start_results(trainer, experiment.dataset.split.test)
    if with_baselines and result["test_result"]:
        result["baselines"] = _baselines(experiment, shared)
    return experiment


def _prepare(settings: dict[str, Any]) -> Experiment:
    name, is_own = settings["model"], settings["model"] in plugin_models()
    dataset_label = dataset_name(settings) if is_cross_domain(settings) else settings["dataset"]
    config = literal_config(model_class(name) if is_own else name, dataset_label, settings)
    _check_evaluation(config)
    init_seed(config["seed"], config["reproducibility"])
    dataset = (model_part(name, "Dataset") if is_own else JointDataset)(config)
    is_cross = isinstance(dataset, CrossDomainDataset)
    logger.info(
        dataset if is_cross else f"{dataset_label}: {dataset.user_num - 1:,} users, {len(dataset):,} rows"
    )
    if is_cross and is_own:
        return Experiment(config, dataset, [CrossDomainDataLoader(config, part) for part in dataset.build()])
    if is_cross and max(config["topk"]) >= dataset.split.domains.target.rows.n_columns:
        raise SettingsError(f"topk {max(config['topk'])} is more than the target has items.")
    if name in ("EASE", "ADMMSLIM") and 20 * dataset.item_num**2 > psutil.virtual_memory().available:
        raise DataError(
            f"{name} inverts a matrix over all {dataset.item_num:,} items, which does not fit in memory."
        )
    with TemporaryDirectory() as nothing:  # RecBole would unpickle any loaders that it finds cached
        config["dataloaders_save_path"] = str(Path(nothing) / "none")
        loaders = data_preparation(config, dataset)
    config["dataloaders_save_path"] = None
    return Experiment(config, dataset, loaders)


def _check_evaluation(config: Any) -> None:
    name, _, cut = config["valid_metric"].lower().partition("@")
    cuts = [""] if config["objective"] == "rating" else [str(k) for k in config["topk"]]
    if name not in map(str.lower, config["metrics"]) or (cut not in cuts and name != "gauc"):
        raise SettingsError(f"valid_metric {config['valid_metric']} is not among the metrics and their topk.")
    if config["warm_start"] and not config["target_domain"]:
        raise SettingsError("warm_start needs source_domain and target_domain.")


def _fit_own(experiment: Experiment, shared: MutableMapping[str, Any] | None) -> None:
    config, (train, valid, test) = experiment.config, experiment.loaders
    init_seed(config["seed"] + config["local_rank"], config["reproducibility"])
    experiment.model = model = model_class(config["model"])(config, train._dataset).to(config["device"])
    experiment.trainer = trainer = model_part(config["model"], "Trainer")(config, model)
    trainer.shared = shared
    question = getattr(test._dataset, "question", None) if test else None
    by_epoch: list[dict[str, float]] = []

    def look_at_test(epoch: int, _: object) -> None:
        model.publish(question.known)  # type: ignore[union-attr]
        by_epoch.append(trainer.evaluate(test))

    watch = look_at_test if question and model.is_paper else None
    trainer.fit(train, valid, config["verbose"] is not False, False, config["show_progress"], watch)
    experiment.outcome = trainer.outcome(question) if question else None
    tested = trainer.metrics(experiment.outcome) if question else trainer.evaluate(test)
    experiment.result = {"test_result": tested or {}, "seconds": trainer.seconds, "curves": trainer.curves}
    if chosen := getattr(trainer, "chosen", None):
        experiment.result["chosen_on_validation"] = chosen
    if by_epoch:  # what the literature prints; it is chosen on the answers
        experiment.result["best_epoch_on_test_set"] = {
            name: min(e[name] for e in by_epoch) for name in tested
        }


def _fit_stock(experiment: Experiment, _: object) -> None:
    config, (train, valid, test) = experiment.config, experiment.loaders
    init_seed(config["seed"], config["reproducibility"])
    started = time.perf_counter()
    experiment.model = get_model(config["model"])(config, train._dataset).to(config["device"])
    experiment.trainer = trainer = stock_trainer(config, experiment.model)
    with TemporaryDirectory() as folder:
        trainer.saved_model_file = str(Path(folder) / "best.pth")
        trainer.fit(train, valid, show_progress=config["show_progress"] and sys.stderr.isatty())
        seconds = {"training": time.perf_counter() - started}
        tested = trainer.evaluate(test)
    experiment.outcome = trainer.last_outcome if tested else None
    curves = [
        {"stage": "training", "epoch": epoch + 1, "loss": loss, "valid": None}
        for epoch, loss in trainer.train_loss_dict.items()
    ]
    experiment.result = {"test_result": tested or {}, "seconds": seconds, "curves": curves}


def _baselines(
    experiment: Experiment, shared: MutableMapping[str, Any] | None
) -> dict[str, dict[str, float]]:
    """The plain answers for the same test users."""
    if experiment.config["model_family"] == "sequential":
        return {"Popularity": _most_popular_next(experiment)}
    results = {}
    for name in BASELINES[experiment.config["objective"]]:
        config, defaults = copy(experiment.config), model_defaults(name, {})
        fixed = {"model": name, "recipe": "tuned", "verbose": False}
        quiet = {"show_progress": False, "tensorboard_dir": False, "log_wandb": False}
        config.final_config_dict = defaults | config.final_config_dict | fixed | quiet
        baseline = Experiment(config, experiment.dataset, _plain_loaders(experiment, config))
        _fit_own(baseline, shared)
        results[name] = baseline.result["test_result"]
    return results


def _plain_loaders(experiment: Experiment, config: Any) -> Any:
    if not isinstance(experiment.dataset, JointDataset):
        return experiment.loaders
    return [CrossDomainDataLoader(config, part) for part in CrossDomainDataset(config).build()]


def _most_popular_next(experiment: Experiment) -> dict[str, float]:
    dataset, (train, _, test) = experiment.dataset, (loader._dataset for loader in experiment.loaders)
    counts = np.bincount(train.inter_feat[dataset.iid_field].numpy(), minlength=dataset.item_num)
    best = np.argsort(-counts[1:], kind="stable")[: max(experiment.config["topk"])] + 1
    wanted = test.inter_feat[dataset.iid_field].numpy()
    asked = Rows.from_grouped(
        np.arange(len(wanted)), wanted, np.ones(len(wanted)), (len(wanted), len(counts))
    )
    return metrics(experiment.config, Outcome(asked, lists=np.tile(best, (len(wanted), 1))), counts)
