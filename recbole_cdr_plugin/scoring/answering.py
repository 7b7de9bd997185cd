"""A scorer's answers for held-out users: predictions, lists of all items, or lists among sampled ones."""

from dataclasses import dataclass, field, replace

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.scoring.median import as_medians
from recbole_cdr_plugin.scoring.outcome import Outcome
from recbole_cdr_plugin.scoring.scorer import Scorer, best_of

CELLS_AT_ONCE = 2**24


@dataclass(frozen=True)
class Examiner:
    """Puts the same questions to any scorer.

    Attributes:
        item_counts: Of the training interactions, which negatives are drawn by.
        listable: A mask of the items that may be listed.
        mode: RecBole's: labeled (ratings), full, or uniN and popN for N negatives to each held-out row.
        by_row: Whether each held-out row is a case of its own, and not each user.
    """

    schema: Schema
    item_counts: np.ndarray
    listable: np.ndarray
    mode: str
    topk: int
    by_row: bool
    seed: int
    medians: dict[str, np.ndarray] = field(default_factory=dict)

    def __call__(self, scorer: Scorer, held_out: HeldOut, scored_by: Histories | None = None) -> Outcome:
        """The scores go by the held-out users' own histories, unless others are given."""
        histories, rows = self.schema.relevant(scored_by or held_out.histories), held_out.interactions
        if self.mode == "labeled":
            return Outcome(
                rows, as_medians(scorer.predict(histories, rows.users, self._known(rows.items)), self.medians)
            )
        barred = self.schema.owned(held_out.histories)
        if held_out.excluded is not None:
            barred = barred.followed_by(held_out.excluded)
        if self.mode == "full":
            lists = scorer.top_k(histories, self.topk, barred, self.listable)[0]
            lists = lists[rows.users] if self.by_row else lists
        else:
            lists = self._sampled_lists(scorer, histories, rows, barred)
        return (
            Outcome(_one_each(rows), lists=lists, users=rows.users)
            if self.by_row
            else Outcome(rows, lists=lists)
        )

    def _known(self, items: np.ndarray) -> np.ndarray:
        return np.where(items < self.schema.n_items, items, 0)

    def _sampled_lists(
        self, scorer: Scorer, histories: Histories, rows: Interactions, barred: Interactions
    ) -> np.ndarray:
        random, lists = np.random.default_rng(self.seed), []
        rows = replace(rows, items=self._known(rows.items), n_items=self.schema.n_items)
        step = max(1, CELLS_AT_ONCE // max(self.schema.n_items, int(self.mode[3:]) * int(rows.counts.max())))
        for first in range(0, len(histories), step):
            users = np.arange(first, min(first + step, len(histories)))
            own = rows.take(users)
            candidates = self._candidates(own, barred.take(users), random)
            whose = own.users[candidates.users] if self.by_row else candidates.users
            scores = scorer.list_scores(histories.take(users), whose, candidates.items)
            is_ranked = self.listable[candidates.items] & (scores > -np.inf)
            lists.append(best_of(replace(candidates, values=scores).where(is_ranked), self.topk)[0])
        return np.concatenate(lists)

    def _candidates(
        self, rows: Interactions, barred: Interactions, random: np.random.Generator
    ) -> Interactions:
        """Each case's held-out items and their negatives, which are drawn with replacement.

        By user they are RecBole's: pooled, distinct and none of the user's held-out items.
        By row they are the CDRIB paper's: any item but the row's own.
        """
        chances = self.item_counts if self.mode.startswith("pop") else self.item_counts > 0
        may_be_drawn = np.tile(chances > 0, (rows.shape[0], 1))
        may_be_drawn[barred.users, barred.items] = False
        may_be_drawn[rows.users, rows.items] &= self.by_row
        if (may_be_drawn.sum(1) <= self.by_row).any():
            raise DataError("A test user has nearly every item, so no negatives can be drawn. Use mode full.")
        negatives, bounds = np.zeros((len(rows), int(self.mode[3:])), np.int32), chances.cumsum()
        wanting = np.ones(negatives.shape, bool)
        while wanting.any():
            negatives[wanting] = np.searchsorted(
                bounds, random.integers(bounds[-1], size=wanting.sum()), side="right"
            )
            wanting = ~may_be_drawn[rows.users[:, None], negatives] | (negatives == rows.items[:, None])
        items = np.column_stack([rows.items, negatives])
        cases = _one_each(rows) if self.by_row else rows
        found = Interactions.from_grouped(
            cases.users.repeat(items.shape[1]), items.ravel(), np.zeros(items.size), cases.shape
        )
        return found if self.by_row else found.latest()


def _one_each(rows: Interactions) -> Interactions:
    return replace(rows, starts=np.arange(len(rows) + 1))
