"""What every model is to the trainer and to serving. Nothing here needs torch."""

from typing import Any

import numpy as np

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.scoring.scorer import Scorer
from recbole_cdr_plugin.settings.base import ModelConfig

State = dict[str, np.ndarray]


class Estimator(Scorer):
    """A whole model. A subclass gives `fit` and `scores`, and keeps what it learns in NumPy arrays.

    Attributes:
        Config: The class of its settings.
        objectives: "ranking", "rating" or both; the first is the default.
        takes_histories: Whether it can score interactions that training did not see.

    Args:
        config: The run's settings, with the fields of `Config`.
        schema: The ids and attributes of the data.
    """

    kind = "estimator"
    Config = ModelConfig
    objectives: tuple[str, ...] = ("ranking",)
    takes_histories = True
    is_validated = True  # False for answers that exist for the test alone

    def __init__(self, config: Any, schema: Schema) -> None:
        self.config, self.schema = config, schema

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        """Learn from scratch.

        Args:
            train: Every user's training interactions; row j is user number j. For ranking, likes only.
            valid: Users and interactions to make choices on, which are not in `train`; or None.
            context: The device, the seed and where to report.
        """
        raise NotImplementedError

    def refit(self, train: Histories, context: Context) -> None:
        """After `fit`: learn from `train`, which now has the validation interactions too."""
        self.fit(train, None, context)

    def scorer(self) -> Scorer:
        """What answers for the model as it is now."""
        return self

    def described_items(self) -> np.ndarray:
        """A mask of the target items that it can score by their attributes alone."""
        return np.zeros(self.schema.n_items, bool)

    def state(self) -> State:
        """What is saved: by default every public attribute, each of which must be an array or a number.

        Raises:
            TrainingError: For an attribute of another kind, which needs `state` and `load_state` of your own.
        """
        public = {name: value for name, value in vars(self).items() if name[0] != "_" and value is not None}
        del public["config"], public["schema"]
        for name, value in public.items():
            if not isinstance(value, np.ndarray | np.generic | int | float):
                raise TrainingError(
                    f"{type(self).__name__}.{name} is no NumPy array, so it cannot be saved. "
                    "Override state and load_state, or start its name with _."
                )
        return {name: np.asarray(value) for name, value in public.items()}

    def load_state(self, state: State) -> None:
        """Become the model that gave `state`."""
        for name, array in state.items():
            setattr(self, name, array if array.ndim else array.item())
