"""What the training loop and the estimator ask of a network."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import BOTH, Domains
from recbole_cdr_plugin.joint.layers import cross_entropy


class Network(nn.Module):
    """A subclass gives `forward`, or else `loss` and `vectors`.

    Attributes:
        trained_on: The domains of which it gets batches.
        serves_cold_users: Whether it can score the target for a user who has only source rows.
        takes_histories: Whether `vectors` reads the histories, and not only the users' numbers.
    """

    trained_on: Sequence[int] = BOTH
    serves_cold_users = True
    takes_histories = False

    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__()
        self.config, self.domains = config, domains

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        """The logits of users [rows, 1] for items [rows, columns] or [1, columns]."""
        raise NotImplementedError

    def loss(self, batches: Sequence[Batch]) -> Tensor:
        """The mean loss of a step."""
        return sum(map(self.batch_loss, batches), self.penalty())

    def batch_loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self(batch.domain, batch.users, batch.items))

    def penalty(self) -> Any:
        return 0

    def pretraining(self) -> list[tuple["Network", int]]:
        """The parts that are trained first, each with its epochs."""
        return []


class VectorNetwork(Network):
    """One whose score is an inner product."""

    def vectors(self, histories: Histories) -> tuple[Tensor, Tensor]:
        """In the target: those of the given users, and of all items."""
        raise NotImplementedError
