"""Ratings in units of their domain's spread, so that any scale gives the same model."""

from dataclasses import replace
from math import inf

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.factors.model import UserEmbedding


class Standardization(nn.Module):
    """It changes nothing on a side until it is fitted to that side."""

    target: Tensor  # mean, spread, lowest and highest rating
    sources: Tensor  # each one's mean and spread

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.schema = schema
        self.register_buffer("target", torch.tensor([0.0, 1.0, -inf, inf]))
        self.register_buffer("sources", torch.tensor([[0.0, 1.0]] * max(len(schema.sources), 1)))

    def fit_target(self, ratings: Interactions) -> None:
        self.target.copy_(torch.tensor([*ratings.moments, ratings.values.min(), ratings.values.max()]))

    def fit_sources(self, ratings: Interactions) -> None:
        sources = self.schema.source_of(ratings.items)
        for number, moments in enumerate(self.sources):
            own = ratings if len(self.sources) == 1 else ratings.where(sources == number)
            moments.copy_(torch.tensor(own.moments))

    def of_target(self, ratings: Interactions) -> Interactions:
        mean, spread, *_ = self.target.tolist()
        return replace(ratings, values=(ratings.values - mean) / spread)

    def forward(self, histories: Histories) -> Histories:
        """A missing source rating counts as an average one."""
        source, moments = histories.source, self.sources.cpu().numpy()
        mean, spread = (moments if len(moments) == 1 else moments[self.schema.source_of(source.items)]).T
        source = replace(source, values=np.nan_to_num((source.values - mean) / spread))
        return replace(histories, source=source, target=self.of_target(histories.target))

    def restored(self, embedding: UserEmbedding) -> UserEmbedding:
        """The embedding whose scores are on the target's own scale."""
        mean, spread, *_ = self.target
        return UserEmbedding(
            embedding.factors * spread, embedding.bias * spread + mean, embedding.slope * spread
        )
