"""Fits CrossRank: the paths on each fold, their weights on what the folds hold out, and the paths on all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.crossrank.budget import choose_budget
from recbole_cdr_plugin.crossrank.examples import Examples, draw_examples
from recbole_cdr_plugin.crossrank.folds import can_cut_by_time, random_folds, time_folds
from recbole_cdr_plugin.crossrank.model import Model
from recbole_cdr_plugin.crossrank.paths import Paths, fit_paths
from recbole_cdr_plugin.crossrank.ranker import fit_ranker
from recbole_cdr_plugin.crossrank.rows import Layout
from recbole_cdr_plugin.crossrank.terms import fit_encoder
from recbole_cdr_plugin.crossrank.trends import fit_bestsellers
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.settings.crossrank import CrossRankConfig

BRIEF = 4  # how many times fewer steps the weights get when they serve only for the validation figure


class Trainer:
    """Keeps the folds' examples, so that a refit needs no new folds."""

    def __init__(
        self, config: CrossRankConfig, schema: Schema, train: Histories, predicts_future: bool
    ) -> None:
        self.config, self.schema = config, schema
        self.has_times = predicts_future and can_cut_by_time(train)
        self.budget = choose_budget(len(train.source) + len(train.target), self.has_times)
        if config.embedding_size:
            self.budget = replace(self.budget, width=config.embedding_size)
        domains = schema.target, *schema.sources
        content = ItemContent.stack(
            [domain.content or ItemContent.blank(len(domain.items)) for domain in domains]
        )
        self.encoder = fit_encoder(content)
        self.terms = self.encoder.encode(content)
        self.examples: list[Examples] = []

    def add_folds(self, train: Histories, n_folds: int, context: Context, prefix: str = "") -> None:
        """Hold rows of `train` out, fit the paths without them, and keep them as examples."""
        with context.stage(f"{prefix}folds") as stage:
            for fold in stage.progress(self._folds(train, n_folds, stage.random), unit="fold"):
                if len(fold.histories.target) and len(fold.interactions):
                    self.add_examples(self._fit_paths(fold.histories, stage.random), fold, stage.random)

    def add_examples(self, paths: Paths, held_out: HeldOut, rng: np.random.Generator) -> None:
        self.examples += draw_examples(paths, held_out, self.schema, self.budget.quota, rng)

    def fit(self, train: Histories, context: Context, prefix: str = "", is_brief: bool = False) -> Model:
        """The weights from the examples so far, and the paths from all of `train`."""
        config = self.config
        n_steps = self.budget.n_steps // BRIEF if is_brief else self.budget.n_steps
        with context.stage(f"{prefix}weights") as stage:
            ranker = fit_ranker(self.examples, n_steps, config.path_weights, config.paths, stage.random)
        for kind, trust in zip(("no_history", "cold", "warm"), ranker.trust.tolist()):
            context.chosen[f"trust_{kind}"] = round(trust, 3)
        with context.stage(f"{prefix}paths") as stage:
            bestsellers = fit_bestsellers(train.target, self.has_times)
            return Model(self._fit_paths(train, stage.random), ranker, self.encoder, bestsellers)

    def _fit_paths(self, train: Histories, rng: np.random.Generator) -> Paths:
        layout = Layout.fit(train, self.schema, self.has_times)
        return fit_paths(train, layout, self.terms, self.budget, "own" in self.config.paths, rng)

    def _folds(self, train: Histories, n_folds: int, rng: np.random.Generator) -> Iterator[HeldOut]:
        if self.has_times:
            return time_folds(train, n_folds, self.budget.quota, rng)
        has_content = self.terms.counts[: self.schema.n_items] > 0
        return random_folds(train, has_content, n_folds, self.budget.quota, rng)
