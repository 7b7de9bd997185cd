"""Scores from walking the table of neighbours: one step from a history, and a second within the target."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.crossrank.neighbours import Neighbours
from recbole_cdr_plugin.crossrank.rows import JointRows
from recbole_cdr_plugin.kernels.walks import find_seeds, propose_neighbours, walk_scores

RECENT_HISTORY = 0.02  # a history row of this age counts half in predicting what comes next


@dataclass(frozen=True)
class Walk:
    """Some users' histories, ready to be scored through the neighbours."""

    histories: tuple[np.ndarray, ...]
    table: tuple[np.ndarray, np.ndarray]
    n_targets: int
    seeds: np.ndarray
    seed_weights: np.ndarray

    @classmethod
    def start(cls, neighbours: Neighbours, rows: JointRows) -> "Walk":
        recencies = rows.strengths / (1 + rows.ages / np.float32(RECENT_HISTORY))
        histories = rows.starts, rows.columns, rows.strengths, recencies
        table = neighbours.items, neighbours.similarities
        return cls(histories, table, rows.n_targets, *find_seeds(histories, table, rows.n_targets))

    def scores(self, items: np.ndarray, n_items: int) -> np.ndarray:
        """Users by `WALKS` by items, for each user's own row of `items`."""
        return walk_scores(
            self.histories, self.table, self.n_targets, self.seeds, self.seed_weights, items, n_items
        )

    def propose(self, proposal: np.ndarray) -> None:
        """Add the walks' share to `proposal`, which is users by all items."""
        propose_neighbours(self.histories, self.table, self.seeds, self.seed_weights, proposal)
