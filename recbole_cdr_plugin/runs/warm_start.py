"""The paper's second experiment: test users get the earlier half of their target ratings."""

from dataclasses import replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.rows import Question, Rows
from recbole_cdr_plugin.trainer.staged import StagedTrainer


def halves(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Each user's earlier and later half. Chance orders what the times do not, so file order never does."""
    order = np.argsort(rows.pairs)[np.random.RandomState(seed).permutation(len(rows))]
    times = None if rows.times is None else rows.times[order]
    rows = Rows.from_entries(rows.owners[order], rows.columns[order], rows.values[order], rows.shape, times)
    is_earlier = rows.positions < rows.counts[rows.owners] // 2
    return rows.where(is_earlier), rows.where(~is_earlier)


def warm_questions(trainer: StagedTrainer, test: Question) -> Question:
    earlier, later = halves(test.asked, trainer.config["split_seed"])
    later = trainer.model.relevant(later)
    users = np.flatnonzero(earlier.counts * later.counts)
    if not len(users):
        raise DataError("warm_start needs test users with at least two target ratings.")
    return Question(replace(test.known, target=earlier, new_target=True).take(users), later.take(users))


def warm_start_results(trainer: StagedTrainer, test: Question) -> dict[str, Any]:
    """Both are tested on the later half. Neither lists an item of the earlier half."""
    question = warm_questions(trainer, test)
    warm = trainer.outcome(question, trainer.model.embed(question.known))
    return {
        "split": "at random, for lack of times" if test.asked.times is None else "by time",
        "users": len(question.known),
        "cold": trainer.metrics(trainer.outcome(question)),
        "warm": trainer.metrics(warm),
    }
