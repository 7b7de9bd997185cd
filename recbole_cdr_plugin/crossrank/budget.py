"""How much work a fit does. Small data can afford wider factors and more folds, and needs them more."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Budget:
    width: int  # of the wide factor model
    narrow_width: int
    n_sweeps: int
    n_folds: int
    n_neighbours: int  # kept for each item
    window: int  # target rows of one user that one of their rows is paired with
    n_examples: int  # validation users of one kind, over all folds
    n_steps: int  # of training one meta network
    n_late_folds: int = 0  # further cuts in a refit, which has later rows

    @property
    def quota(self) -> int:
        """Validation users of one kind in one fold."""
        return self.n_examples // self.n_folds


SMALL_ROWS, MEDIUM_ROWS, TINY_ROWS = 500_000, 1_500_000, 10_000  # of both domains
SMALL = Budget(128, 32, n_sweeps=6, n_folds=6, n_neighbours=100, window=300, n_examples=8000, n_steps=800)
MEDIUM = Budget(64, 32, n_sweeps=4, n_folds=4, n_neighbours=64, window=100, n_examples=6000, n_steps=700)
LARGE = Budget(64, 16, n_sweeps=4, n_folds=2, n_neighbours=48, window=48, n_examples=4000, n_steps=400)
# Each cut shows other trends, so with times more is gained from cuts than from width.
SMALL_WITH_TIMES = replace(SMALL, width=64, n_sweeps=4, n_folds=10, n_late_folds=2)
# A few thousand rows support neither wide factors nor long training.
TINY = replace(SMALL, width=32, narrow_width=8, n_folds=5, n_steps=200)


def choose_budget(n_rows: int, has_times: bool) -> Budget:
    if n_rows <= TINY_ROWS:
        return TINY
    if n_rows <= SMALL_ROWS:
        return SMALL_WITH_TIMES if has_times else SMALL
    return MEDIUM if n_rows <= MEDIUM_ROWS else LARGE
