"""What every factor model is: a base fitted to one matrix, which embeds users old and new."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from recbole_cdr_plugin.core.histories import Basis
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.bases import ALL, Index, Side
from recbole_cdr_plugin.fitting.context import Stage
from recbole_cdr_plugin.kernels.least_squares import Design

# In ratings' worth: how far a bias is pulled towards zero.
USER_BIAS_PENALTY, ITEM_BIAS_PENALTY = 4.0, 2.0
HELD_FIXED = 1e9  # a penalty that keeps a coordinate where it is
Mask = np.ndarray | bool


class UserEmbedding(NamedTuple):
    """A score is factors . the item's factors + bias + slope * the item's bias or popularity."""

    factors: Tensor  # [users, width]
    bias: Tensor  # [users, 1]
    slope: Tensor  # [users, 1]

    def where(self, mask: Mask, other: "UserEmbedding") -> "UserEmbedding":
        chosen = torch.as_tensor(mask, device=self.bias.device).reshape(-1, 1)
        return UserEmbedding(*(torch.where(chosen, own, others) for own, others in zip(self, other)))


@dataclass(frozen=True)
class Probe:
    """Validation users' interactions to fold in, and theirs to predict."""

    users: np.ndarray
    given: Interactions
    held_out: Interactions

    @classmethod
    def one_in_four(cls, users: np.ndarray, interactions: Interactions) -> "Probe":
        is_held_out = interactions.positions % 4 == 2
        return cls(users, interactions.where(~is_held_out), interactions.where(is_held_out))


class FactorModel(nn.Module):
    """`users` are always user numbers, one for each row of the interactions that come with them."""

    depends_on: tuple[str, ...]  # the settings that decide a fit
    has_biases = False
    n_outputs: int  # how many numbers a bridge gives for it
    item_counts: Tensor
    penalty: Tensor

    def __init__(self, config: Any, users: Side, items: Side) -> None:
        super().__init__()
        self.config, self.users, self.items, self.width = config, users, items, users.width
        self.register_buffer("item_counts", torch.zeros(len(items.vectors)))
        self.register_buffer("penalty", torch.ones(()))

    def fit(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        raise NotImplementedError

    def fit_source(self, interactions: Interactions, probe: Probe | None, stage: Stage) -> None:
        """Here the probe's users are among the interactions."""
        self.fit(interactions, None, stage)

    def refit(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        """Take in the `added` users. The others stay put, so that a fitted bridge still fits."""

    def resume(self, interactions: Interactions, added: np.ndarray, stage: Stage) -> None:
        """Take in a later period. The factors keep their axes, so that a bridge needs only a refit."""

    def fitted(self, users: Index = ALL) -> UserEmbedding:
        """As training left them."""
        raise NotImplementedError

    def fold_in(
        self, interactions: Interactions, users: np.ndarray, prior: UserEmbedding | None = None
    ) -> UserEmbedding:
        """What fits the interactions with the items held still, pulled towards `prior` if given."""
        raise NotImplementedError

    def embed(
        self, interactions: Interactions, users: np.ndarray, are_new: Mask, own_slope: bool = True
    ) -> UserEmbedding:
        """As served. Training has seen these interactions, but for those of the users who `are_new`."""
        return self.fold_in(interactions, users)

    def basis_without_interactions(self, users: np.ndarray, are_new: Mask) -> np.ndarray:
        return np.full(len(users), Basis.fallback_user)

    def user_vectors(self, embedding: UserEmbedding) -> Tensor:
        """Their inner product with `item_vectors` is the score."""
        raise NotImplementedError

    def item_vectors(self, items: Index = ALL) -> Tensor:
        raise NotImplementedError

    def decode(self, output: Tensor) -> UserEmbedding:
        """The embeddings that a bridge's output stands for. An output of zeros is the baseline's."""
        raise NotImplementedError

    def encode(self, interactions: Interactions, users: np.ndarray) -> Tensor:
        """The outputs that stand for training users' fitted embeddings."""
        raise NotImplementedError

    def for_cold_users(self, output: Tensor) -> UserEmbedding:
        """`decode`, as served."""
        return self.decode(output)

    def baseline(self, n_users: int = 1) -> UserEmbedding:
        return self.decode(self.penalty.new_zeros(n_users, self.n_outputs))

    def shrunk(self, embedding: UserEmbedding, share: Tensor) -> UserEmbedding:
        """`share` of the way from the baseline's scores to these."""
        return UserEmbedding(*(torch.lerp(base, own, share) for base, own in zip(self.baseline(), embedding)))

    def expect_two_domains(self) -> None:
        """The items are those of the target and of a source."""

    def chosen(self) -> dict[str, float]:
        return {}

    def count(self, interactions: Interactions) -> None:
        self.item_counts.copy_(torch.as_tensor(interactions.item_totals))

    def normal(self, stage: Stage, n: int) -> Tensor:
        """Drawn on the CPU, so that every device starts from the same weights."""
        return self.tensor(stage.random.standard_normal((n, self.width), np.float32))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.penalty.device)

    @cached_property
    def design(self) -> Design:
        with torch.no_grad():
            return Design(self.item_vectors())

    def changed(self) -> None:
        """Forget what was derived from the weights."""
        for name in ("design", "user_regression"):
            vars(self).pop(name, None)

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        self.changed()
        return super()._apply(*arguments, **options)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        self.changed()
        super()._load_from_state_dict(*arguments, **options)
