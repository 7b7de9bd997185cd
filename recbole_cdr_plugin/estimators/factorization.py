"""A factor model of the target alone: TGT, the bases and the Bias baseline. The others build on it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.estimators.recipe import Recipe
from recbole_cdr_plugin.estimators.standardization import Standardization
from recbole_cdr_plugin.factors.model import FactorModel, Probe, UserEmbedding
from recbole_cdr_plugin.factors.sharing import fit_once
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.fitting.trend import best_half_life, faded
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer


class Factorization(Estimator, nn.Module):
    """Below `fit`, `refit` and `embed`, all histories are standardised."""

    source_basis: Basis | None = None  # of a user with source interactions only, if those are read
    is_joint = False  # whether one factor model has both domains
    transfer_share: Tensor  # how far a cold user's embedding leaves the baseline's
    list_weight: Tensor  # for ratings: what one spread of the prediction adds to an item's log popularity

    def __init__(self, config: Any, schema: Schema, recipe: Recipe) -> None:
        nn.Module.__init__(self)
        Estimator.__init__(self, config, schema)
        self.recipe, self.standardization = recipe, Standardization(schema)
        self.target = self._target_model()
        self.register_buffer("transfer_share", torch.ones(()))
        self.register_buffer("list_weight", torch.zeros(()))

    def _target_model(self) -> FactorModel:
        return self.recipe.factors("target", self.schema.n_items, self.schema.item_attributes)

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        self.to(context.device)
        self.valid_users = valid.histories.users if valid else np.zeros(0, int)
        if self.source_basis and "source" in self.recipe.standardizes:
            self.standardization.fit_sources(train.source)
        train = self._prepared(train, context)
        if valid:
            valid = HeldOut(
                self.standardization(valid.histories), self.standardization.of_target(valid.interactions)
            )
        self._fit_stages(train, valid, context)
        context.chosen |= self.recipe.calibrate(self.eval(), train, valid)

    def refit(self, train: Histories, context: Context) -> None:
        self._refit_stages(self._prepared(train, context), context)

    def fades(self, context: Context) -> bool:
        return context.predicts_future and self.recipe.fades

    def _prepared(self, train: Histories, context: Context) -> Histories:
        if "target" in self.recipe.standardizes:
            self.standardization.fit_target(train.target)
        context.chosen.pop("half_life", None)
        if self.fades(context) and np.isfinite(half_life := best_half_life(train.target)):
            context.chosen["half_life"] = half_life
            train = replace(train, target=faded(train.target, half_life))
        return self.standardization(train)

    def _refit_factors(
        self, name: str, model: FactorModel, interactions: Interactions, context: Context
    ) -> None:
        """A later period changes everyone. Validation users change only themselves."""
        with context.stage(f"{name} refit") as stage:
            refit = model.resume if context.predicts_future else model.refit
            fit_once(model, refit, interactions, self.valid_users, stage)

    def _fit_stages(
        self, train: Histories, valid: HeldOut | None, context: Context, is_last: bool = True
    ) -> None:
        probe = None
        if valid:
            users, given = valid.histories.users, valid.histories.target
            probe = (
                Probe(users, given, valid.interactions)
                if len(given)
                else Probe.one_in_four(users, valid.interactions)
            )
        self._fit_factors("target", self.target.fit, train.target, probe, context, is_last)

    def _refit_stages(self, train: Histories, context: Context) -> None:
        self._refit_factors("target", self.target, train.target, context)

    def _fit_factors(
        self, name: str, fit: Any, data: Any, probe: Probe | None, context: Context, is_last: bool
    ) -> None:
        """`fit` is a method of the factor model."""
        model = fit.__self__
        is_usable = probe is not None and model.width and len(probe.held_out)
        with context.stage(name, is_last) as stage:
            fit_once(model, fit, data, probe if is_usable else None, stage)
        context.chosen |= {f"{name}_{key}": value for key, value in model.chosen().items()}

    def user_embeddings(self, histories: Histories) -> UserEmbedding:
        return self.target.embed(histories.target, histories.users, histories.new_target)

    def user_vectors(self, histories: Histories, restored: bool = False) -> Tensor:
        """Their product with `item_vectors` is the score: standardised, unless `restored`."""
        return self._as_vectors(self.user_embeddings(histories), restored)

    def user_vectors_later(self, histories: Histories) -> Callable[[], Tensor]:
        """For calibration, which asks for the same users after each change of a share or a prior."""
        return partial(self.user_vectors, histories)

    def _as_vectors(self, embedding: UserEmbedding, restored: bool) -> Tensor:
        return self.target.user_vectors(self.standardization.restored(embedding) if restored else embedding)

    def item_vectors(self) -> Tensor:
        return self.target.item_vectors()[: self.schema.n_items]

    @torch.no_grad()
    def embed(self, histories: Histories) -> np.ndarray:
        """The vectors of any users, few enough at a time that their own bridges fit in memory."""
        width = self.target.width
        step = max(256, 2**23 // ((width + 2) * (width + getattr(self.config, "history_length", 0) + 1)))
        if self.training:
            self.eval()
        if len(histories) <= step:
            return self.user_vectors(self.standardization(histories), restored=True).cpu().numpy()
        order = np.argsort(histories.source.counts, kind="stable")  # like lengths need little padding
        first, *others = np.split(order, range(step, len(order), step))
        of_first = self.embed(histories.take(first))
        vectors = np.empty((len(order), of_first.shape[1]), np.float32)
        vectors[first] = of_first
        for rows in others:
            vectors[rows] = self.embed(histories.take(rows))
        return vectors

    def basis(self, histories: Histories) -> np.ndarray:
        if self.source_basis:
            cold = np.where(histories.source.counts > 0, self.source_basis, Basis.fallback_user)
        else:
            cold = self.target.basis_without_interactions(histories.users, histories.new_target)
        return np.where(histories.target.counts > 0, Basis.target_ratings, cold).astype(np.uint8)

    @torch.no_grad()
    def scorer(self) -> InnerProductScorer:
        self.eval()
        scorer = InnerProductScorer(lambda: self, self.item_vectors().cpu().numpy())
        _, spread, low, high = self.standardization.target.tolist()
        if np.isfinite(low):
            scorer.rating_range = np.array([low, high], np.float32)
        if self.list_weight:
            scorer.list_weight = np.array(self.list_weight.item() / spread, np.float32)
            scorer.log_popularity = self.log_popularity().cpu().numpy()
        return scorer

    def log_popularity(self) -> Tensor:
        return self.target.item_counts[: self.schema.n_items].log1p()

    def described_items(self) -> np.ndarray:
        return self.target.items.has_attributes().cpu().numpy()[: self.schema.n_items]

    def state(self) -> State:
        unread = () if self.recipe.keeps_user_tables else (".users.vectors", ".users.bias")
        weights = self.state_dict().items()
        return {name: tensor.cpu().numpy() for name, tensor in weights if not name.endswith(unread)}

    def load_state(self, state: State) -> None:
        unread = {name: tensor for name, tensor in self.state_dict().items() if ".users." in name}
        self.load_state_dict(
            unread | {name: torch.from_numpy(array) for name, array in state.items()}, assign=True
        )
