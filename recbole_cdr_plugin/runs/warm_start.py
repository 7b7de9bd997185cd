"""The paper's second experiment: test users get the earlier half of their target ratings."""

from dataclasses import replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.interactions import Interactions


def halves(whole: Interactions, seed: int) -> tuple[Interactions, Interactions]:
    """Each user's earlier and later half. Chance orders what the times do not, so file order never does."""
    order = np.argsort(whole.pairs)[np.random.RandomState(seed).permutation(len(whole))]
    times = None if whole.times is None else whole.times[order]
    whole = Interactions.from_entries(
        whole.users[order], whole.items[order], whole.values[order], whole.shape, times
    )
    is_earlier = whole.positions < whole.counts[whole.users] // 2
    return whole.where(is_earlier), whole.where(~is_earlier)


def warmed(trainer: Any, test: HeldOut) -> HeldOut:
    earlier, later = halves(test.interactions, trainer.config["split_seed"])
    warm = HeldOut(replace(test.histories, target=earlier, new_target=True), later)
    warm = trainer.model.schema.to_predict(warm.take(np.flatnonzero(earlier.counts)))
    if not warm:
        raise DataError("warm_start needs test users with at least two target ratings.")
    return warm


def warm_start_results(trainer: Any, test: Any) -> dict[str, Any]:
    """Both are tested on the later half. Neither lists an item of the earlier half."""
    warm = warmed(trainer, test)
    cold = trainer.model.known.take(warm.histories.users)
    return {
        "split": "at random, for lack of times" if test.interactions.times is None else "by time",
        "users": len(warm),
        "cold": trainer.metrics(trainer.outcome(warm, scored_by=cold)),
        "warm": trainer.metrics(trainer.outcome(warm)),
    }
