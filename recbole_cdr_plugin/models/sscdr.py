from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.bridge import Bridge, BridgeShape, MappingBridge
from recbole_cdr_plugin.networks.reader import Users

MARGIN = 1.0


class SemiSupervisedBridge(MappingBridge):
    def __init__(
        self, shape: BridgeShape, hidden: int, neighbour_weight: float, triplet_weight: float
    ) -> None:
        super().__init__(shape, hidden)
        self.neighbour_weight, self.triplet_weight = neighbour_weight, triplet_weight

    def _as_user(self, users: Users, factors: Tensor) -> Tensor:
        """Item factors brought to the length of the user's own, and laid out as a user's vector."""
        width = self.shape.width
        length = users.vector[:, :width].norm(dim=1, keepdim=True)
        return torch.cat([normalize(factors[:, :width]) * length, users.vector[:, width:]], 1)

    def features(self, users: Users) -> Tensor:
        """The user's vector averaged with its neighbours one hop away. Items count by their rating."""
        weights = (users.ratings + (users.ratings == 0)) * users.present
        neighbours = self._as_user(users, (users.history * weights[:, :, None]).sum(1))
        return torch.lerp(users.vector, neighbours, self.neighbour_weight * (users.lengths > 0)[:, None])

    def extra_loss(self, users: Users, aims: Tensor) -> Tensor:
        """Once mapped, a user's best-rated item should lie nearer their aim than another user's does."""
        liked = users.items.gather(
            1, users.ratings.masked_fill(~users.present, -1e9).argmax(1, keepdim=True)
        )[:, 0]
        width, distances = self.shape.width, []
        for items in (liked, liked.roll(1)):
            vector = self._as_user(users, users.item_table[items])
            mapped = self(replace(users, vector=vector, lengths=torch.zeros_like(users.lengths)))
            distances.append((normalize(mapped[:, :width]) - normalize(aims[:, :width])).square().sum(1))
        hinges = (MARGIN + distances[0] - distances[1]).relu() * (users.lengths > 0)
        return self.triplet_weight * aims[:, :width].square().mean() * hinges.sum()


class SSCDR(BridgedModel):
    """A mapping that also learns from source items (Kang et al., CIKM 2019). See docs/models.md."""

    def make_bridge(self, shape: BridgeShape) -> Bridge:
        names = "mapping_hidden_size", "neighbour_weight", "triplet_weight"
        return SemiSupervisedBridge(shape, *(self.config[name] for name in names))
