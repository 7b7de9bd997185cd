"""What ranking adds to a bridge: weights of each target item's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.rows import Question, Rows
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.losses import ridge
from recbole_cdr_plugin.networks.sides import ALL, Index
from recbole_cdr_plugin.solvers.least_squares import sum_rows
from recbole_cdr_plugin.trainer.scoring import listed, plain_error

RANKING_PENALTIES = (1e5, 1e4, 3000.0, 1000.0, 400.0, 150.0, 60.0, 25.0, 10.0, 4.0)
ITEMS_TO_JUDGE_BY = 4000  # the most popular, which fill nearly all lists
LIST_TO_JUDGE_BY = 30  # longer than a served list, for more hits and less noise


class DirectFit:
    """A ridge regression per target item, on what the bridged vectors leave unexplained.

    `inputs`, `profiles` and target `rows` are those of the training users of both domains.
    """

    def __init__(self, model: BridgedModel, inputs: Tensor, profiles: Tensor, rows: Rows) -> None:
        self.model, self.n_users, self.features = model, len(inputs), model.target.features()
        self.gram = inputs.T @ inputs
        self.right = sum_rows(rows.transposed, inputs).T - inputs.T @ profiles @ self.features.T

    def weights(self, penalty: float, on_constant: float, items: Index = ALL) -> Tensor:
        return ridge(self.gram, self.right[:, items], self.model.width, penalty, on_constant).T

    def best_penalties(self, valid: Question) -> tuple[float, float]:
        """On the inputs, then on the constant, which brings in popularity among shared users."""
        counts = self.model.target.item_counts.cpu().numpy()
        top = np.r_[0, np.argsort(-counts[1:], kind="stable")[:ITEMS_TO_JUDGE_BY] + 1]
        numbers = np.zeros(len(counts), np.int32)
        numbers[top] = np.arange(len(top))
        asked = replace(valid.asked, columns=numbers[valid.asked.columns], n_columns=len(top))
        asked, profiles = asked.where(asked.columns > 0), self.model.profiles(valid.known)

        def error(penalty: float, on_constant: float) -> float:
            items = torch.cat([self.features[top], self.weights(penalty, on_constant, top)], 1)
            return plain_error(listed(profiles, items, asked, Rows.empty(*asked.shape), LIST_TO_JUDGE_BY))

        penalty = _best(RANKING_PENALTIES, lambda penalty: error(penalty, 0))
        return penalty, min((0, self.n_users, 10 * self.n_users), key=lambda value: error(penalty, value))


def _best(values: tuple[float, ...], error: Callable[[float], float]) -> float:
    """Hits are few and noisy, so a value's neighbours help to judge it."""
    errors = np.pad([error(value) for value in values], 1, mode="edge")
    return values[int(np.argmin(np.convolve(errors, [0.25, 0.5, 0.25], "valid")))]
