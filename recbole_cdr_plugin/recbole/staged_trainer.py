"""Fits an estimator: first without the validation interactions, to choose, then with them."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories, ItemBasis
from recbole_cdr_plugin.recbole import evaluation
from recbole_cdr_plugin.recbole.models import StagedModel
from recbole_cdr_plugin.recbole.trainer import PluginTrainer
from recbole_cdr_plugin.scoring.answering import Examiner
from recbole_cdr_plugin.scoring.median import fit_medians
from recbole_cdr_plugin.scoring.outcome import Outcome
from recbole_cdr_plugin.scoring.scorer import Scorer


class StagedTrainer(PluginTrainer):
    """Set `context.shared` to a mapping, and runs that are given the same one fit each factor stage once."""

    model: StagedModel

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float | None], None] | None = None,
    ) -> tuple[float, dict[str, float] | None]:
        """As RecBole's. In the paper's recipe, `callback_fn` is called after each epoch of the last stage."""
        model, context, split, epochs = self.model, self.context, train_data._dataset.split, count()
        self.eval_collector.data_collect(train_data)

        def after_epoch() -> None:
            model.scorer = model.estimator.scorer()
            callback_fn(next(epochs), None)  # type: ignore[misc]

        context.predicts_future = split.predicts_future
        context.verbose, context.show_progress = verbose, show_progress
        context.on_last_epochs = after_epoch if callback_fn else None
        context.validate = lambda scorer: self._validate(scorer, valid_data)
        valid = (
            model.schema.to_predict(split.valid)
            if valid_data and split.valid and model.estimator.is_validated
            else None
        )
        model.known = split.tuning
        relevant = valid and HeldOut(model.schema.relevant(valid.histories), valid.interactions)
        model.estimator.fit(self._likes(split.tuning), relevant or None, context)
        if self.config["point_estimate"] == "median":
            model.medians = self._medians(split.tuning, relevant)
        if valid:
            self._validate(model.estimator.scorer(), valid_data)
            self._add_hparam_to_tensorboard(self.best_valid_score)
        model.known = split.final
        if split.final is not split.tuning:
            model.estimator.refit(self._likes(split.final), context)
        model.scorer = model.estimator.scorer()
        self.tensorboard.flush()
        if saved:
            self.save_checkpoint()
        return self.best_valid_score, self.best_valid_result

    def _medians(self, train: Histories, valid: HeldOut | None) -> dict[str, np.ndarray]:
        if not valid:
            return fit_medians(train.target.values, np.zeros(0), np.zeros(0))
        rows = valid.interactions
        predicted = self.model.estimator.scorer().predict(valid.histories, rows.users, rows.items)
        return fit_medians(train.target.values, predicted, rows.values)

    def _likes(self, histories: Histories) -> Histories:
        schema = self.model.schema
        likes = schema.relevant(histories)
        n_likes = np.bincount(schema.source_of(likes.source.items), minlength=len(schema.sources))
        for domain, n in zip((schema.target, *schema.sources), (len(likes.target), *n_likes)):
            if not n:
                raise DataError(
                    f"No training row of {domain.name} is a like: above 0, or reaching the threshold."
                )
        return likes

    def _validate(self, scorer: Scorer, valid_data: Any) -> float:
        self.model.scorer = scorer
        self.best_valid_score, self.best_valid_result = self._valid_epoch(valid_data)
        return self.best_valid_score if self.valid_metric_bigger else -self.best_valid_score

    def outcome(self, held_out: HeldOut, scored_by: Histories | None = None, phase: str = "test") -> Outcome:
        """The scores go by the held-out users' own histories, unless others are given."""
        model, config, training = self.model, self.config, self.model.known.target
        assert model.scorer, "fit or load the model first"
        listable = ItemBasis.of(training, model.estimator.described_items()) != ItemBasis.untrained
        protocol = config["eval_args"]["mode"][phase], max(config["topk"]), config["average_over"] == "row"
        examiner = Examiner(
            model.schema, training.item_counts, listable, *protocol, config["split_seed"], model.medians
        )
        return examiner(model.scorer, held_out, scored_by)

    def metrics(self, outcome: Outcome) -> dict[str, float]:
        return evaluation.metrics(self.config, outcome, self.model.known.target.item_counts)

    def evaluate(
        self,
        eval_data: Any,
        load_best_model: bool = True,
        model_file: Any = None,
        show_progress: bool = False,
    ) -> Any:
        """As RecBole's, whose own loop does it on one dataset."""
        held_out = getattr(eval_data._dataset, "held_out", None) if eval_data else None
        if held_out is None:
            return super().evaluate(eval_data, load_best_model, model_file)
        if load_best_model and model_file:
            self.load_checkpoint(model_file)
        return self.metrics(self.outcome(held_out, phase=eval_data._dataset.phase))
