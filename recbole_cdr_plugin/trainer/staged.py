"""Runs a model's stages in order: first without the validation users, to choose, then with them."""

import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.rows import Cohort, Question
from recbole_cdr_plugin.data.dataloader import training_of
from recbole_cdr_plugin.models.base import BridgeStage, FactorStage, StagedModel, stage_seed
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.networks.ranking_factors import RankingFactors
from recbole_cdr_plugin.networks.rating_factors import RatingFactors
from recbole_cdr_plugin.trainer import published
from recbole_cdr_plugin.trainer.alternating import Probe, fit_alternating, fit_source, refit_alternating
from recbole_cdr_plugin.trainer.base import PluginTrainer
from recbole_cdr_plugin.trainer.bridging import BridgeFit, in_both
from recbole_cdr_plugin.trainer.calibration import calibrate
from recbole_cdr_plugin.trainer.context import Context, Epochs
from recbole_cdr_plugin.trainer.scoring import Outcome, listed, metrics, predicted
from recbole_cdr_plugin.trainer.sharing import FittedStage, SharedStages, stage_key


class StagedTrainer(PluginTrainer):
    """Set `shared` to a mapping, and runs that are given the same one fit each factor stage once."""

    model: StagedModel
    shared: SharedStages | None = None

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float | None], None] | None = None,
    ) -> tuple[float, dict[str, float] | None]:
        """In the paper's recipe, `callback_fn` is called after each epoch of the last stage."""
        self._verbose, self._show_progress, self._callback = verbose, show_progress, callback_fn
        self.eval_collector.data_collect(train_data)
        training, model = training_of(train_data, valid_data), self.model
        self.item_counts = training.final.target.column_counts
        if split := getattr(train_data._dataset, "split", None):
            self._owned = split.owned
        self._bridge_fit = (
            BridgeFit(model) if isinstance(model, BridgedModel) and not model.is_paper else None
        )
        self._valid_users = training.valid.known.users if training.valid else np.zeros(0, int)
        model.note_source_scales(training.tuning.source)
        self._run_stages(training.tuning, training.valid)
        if training.valid and valid_data:
            model.publish(training.valid.known)
            self.best_valid_score, self.best_valid_result = self._valid_epoch(valid_data)
            self._add_hparam_to_tensorboard(self.best_valid_score)
        if training.final is not training.tuning and not model.is_paper:
            self._run_stages(training.final, None, refit=True)
        started = time.perf_counter()
        model.publish(training.final)
        self.seconds["vectors"] = time.perf_counter() - started
        self.tensorboard.flush()
        if saved:
            self.save_checkpoint()
        return self.best_valid_score, self.best_valid_result

    def _run_stages(self, cohort: Cohort, valid: Question | None, refit: bool = False) -> None:
        model = self.model
        stages = [s for s in model.stages() if not (refit and isinstance(s, FactorStage) and s.is_source)]
        model.note_scale(cohort.target)
        cohort = model.prepared_cohort(cohort)
        valid = valid and Question(model.prepared_cohort(valid.known), model.prepared(valid.asked))
        for stage in stages:
            name, started = f"{stage.name} refit" if refit else stage.name, time.perf_counter()
            random = np.random.default_rng(stage_seed(self.config["seed"], name))
            context = Context(name, self.config, random, self.record_epoch, self._show_progress)
            if isinstance(stage, BridgeStage):
                with model.seeded(name):  # for dropout
                    self._fit_bridge(context, cohort, valid, refit)
            else:
                self._fit_factors(context, stage, cohort, valid, refit, is_last=stage is stages[-1])
            self.seconds.setdefault(name, time.perf_counter() - started)
            if self._verbose:
                self.logger.info(f"{name}: {time.perf_counter() - started:.1f} s")

        if not (refit or model.is_paper):
            calibrate(model, cohort, valid)

    def _fit_bridge(self, context: Context, cohort: Cohort, valid: Question | None, refit: bool) -> None:
        assert isinstance(self.model, BridgedModel)
        if len(in_both(cohort)) < 2:
            raise DataError("Too few training users have rows in both domains to fit a bridge.")
        if self._bridge_fit is None:
            self._run_epochs(
                context, published.bridge_epochs(context, self.model, in_both(cohort)), is_last=True
            )
        elif refit:
            self._bridge_fit.refit(context, cohort)
        else:
            self._bridge_fit.fit(context, cohort, valid)

    def _fit_factors(
        self,
        context: Context,
        stage: FactorStage,
        cohort: Cohort,
        valid: Question | None,
        refit: bool,
        is_last: bool,
    ) -> None:
        factors, rows, started = stage.factors, stage.rows(cohort), time.perf_counter()
        probe = Probe(valid.known.users, *stage.probe(valid)) if valid and factors.width else None
        probe = probe if probe and len(probe.asked) else None
        # A watched stage must really run; its weights still serve others.
        is_watched = is_last and self.model.is_paper and self._callback is not None
        shared = {} if self.shared is None else self.shared
        key = "" if self.shared is None else stage_key(context, factors, rows, probe)
        if not is_watched and (fitted := shared.get(key)):
            factors.load_state_dict(fitted.weights)
            self.curves += fitted.curve
            self.seconds[context.name] = fitted.seconds
            return
        if isinstance(factors, PaperFactors):
            self._run_epochs(context, published.factor_epochs(context, factors, rows), is_last)
        elif isinstance(factors, RatingFactors | RankingFactors):
            if refit:
                refit_alternating(context, factors, rows, self._valid_users)
            else:
                (fit_source if stage.is_source else fit_alternating)(context, factors, rows, probe)
        if self.shared is not None:
            curve = [point for point in self.curves if point["stage"] == context.name]
            self.shared[key] = FittedStage(
                deepcopy(factors.state_dict()), curve, time.perf_counter() - started
            )

    def _run_epochs(self, context: Context, epochs: Epochs, is_last: bool) -> None:
        for epoch, loss in enumerate(epochs):
            context.record(loss)
            if is_last and self._callback:
                self._callback(epoch, None)

    @property
    def chosen(self) -> dict[str, float]:
        """What the tuned recipe settled on."""
        fitted = {s.name: s.factors for s in self.model.stages() if isinstance(s, FactorStage)}
        rated = {name: f for name, f in fitted.items() if isinstance(f, RatingFactors) and f.width}
        penalties = {f"{name}_penalty": factors.penalty.item() for name, factors in rated.items()}
        if self.model.needs_source and not self.model.is_paper:
            penalties["transfer_share"] = round(self.model.transfer_share.item(), 3)
        return penalties | (self._bridge_fit.chosen if self._bridge_fit else {})

    def outcome(self, question: Question, vectors: torch.Tensor | None = None) -> Outcome:
        """For the users' published vectors, or for others given."""
        model = self.model
        vectors = model.user_vectors[question.known.users] if vectors is None else vectors
        if model.is_ranking:
            return listed(
                vectors,
                model.item_vectors,
                question.asked,
                self._owned(question.known),
                max(self.config["topk"]),
            )
        return predicted(vectors, model.item_vectors, question.asked, *model.scale[2:].tolist())

    def metrics(self, outcome: Outcome) -> dict[str, float]:
        return metrics(self.config, outcome, self.item_counts)

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> Any:
        question = getattr(eval_data._dataset, "question", None) if eval_data else None
        if question is None:
            return super().evaluate(eval_data, load_best_model, model_file)
        if load_best_model and model_file:
            self.load_checkpoint(model_file)
        self.item_counts = eval_data._dataset.split.training.final.target.column_counts
        self._owned = eval_data._dataset.split.owned
        return self.metrics(self.outcome(question))
