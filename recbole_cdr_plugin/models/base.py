"""What every staged model shares. In the end each is one vector per user and one per target item."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_cdr_plugin.core.attributes import Attribute
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.layout import Basis, Layout
from recbole_cdr_plugin.core.rows import Cohort, Question, Rows, least_relevant
from recbole_cdr_plugin.networks.factors import Factors
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.networks.ranking_factors import RankingFactors
from recbole_cdr_plugin.networks.rating_factors import RatingFactors
from recbole_cdr_plugin.networks.sides import blank_table, build_sides


@dataclass(frozen=True)
class FactorStage:
    """Fit `factors` to `rows` of the training cohort. `probe` turns validation users into a test of it."""

    name: str
    factors: Factors
    rows: Callable[[Cohort], Rows]
    probe: Callable[[Question], tuple[Rows, Rows]]
    is_source: bool = (
        False  # no target rating is among its rows, so validation users can be in it from the start
    )


@dataclass(frozen=True)
class BridgeStage:
    name: str = "bridge"


def stage_seed(seed: int, name: str) -> int:
    """Each stage has a stream of its own, so that it comes out the same in every model that has it."""
    return zlib.crc32(f"{seed} {name}".encode())


def one_in_four(rows: Rows) -> tuple[Rows, Rows]:
    """Rows to fold in, and rows to predict from them."""
    is_asked = rows.positions % 4 == 2
    return rows.where(~is_asked), rows.where(is_asked)


class StagedModel(GeneralRecommender):
    """Subclasses list their `stages`, and say in `profiles` how a user's rows become a profile.

    Rows given to `stages` and `profiles` are prepared: standardised, or only the relevant ones.
    """

    input_type = InputType.POINTWISE
    needs_source = False
    source_basis = Basis.fallback_user  # of a user with source rows only
    scale: Tensor  # mean, spread, lowest and highest of the training ratings
    source_scales: Tensor  # mean and spread of each source's ratings
    least_relevant: Tensor  # for ranking: the lowest rating that counts, in each source and then the target
    transfer_share: Tensor  # how far a cold user's vector leaves the baseline's
    list_weight: Tensor  # for ratings: what a predicted spread adds to an item's log popularity in lists
    user_vectors: Tensor
    item_vectors: Tensor
    is_published: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.config = config
        self.layout = (
            dataset
            if isinstance(dataset, Layout)
            else getattr(dataset, "layout", None)
            or Layout(self.n_users, self.n_items, user_field=self.USER_ID)
        )
        if self.needs_source and self.layout.n_source_items == 1:
            raise SettingsError(
                f"{type(self).__name__} needs source_domain and target_domain, not a dataset."
            )
        self.is_ranking, self.is_paper = config["objective"] == "ranking", config["recipe"] == "paper"
        self.base, self.width = config["base_model"], config["embedding_size"]
        size = self.build()
        self.register_buffer("scale", torch.tensor([0.0, 1.0, -inf, inf]))
        self.register_buffer("source_scales", torch.tensor([[0.0, 1.0]] * len(self.layout.sources)))
        thresholds = [config["threshold"] if has_ratings else None for _, has_ratings in self.layout.sources]
        least = [least_relevant(threshold) for threshold in (*thresholds, config["threshold"])]
        self.register_buffer(
            "least_relevant", torch.tensor(least if self.is_ranking else [-inf] * len(least)).float()
        )
        self.register_buffer("transfer_share", torch.ones(()))
        self.register_buffer("list_weight", torch.zeros(()))
        self.register_buffer("user_vectors", blank_table(self.n_users, size))
        self.register_buffer("item_vectors", blank_table(self.n_items, size))
        self.register_buffer("is_published", torch.tensor(False))

    def build(self) -> int:
        """Make the modules, `target` among them, and return the length of the final vectors."""
        self.target = self.make_factors("target", self.n_items, self.layout.item_attributes)
        return self.target.size

    def stages(self) -> list[FactorStage | BridgeStage]:
        def probe(question: Question) -> tuple[Rows, Rows]:
            known = question.known.target
            return (known, question.asked) if len(known) else one_in_four(question.asked)

        return [FactorStage("target", self.target, lambda cohort: cohort.target, probe)]

    def profiles(self, cohort: Cohort) -> Tensor:
        return self.target.current(cohort.target, cohort.users, cohort.new_target)

    def item_features(self) -> Tensor:
        return self.target.features()[: self.n_items]

    def basis(self, cohort: Cohort) -> np.ndarray:
        cold = np.where(
            self.relevant_source(cohort.source).counts > 0, self.source_basis, Basis.fallback_user
        )
        if self.is_paper and self.source_basis == Basis.fallback_user:
            cold = np.where((cohort.users > 0) & (not cohort.new_target), Basis.untrained, cold)
        return np.where(self.relevant(cohort.target).counts > 0, Basis.target_ratings, cold).astype(np.uint8)

    @contextmanager
    def seeded(self, name: str) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(stage_seed(self.config["seed"], name))
            yield

    def make_factors(self, name: str, n_items: int, attributes: list[Attribute]) -> Factors:
        kind = RankingFactors if self.is_ranking else PaperFactors if self.is_paper else RatingFactors
        shape, both = (self.n_users, n_items), (self.layout.user_attributes, attributes)
        with self.seeded(name):
            return kind(*build_sides(self.base, shape, self.width, kind is RatingFactors, both))

    def note_scale(self, target: Rows) -> None:
        if not len(self.relevant(target)):
            raise DataError(
                "No target rating is above 0 or reaches the threshold, so no row counts as a like."
            )
        if not (self.is_paper or self.is_ranking):
            self.scale.copy_(torch.tensor([*target.moments, target.values.min(), target.values.max()]))

    def relevant(self, rows: Rows) -> Rows:
        return rows.reaching(self.least_relevant[-1].item())

    def _source_of(self, rows: Rows) -> np.ndarray | int:
        sizes = [size for size, _ in self.layout.sources]
        return np.searchsorted(np.cumsum(sizes), rows.columns, side="right") if len(sizes) > 1 else 0

    def relevant_source(self, rows: Rows) -> Rows:
        return rows.reaching(self.least_relevant.cpu().numpy()[self._source_of(rows)])

    def note_source_scales(self, source: Rows) -> None:
        if self.is_paper or not self.needs_source:
            return
        source = self.relevant_source(source)
        for number in range(len(self.source_scales)):
            own = source.where(np.broadcast_to(self._source_of(source) == number, len(source)))
            if not len(own):
                raise DataError("No rating of a source is above 0 or reaches the threshold.")
            self.source_scales[number] = torch.tensor(own.moments).to(self.source_scales)

    def prepared_source(self, rows: Rows) -> Rows:
        """A missing rating counts as an average one."""
        rows = self.relevant_source(rows)
        mean, spread = self.source_scales.cpu().numpy()[self._source_of(rows)].T
        return replace(rows, values=np.nan_to_num((rows.values - mean) / spread))

    def prepared(self, rows: Rows) -> Rows:
        mean, spread = self.scale[:2].tolist()
        return self.relevant(rows) if self.is_ranking else replace(rows, values=(rows.values - mean) / spread)

    def prepared_cohort(self, cohort: Cohort) -> Cohort:
        return replace(
            cohort, source=self.prepared_source(cohort.source), target=self.prepared(cohort.target)
        )

    @torch.no_grad()
    def embed(self, cohort: Cohort) -> Tensor:
        """The final vectors of any users, known or new, in the units of the ratings."""
        return self._in_rating_units(self.profiles(self.prepared_cohort(cohort)))

    def _in_rating_units(self, profiles: Tensor) -> Tensor:
        vectors = profiles * self.scale[1]
        vectors[:, self.width] += self.scale[0]
        return vectors

    def in_parts(self, cohort: Cohort) -> Iterator[Cohort]:
        """Few enough users at a time that their own bridges and histories fit in memory."""
        step = max(256, 2**23 // ((self.width + 2) * (self.width + self.config["history_length"])))
        if len(cohort) <= step:
            yield cohort
        else:
            yield from map(cohort.take, np.split(np.arange(len(cohort)), range(step, len(cohort), step)))

    @torch.no_grad()
    def publish(self, cohort: Cohort) -> None:
        """Make `predict` answer for these users from the weights as they are now."""
        self.eval()
        self.item_vectors.copy_(self.item_features())
        for part in self.in_parts(cohort):
            self.user_vectors[part.users] = self.embed(part)
        self.is_published.fill_(True)

    def unsaved(self) -> list[str]:
        """Weights that serving does not read: the tuned recipe folds every user in from their rows."""
        tables = (".users.vectors", ".users.bias")
        return [] if self.is_paper else [name for name in self.state_dict() if name.endswith(tables)]

    def calculate_loss(self, interaction: Any) -> Tensor:
        """The target base's squared error. It lets any trainer fit the model as TGT."""
        self.is_published.fill_(False)
        wanted = 1.0 if self.is_ranking else interaction[self.config["RATING_FIELD"]]
        return (self._scores(interaction) - wanted).square().mean()

    def _scores(self, interaction: Any) -> Tensor:
        users, items = interaction[self.USER_ID], interaction[self.ITEM_ID]
        if self.is_published:
            return (self.user_vectors[users] * self.item_vectors[items]).sum(-1)
        return (self._in_rating_units(self.target.profiles(users)) * self.target.features(items)).sum(-1)

    def predict(self, interaction: Any) -> Tensor:
        return self._scores(interaction).clamp(self.scale[2], self.scale[3])

    def full_sort_predict(self, interaction: Any) -> Tensor:
        if not self.is_published:
            raise NotImplementedError  # RecBole then falls back on `predict`
        return (self.user_vectors[interaction[self.USER_ID]] @ self.item_vectors.T).flatten()
