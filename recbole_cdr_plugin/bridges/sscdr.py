"""SSCDR (Kang et al., CIKM 2019): a mapping that also learns from source items."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.bridges.linear import MappingBridge

MARGIN = 1.0


class SemiSupervisedBridge(MappingBridge):
    def _as_user(self, users: UserFeatures, item_vectors: Tensor) -> UserFeatures:
        """The items' factors in place of the users' own, at their length."""
        length = users.factors.norm(dim=1, keepdim=True)
        return replace(users, factors=normalize(item_vectors[:, : self.shape.width]) * length)

    def inputs(self, users: UserFeatures) -> Tensor:
        """The user's vector averaged with its neighbours one hop away. Items count by their rating."""
        weights = (users.ratings + (users.ratings == 0)) * users.present
        neighbours = self._as_user(users, (users.history * weights[:, :, None]).sum(1))
        share = self.config.neighbour_weight * (users.lengths > 0)
        return torch.lerp(users.vector, neighbours.vector, share[:, None])

    def extra_loss(self, users: UserFeatures, targets: Tensor) -> Tensor:
        """Once mapped, a user's best-rated item should lie nearer their target than another user's does."""
        best = users.ratings.masked_fill(~users.present, -1e9).argmax(1, keepdim=True)
        liked, wanted = users.items.gather(1, best)[:, 0], targets[:, : self.shape.width]
        alone = replace(users, lengths=torch.zeros_like(users.lengths))

        def distance(items: Tensor) -> Tensor:
            mapped = self(self._as_user(alone, users.item_table[items]))[:, : self.shape.width]
            return (normalize(mapped) - normalize(wanted)).square().sum(1)

        hinges = (MARGIN + distance(liked) - distance(liked.roll(1))).relu() * (users.lengths > 0)
        return self.config.triplet_weight * wanted.square().mean() * hinges.sum()
