"""For ranking: each target item's own weights on a bridge's inputs.

They catch what links single items to the source, and no target factor holds.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.bridges.losses import ridge
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.bases import ALL, Index
from recbole_cdr_plugin.factors.model import FactorModel
from recbole_cdr_plugin.fitting.choices import ListJudge
from recbole_cdr_plugin.kernels.least_squares import sum_rows

PENALTIES = (1e5, 1e4, 3000.0, 1000.0, 400.0, 150.0, 60.0, 25.0, 10.0, 4.0)
ITEMS_TO_JUDGE_BY = 4000  # the most popular, which fill nearly all lists


class DirectRegression:
    """A ridge regression for each target item, on what the bridged vectors leave unexplained.

    `inputs`, `bridged` and `interactions` are those of the training users of both domains.
    """

    def __init__(
        self, target: FactorModel, inputs: Tensor, bridged: Tensor, interactions: Interactions
    ) -> None:
        self.target, self.n_users, self.item_vectors = target, len(inputs), target.item_vectors()
        self.gram = inputs.T @ inputs
        self.right = sum_rows(interactions.transposed, inputs).T - inputs.T @ bridged @ self.item_vectors.T

    def weights(self, penalty: float, on_constant: float, items: Index = ALL) -> Tensor:
        return ridge(self.gram, self.right[:, items], self.target.width, penalty, on_constant).T

    def best_penalties(self, user_vectors: Tensor, held_out: Interactions) -> tuple[float, float]:
        """On the inputs, then on the constant, which brings in popularity among shared users."""
        counts = self.target.item_counts.cpu().numpy()
        top = np.r_[0, np.argsort(-counts[1:], kind="stable")[:ITEMS_TO_JUDGE_BY] + 1]
        numbers = np.zeros(len(counts), np.int32)
        numbers[top] = np.arange(len(top))
        among_top = replace(held_out, items=numbers[held_out.items], n_items=len(top))
        among_top = among_top.where(among_top.items > 0)

        def gain(penalty: float, on_constant: float) -> float:
            items = torch.cat([self.item_vectors[top], self.weights(penalty, on_constant, top)], 1)
            return ListJudge(items)(user_vectors, among_top, Interactions.empty(*among_top.shape)).mean()

        penalty = _best(PENALTIES, lambda penalty: gain(penalty, 0))
        return penalty, max((0, self.n_users, 10 * self.n_users), key=lambda value: gain(penalty, value))


def _best(values: tuple[float, ...], gain: Callable[[float], float]) -> float:
    """Hits are few and noisy, so a value's neighbours help to judge it."""
    gains = np.pad([gain(value) for value in values], 1, mode="edge")
    return values[int(np.argmax(np.convolve(gains, [0.25, 0.5, 0.25], "valid")))]
